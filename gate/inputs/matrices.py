"""A model's several numbers for each row, whether they are saved as columns or as one column of lists."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from gate.core.objects import Array
from gate.data.table import Table
from gate.data.values import TEXT, numbers

PEEK = 1000
"""How many rows show the form of a column. The scan refuses every row of another form."""


def list_width(table: Table, column: str) -> int | None:
    """How many numbers the column's lists hold, or None if it holds none. A CSV file writes a list as `[0.2, 0.8]`."""
    dtype = table.schema[column]
    if dtype not in (pl.List, pl.Array, *TEXT):
        return None
    cells = table.head([column], PEEK)[column].drop_nulls()
    if dtype in TEXT:
        cells = cells.filter(cells.cast(pl.String).str.contains(r"^\s*\[\s*[-+]?\.?\d[^\[\]]*\]\s*$"))
    if cells.is_empty() or (dtype not in TEXT and not dtype.inner.is_numeric()):  # type: ignore[attr-defined]
        return None
    return int(np.bincount(_lists(cells).list.len().to_numpy()).argmax()) or None


def matrix(frame: pl.DataFrame, columns: Sequence[str], width: int | None = None) -> Array:
    """A row of floats for each row, with NaN for what is missing or no number. It may be a view that is read-only.

    `width` says that there is one column, of lists. A list of another length is all NaN.
    """
    if width is None:
        parts = frame[list(columns)]
        if len(columns) > 1 and len(set(parts.dtypes)) == 1 and parts.dtypes[0].is_float():
            return parts.to_numpy()
        return numbers(parts[columns[0]])[:, None] if len(columns) == 1 else np.array([*map(numbers, parts)]).T
    lists = _lists(frame[columns[0]])
    whole = (lists.list.len() == width).fill_null(False)
    entries = (lists if whole.all() else lists.filter(whole)).list.to_array(width).arr.explode()
    values = (entries.to_numpy() if entries.dtype == pl.Float32 else numbers(entries))[: int(whole.sum()) * width]
    if whole.all():
        return values.reshape(-1, width)
    found = np.full((len(frame), width), np.nan)
    found[whole.to_numpy()] = values.reshape(-1, width)
    return found


def _lists(column: pl.Series) -> pl.Series:
    if column.dtype in TEXT:
        return column.cast(pl.String).str.extract_all(r"[^\s,\[\]]+")
    return column.arr.to_list() if column.dtype == pl.Array else column
