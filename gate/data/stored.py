"""Turns the many types that files and warehouses store into the few that the rest of the gate knows."""

import json
import uuid
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from gate.core import limits
from gate.core.problems import GateError

_SHORT_BYTES = 256  # longer bytes are pictures or sounds, not names
_SECONDS_IN_A_MONTH = 30.436875 * 86_400


def from_arrow(table: Any) -> pl.DataFrame:
    """An Arrow table or batch, also with the types that Polars refuses or panics on."""
    import pyarrow as pa

    for place, kind in enumerate(table.schema.types):
        if pa.types.is_run_end_encoded(kind):
            import pyarrow.compute as pc

            column = pc.run_end_decode(table[place])
        elif pa.types.is_interval(kind):
            column = pa.array([span and _seconds(span) for span in table[place].to_pylist()], pa.float64())
        elif (narrow := _without_wide_decimals(kind)) != kind:
            column = table[place].cast(narrow)
            if pa.types.is_decimal256(kind) and kind.scale > 0:  # by way of text, or 0.1 would be 0.09999999999999999
                column = table[place].cast(pa.string()).cast(narrow)
        else:
            continue
        table = table.set_column(place, table.schema.names[place], column)
    return pl.DataFrame(table)


def _seconds(span: Any) -> float:
    return float(span.months * _SECONDS_IN_A_MONTH + span.days * 86_400 + span.nanoseconds / 1e9)


def _without_wide_decimals(kind: Any) -> Any:
    import pyarrow as pa

    if pa.types.is_decimal256(kind):
        return pa.float64() if kind.scale > 0 else pa.string()
    if "decimal256" not in str(kind):
        return kind
    fields = [kind.field(place) for place in range(kind.num_fields)]
    fields = [field.with_type(_without_wide_decimals(field.type)) for field in fields]
    if pa.types.is_map(kind):
        return pa.map_(*(field.type for field in fields[0].type))
    return pa.struct(fields) if pa.types.is_struct(kind) else pa.large_list(fields[0])


def standardised(frame: pl.DataFrame, schema: Mapping[str, pl.DataType] | None = None) -> pl.DataFrame:
    """Numbers, true and false, text, dates and times in UTC, and lists and structs.

    The values of a few types decide what they become. So a table's later batches take the `schema` of its first rows.
    """
    changed = [
        standard
        for column in frame
        if (standard := _standard(column, schema[column.name] if schema else None)) is not column
    ]
    return frame.with_columns(changed) if changed else frame


def settled_by_values(dtype: pl.DataType) -> bool:
    return dtype == pl.Binary or (isinstance(dtype, pl.Decimal) and dtype.scale == 0)


def _standard(column: pl.Series, wanted: pl.DataType | None) -> pl.Series:
    dtype = column.dtype
    if dtype == wanted:
        return column
    if isinstance(dtype, pl.Extension):
        return _standard(_extension(column.ext.storage(), dtype), wanted)
    if dtype.is_decimal() and settled_by_values(dtype) and wanted in (None, pl.Int64):
        return _whole_numbers(column, wanted)
    if isinstance(dtype, pl.Struct) and _is_vector(dtype):
        return _vectors(column)
    if dtype == pl.Binary and (wanted or _is_short(column)):
        column = _bytes_as_text(column)
    elif dtype == pl.Duration:
        column = column.dt.total_microseconds() / 1e6
    elif dtype == pl.Time:
        column = column.dt.to_string("%H:%M:%S%.f")
    wanted = wanted or _standard_type(column.dtype)
    return column if column.dtype == wanted else column.cast(wanted)


def _standard_type(dtype: pl.DataType) -> pl.DataType:
    if dtype.is_decimal() or dtype == pl.Float16:
        return pl.Float64()
    if dtype == pl.Datetime:
        return pl.Datetime("us")
    return pl.String() if dtype in (pl.Null, pl.Enum) else dtype


def _whole_numbers(column: pl.Series, wanted: pl.DataType | None) -> pl.Series:
    """Warehouses store ids as decimals, and as floats those of 17 digits or more would merge."""
    found = column.cast(pl.Int64, strict=False)
    if found.null_count() == column.null_count():
        return found
    if wanted is None:
        return column.cast(pl.String)
    raise GateError(f"Only some values of '{column.name}' are too large for 64 bits. Save it as text or as a float.")


def _is_vector(dtype: pl.Struct) -> bool:
    """JSON leaves out the two fields that a dense vector has no use for."""
    fields = dtype.to_schema()
    named = set(fields) - {"size", "indices"} == {"type", "values"}
    return named and fields["type"].is_integer() and fields["values"] == pl.List


def _vectors(column: pl.Series) -> pl.Series:
    """Spark ML's vectors as lists. A sparse one that is longer than any model's output is left out."""
    fields = column.struct.unnest()
    values = fields["values"].cast(pl.List(pl.Float64)).alias(column.name)
    if "indices" not in fields or not (is_sparse := fields["indices"].is_not_null()).any():
        return values
    rows = values.to_list()
    for row in is_sparse.arg_true():
        size, dense = fields["size"][row], None
        if size <= limits.CLASSES:
            dense = np.zeros(size)
            dense[fields["indices"][row].to_list()] = rows[row]
        rows[row] = None if dense is None else dense.tolist()
    return pl.Series(column.name, rows, pl.List(pl.Float64))


def _is_short(column: pl.Series) -> bool:
    return (column.bin.size() <= _SHORT_BYTES).all()


def _bytes_as_text(column: pl.Series) -> pl.Series:
    def written(value: bytes) -> str:
        with suppress(UnicodeDecodeError):
            if (text := value.decode()).isprintable():
                return text
        return str(uuid.UUID(bytes=value)) if len(value) == 16 else value.hex()

    distinct = column.drop_nulls().unique()
    return column.replace_strict(distinct, pl.Series(list(map(written, distinct)), dtype=pl.String), default=None)


def _extension(storage: pl.Series, dtype: pl.Extension) -> pl.Series:
    """A period is its start, and an interval the label that pandas prints, such as (18, 25]."""
    name, details = dtype.ext_name(), dtype.ext_metadata() or "{}"
    if name == "pandas.period":
        import pandas as pd

        periods = pd.PeriodIndex.from_ordinals(storage.fill_null(0).to_numpy(), freq=json.loads(details)["freq"])
        return pl.Series(storage.name, periods.to_timestamp().to_numpy("datetime64[us]")).set(storage.is_null(), None)
    if name == "pandas.interval":
        brackets = {"left": "[)", "right": "(]", "both": "[]", "neither": "()"}[json.loads(details)["closed"]]
        left, right = (end.cast(pl.String).str.strip_suffix(".000000") for end in storage.struct.unnest())
        return (brackets[0] + left + ", " + right + brackets[1]).alias(storage.name)
    return storage != 0 if name == "arrow.bool8" else storage
