"""One view of a column as numbers and one as text, whichever way a file stored it."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from gate.core.objects import Array

TEXT = (pl.String, pl.Categorical)
_NUMPY = (pl.Float64, pl.Float32, pl.Int64, pl.Int32)


def standard_type(dtype: pl.DataType) -> pl.DataType:
    """The few types that the rest of the gate has to know. Times are in UTC."""
    if dtype.is_decimal() or dtype in (pl.Float16, pl.Duration):
        return pl.Float64()
    if dtype == pl.Datetime:
        return pl.Datetime("us")
    return pl.String() if dtype in (pl.Null, pl.Enum, pl.Time) else dtype


def standardised(frame: pl.DataFrame, schema: Mapping[str, pl.DataType] | None = None) -> pl.DataFrame:
    changed = []
    for column in frame:
        wanted = schema[column.name] if schema else standard_type(column.dtype)
        if column.dtype != wanted:
            changed.append(
                (column.dt.total_microseconds() / 1e6 if column.dtype == pl.Duration else column).cast(wanted)
            )
    return frame.with_columns(changed) if changed else frame


def is_plain(dtype: pl.DataType) -> bool:
    return is_ordered(dtype) or dtype == pl.Boolean or dtype in TEXT


def is_ordered(dtype: pl.DataType) -> bool:
    return dtype.is_numeric() or dtype.is_temporal()


def numbers(column: pl.Series) -> Array:
    """As floats, with NaN for what is missing or no number. Dates are microseconds since 1970."""
    if column.dtype in _NUMPY:  # a cast by Polars costs 50 microseconds, which thousands of columns add up
        return column.to_numpy().astype(float, copy=False)
    if column.dtype.is_temporal():
        column = column.dt.epoch("us")
    elif column.dtype in TEXT:
        column = column.cast(pl.String).str.strip_chars()
    return column.cast(pl.Float64, strict=False).to_numpy()


def texts(column: pl.Series) -> pl.Series:
    """As text, with null for what is missing or empty. 1.0 is `1`, and a time at midnight is its date."""
    if column.dtype.is_float():
        return (column.fill_nan(None) + 0.0).cast(pl.String).str.strip_suffix(".0")
    if column.dtype == pl.Datetime:
        return column.dt.to_string("%Y-%m-%d %H:%M:%S%.f").str.strip_suffix(" 00:00:00")
    text = column if column.dtype == pl.String else column.cast(pl.String)
    if column.dtype not in TEXT:
        return text
    if text.str.len_bytes().sum() != text.str.len_chars().sum():  # ü may be one character or two
        text = text.str.normalize("NFC")
    return text.replace("", None) if (text == "").any() else text


def hashes(column: pl.Series, *, as_text: bool = False) -> Array:
    """Equal values hash alike in every file format."""
    if as_text and column.dtype == pl.Int64 and not column.has_nulls():
        return column.hash().to_numpy()
    if column.dtype in TEXT or as_text:
        text = texts(column)
        found, whole = text.hash(), text.cast(pl.Int64, strict=False)
        if as_text and whole.null_count() < len(whole):  # the id 7 hashes as "7" does, and not as "007"
            found = whole.hash().zip_with((whole.cast(pl.String) == text).fill_null(False), found)
        return found.to_numpy()
    return pl.Series(numbers(column) + 0.0).hash().to_numpy()


def as_stored(value: float, dtype: pl.DataType) -> float:
    """What a column of this type would hold for the number: in single precision, 0.1 is not quite 0.1."""
    return float(np.float32(value)) if dtype == pl.Float32 and abs(value) < 3e38 else value
