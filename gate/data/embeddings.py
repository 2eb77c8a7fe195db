"""Embeddings, whether they are saved as one column of lists or as many numbered columns."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl

from gate.core.objects import Array
from gate.data.matrices import matrix


def numbered(pattern: str, columns: Collection[str]) -> list[str]:
    """The columns that a pattern such as `emb_*` matches, where * is a whole number; in the order of the numbers."""
    start, star, end = pattern.partition("*")
    if not star or pattern in columns:
        return []
    matches = filter(None, map(re.compile(f"{re.escape(start)}([0-9]+){re.escape(end)}").fullmatch, columns))
    return [match[0] for match in sorted(matches, key=lambda match: int(match[1]))]


def stored_columns(names: Iterable[str], columns: Collection[str]) -> list[str]:
    """The columns to read for the keys of a `where`."""
    return [column for name in names for column in numbered(name, columns) or [name]]


def is_embedding(frame: pl.DataFrame, name: str) -> bool:
    """Whether the name is a pattern of numbered columns, or a column of lists of numbers."""
    if name not in frame:
        return bool(numbered(name, frame.columns))
    dtype = frame[name].dtype
    return isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_numeric()


def vectors(frame: pl.DataFrame, name: str, width: int) -> Array:
    """A row for each row. One that is missing, or has another length, is all NaN."""
    columns = numbered(name, frame.columns)
    if columns and len(columns) != width:
        raise ValueError(f"'{name}' matches {len(columns):,} columns, but the vector has {width:,} numbers")
    return matrix(frame, columns) if columns else matrix(frame, [name], width)


def is_absent(frame: pl.DataFrame, name: str) -> Array:
    """Whether a row has no embedding: it is missing, has a gap, or is all zeros, which is how many encoders fail."""
    if columns := numbered(name, frame.columns):
        return are_absent(matrix(frame, columns))
    column = frame[name]
    sizes = (column.arr.len() if column.dtype == pl.Array else column.list.len()).fill_null(0).to_numpy()
    found = np.ones(len(frame), bool)
    for width in np.unique(sizes[sizes > 0]).tolist():
        found[sizes == width] = are_absent(matrix(frame[[name]].filter(sizes == width), [name], width))
    return found


def are_absent(points: Array) -> Array:
    size = lengths(points)
    found: Array = np.isnan(size) | (size == 0)
    return found


def lengths(points: Array) -> Array:
    found: Array = np.sqrt(np.einsum("ij,ij->i", points, points))
    return found


@np.errstate(all="ignore")  # a missing vector, or one of zeros, is near to nothing
def closeness(points: Array, near: Mapping[str, Any]) -> Array:
    """By how much each row is inside a `near` condition; negative or NaN if it is outside.

    einsum sums each row on its own, so no row's figure depends on the batch that it came in.
    """
    vector = np.array(near["vector"], float)
    if "distance" in near:
        return float(near["distance"]) - lengths(points - vector)
    direction = (vector / np.linalg.norm(vector)).astype(points.dtype)
    found: Array = np.einsum("ij,j->i", points, direction) / lengths(points) - float(near["similarity"])
    return found
