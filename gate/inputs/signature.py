"""Gives a model's inputs the types that its MLflow signature declares. Files seldom keep them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gate.core.problems import GateError

_NUMBERS = {"integer": np.int32, "long": np.int64, "float": np.float32, "double": np.float64}


def declared_types(schema: Any) -> dict[str, str]:
    """MLflow's name for the type of each named column. Arrays, maps and tensors have none, and pass as they are."""
    if schema is None or schema.is_tensor_spec() or not schema.has_input_names():
        return {}
    return {str(column.name): getattr(column.type, "name", "") for column in schema.inputs}


def as_declared(frame: Any, types: Mapping[str, str]) -> Any:
    frame = frame.copy(deep=False)
    for name in frame.columns:
        try:
            frame[name] = _converted(frame[name], types.get(str(name), ""))
        except (TypeError, ValueError, OverflowError):
            raise GateError(
                f"The model's signature declares '{name}' as {types[str(name)]}, which the table's "
                f"{frame[name].dtype} values cannot all become. Mend the column, or the signature."
            ) from None
    return frame


def _converted(column: Any, kind: str) -> Any:
    if kind and column.dtype == "category":
        column = column.astype(object)
    if kind == "string":
        return _text(column)
    if kind in ("integer", "long") and column.hasnans:
        kind = "double"  # as pandas holds whole numbers with gaps, which MLflow allows for an optional input
    if kind in _NUMBERS:
        converted = column.astype(_NUMBERS[kind])
        if converted.dtype.kind == "i" and (converted != column.astype(float)).any():
            raise ValueError("a fraction, or out of range")
        return converted
    if kind == "boolean" and column.isin([0, 1]).all():
        return column.astype(bool)
    if kind == "datetime" and getattr(column.dtype, "tz", None):
        return column.dt.tz_convert(None)
    return column


def _text(column: Any) -> Any:
    if column.dtype.kind == "f" and (column.dropna() % 1 == 0).all():
        column = column.astype("Int64")  # a gap among codes has made 90210 into 90210.0
    return column.astype(str).astype(object).where(column.notna(), None)
