"""Columns that come from Python: pandas objects, arrays, tensors and lists. Nothing is realigned or broadcast."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from gate.core.objects import Array
from gate.core.problems import GateError
from gate.core.wording import listing
from gate.data.names import Wanted
from gate.data.stored import from_arrow


def frame_of(data: Any, wanted: Wanted) -> pl.DataFrame:
    """From a mapping of columns, or a pandas DataFrame, whose named index counts as a column."""
    pairs = [(str(name), values) for name, values in data.items()]
    if isinstance(data, Mapping):
        same_index(data)
    else:
        levels = [level for level in data.index.names if level is not None and level not in data.columns]
        pairs += [(str(level), data.index.get_level_values(level)) for level in levels]
    kept = set(wanted.usable([name for name, _ in pairs], "the table"))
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


def as_array(values: Any, name: str = "the array") -> Array:
    """Any array-like as a NumPy array of its own shape: tensors on any device, sparse matrices, and lists of them."""
    try:
        if _holds_arrays(values):
            return np.array([as_array(item, name) for item in values])
        if hasattr(values, "detach"):  # PyTorch, whose tensors may have gradients or lie on a GPU
            values = values.detach().cpu().to_dense()
            values = values.float() if values.is_floating_point() and values.element_size() < 4 else values
        elif hasattr(values, "toarray"):
            values = values.toarray()
        array: Array = np.asanyarray(values.get() if hasattr(values, "__cuda_array_interface__") else values)
    except (TypeError, ValueError, RuntimeError):
        raise GateError(
            f"'{name}' cannot be read as an array. Give one value, or one list of the same length, for each row. "
            "Concatenate batches first."
        ) from None
    if array.dtype.name.startswith(("bfloat", "float8")):  # as JAX and TensorFlow give them
        return array.astype(np.float32)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def _holds_arrays(values: Any) -> bool:
    """Whether it is a sequence of another library's arrays, such as the tensors that a loop collected."""
    if not isinstance(values, list | tuple) and not (getattr(values, "dtype", None) == "object" and values.ndim == 1):
        return False
    first = next(iter(values), None)
    if isinstance(first, list | tuple):
        return _holds_arrays(first)
    return hasattr(first, "__array__") and not isinstance(first, np.generic) and not _is_numpy_row(first)


def _is_numpy_row(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.ndim > 0


def series_of(name: str, values: Any) -> pl.Series:
    """One column. An array of shape (n, 1) is flattened, and a wider one is a list in each row."""
    import pyarrow as pa

    if isinstance(values, pl.Series) and values.dtype != pl.Object:
        return values.alias(name)
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return from_arrow(pa.table({name: values})).to_series()
    values = list(values) if isinstance(values, pl.Series) else values
    if _holds_arrays(values):
        rows = [as_array(item, name) for item in values]
        values = np.array(rows) if len({row.shape for row in rows}) == 1 else [row.tolist() for row in rows]
    if not isinstance(values, list | tuple) and not _is_pandas_column(values):
        values = as_array(values, name)
        if values.ndim == 2 and values.shape[1] > 1:
            return pl.Series(name, values)
        if values.ndim == 0 or values.size != len(values):
            raise GateError(f"'{name}' has the shape {values.shape}, but one value for each row is needed.")
        values = values.reshape(len(values))
        if values.dtype.kind in "iufb" and not np.ma.isMaskedArray(values):  # Arrow would import pandas
            return pl.Series(name, values, nan_to_null=True)
    try:
        return from_arrow(pa.table({name: pa.array(values, from_pandas=True)})).to_series()
    except (pa.ArrowException, pl.exceptions.PolarsError, OverflowError, TypeError):  # mixed Python objects
        from pandas import isna

        return pl.Series(name, [None if isna(value) is True else str(value) for value in values], pl.String)


def _is_pandas_column(values: Any) -> bool:
    """Arrow knows their types, such as categories and time zones, better than NumPy does. It knows no sparse ones."""
    return type(values).__module__.startswith("pandas") and values.ndim == 1 and "Sparse" not in str(values.dtype)
