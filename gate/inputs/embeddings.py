"""Which columns are embeddings."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import polars as pl

from gate.data.embeddings import numbered
from gate.data.matrices import PEEK, list_width
from gate.data.names import Finder
from gate.data.table import LocalTable, Table
from gate.policy.load import Loaded

_FEWEST_NUMBERED = 16


@dataclass(frozen=True)
class Embedding:
    columns: Sequence[str]
    width: int
    guessed: bool = False
    """Whether only the columns' names suggest it. Each is then also a feature of its own."""


def find_embeddings(
    table: Table, loaded: Loaded, finder: Finder, free: Collection[str], classes: int
) -> dict[str, Embedding]:
    """By column, or by a pattern such as `emb_*`. `free` are the columns that may be searched.

    A list with a number for each class is a model's output, which would pick rows by that model's noise.
    """
    found: dict[str, Embedding] = {}
    for name in loaded.policy.columns.embedding:
        place = loaded.at("columns", "embedding")
        if columns := numbered(name, table.schema):
            found[name] = Embedding(columns, len(columns))
        elif (name := finder.find(name, place)) in table.schema:
            if width := list_width(table, name):
                found[name] = Embedding([name], width)
            else:
                finder.problems.append(
                    f"{place}'{name}' holds no lists of numbers. For numbered columns, give a pattern such as 'emb_*'."
                )
    stated = {column for embedding in found.values() for column in embedding.columns}
    free = [name for name in free if name not in stated]
    unasked = _lists(table, free) | _numbered(table.schema, free)
    return found | {name: embedding for name, embedding in unasked.items() if embedding.width != classes}


def _lists(table: Table, names: Sequence[str]) -> dict[str, Embedding]:
    """Lists of numbers that nearly all have one length."""
    names = [name for name in names if table.schema[name] in (pl.List, pl.Array)]
    if not names:
        return {}
    head, found = table.head(names, PEEK), {}
    for column in head:
        width = list_width(LocalTable.of("", head), column.name)
        if width and (column.dtype == pl.Array or (column.list.len() == width).sum() >= 0.9 * column.count()):
            found[column.name] = Embedding([column.name], width)
    return found


def _numbered(schema: pl.Schema, names: Sequence[str]) -> dict[str, Embedding]:
    """Many columns of floats whose names differ only in a number at the end."""
    families: dict[str, list[str]] = defaultdict(list)
    for name in names:
        if schema[name].is_float() and name[-1:].isdigit():
            families[re.sub("[0-9]+$", "*", name)].append(name)
    return {
        pattern: Embedding(columns, len(columns), guessed=True)
        for pattern, own in families.items()
        if len(own) >= _FEWEST_NUMBERED and set(columns := numbered(pattern, schema)) == set(own)
    }
