"""Columns that come from Python: pandas objects, NumPy arrays and lists. Nothing is realigned or broadcast."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import polars as pl

from gate.core.problems import GateError
from gate.core.wording import listing
from gate.data.names import usable


def frame_of(data: Any, exclude: Collection[str] = ()) -> pl.DataFrame:
    """From a mapping of columns, or a pandas DataFrame, whose named index counts as a column."""
    pairs = [(str(name), values) for name, values in data.items()]
    if isinstance(data, Mapping):
        same_index(data)
    else:
        levels = [level for level in data.index.names if level is not None and level not in data.columns]
        pairs += [(str(level), data.index.get_level_values(level)) for level in levels]
    kept = set(usable([name for name, _ in pairs], "the table", exclude))
    columns = [series_of(name, values) for name, values in pairs if name in kept]
    if len({len(column) for column in columns}) > 1:
        raise GateError(f"The columns differ in length: {listing([f'{c.name} has {len(c):,}' for c in columns])}.")
    return pl.DataFrame(columns)


def same_index(named: Mapping[str, Any]) -> None:
    indexes = [(name, values.index) for name, values in named.items() if hasattr(values, "iloc")]
    for name, index in indexes[1:]:
        if not index.equals(indexes[0][1]):
            raise GateError(
                f"'{name}' and '{indexes[0][0]}' have different pandas indexes, so their rows may not correspond. "
                "Align them with .reindex(), or pass .to_numpy() to match them by position."
            )


def series_of(name: str, values: Any) -> pl.Series:
    """One column. An array of shape (n, 1) is flattened."""
    import pyarrow as pa

    if isinstance(values, pl.Series):
        return values.alias(name)
    if not isinstance(values, list | tuple | pa.Array | pa.ChunkedArray) and getattr(values, "ndim", 0) != 1:
        shape = np.shape(values)
        if len(shape) != 2 or shape[1] != 1:
            raise GateError(f"'{name}' has the shape {shape}, but one value for each row is needed.")
        values = np.asarray(values)[:, 0]
    try:
        array = values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values, from_pandas=True)
        return pl.Series(name, array)
    except (pa.ArrowException, pl.exceptions.PolarsError, OverflowError, TypeError):  # mixed Python objects
        from pandas import isna

        return pl.Series(name, [None if isna(value) is True else str(value) for value in values], pl.String)
