"""One view of a column as numbers and one as text, whichever way a file stored it."""

import numpy as np
import polars as pl
from xxhash import xxh3_64_intdigest

from gate.core.objects import Array
from gate.data.sample import bits, mixed_bits

TEXT = (pl.String, pl.Categorical)
_NUMPY = (pl.Float64, pl.Float32, pl.Int64, pl.Int32)
_PEEK = 2000
HASH = "xx01"
"""Names the hash in a fingerprint. Change it whenever `hashes` changes, so that no two kinds are compared."""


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
    """Equal values hash alike in every file format and every version of the libraries, which Polars' hash does not."""
    if column.dtype in (pl.List, pl.Array):  # a few figures of an embedding are enough to tell it from others
        lists = column.arr if column.dtype == pl.Array else column.list
        total, first, peak = map(hashes, (lists.sum(), lists.first(), lists.arg_max()))
        return mixed_bits(mixed_bits(total) + first) + peak
    if as_text and column.dtype == pl.Int64 and not column.has_nulls():
        return mixed_bits(column.to_numpy().view(np.uint64))
    if column.dtype not in TEXT and not as_text:
        values = numbers(column)
        return mixed_bits(bits(np.where(np.isnan(values), np.nan, values)))  # NaN has many bit patterns
    if (column.dtype in TEXT or column.dtype.is_temporal()) and column[:_PEEK].n_unique() < len(column[:_PEEK]) / 2:
        distinct = column.unique()
        return column.replace_strict(distinct, pl.Series(_text_hashes(distinct, as_text))).to_numpy()
    return _text_hashes(column, as_text)


def _text_hashes(column: pl.Series, as_text: bool) -> Array:
    text = texts(column).fill_null("")
    found = np.fromiter(map(xxh3_64_intdigest, text.cast(pl.Binary).to_list()), np.uint64, len(text))
    if as_text and (whole := text.cast(pl.Int64, strict=False)).count():  # the id "7" hashes as 7 does, "007" does not
        same = (whole.cast(pl.String) == text).fill_null(False).to_numpy()
        found[same] = hashes(whole.filter(same), as_text=True)
    return found


def as_stored(value: float, dtype: pl.DataType) -> float:
    """What a column of this type would hold for the number: in single precision, 0.1 is not quite 0.1."""
    return float(np.float32(value)) if dtype == pl.Float32 and abs(value) < 3e38 else value
