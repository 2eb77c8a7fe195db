"""Writes rows as CSV that is safe to open in a spreadsheet."""

import polars as pl

from gate.data.values import TEXT

_FORMULA = r"^\s*[=+\-@]|^[\t\r]"


def to_csv(sample: pl.DataFrame) -> bytes:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe. Numbers stay numbers."""
    header = _inert(pl.Series(sample.columns, dtype=pl.String))
    cells = [_inert(column.cast(pl.String)) if column.dtype in TEXT else column for column in sample]
    title = pl.DataFrame([[name] for name in header]).write_csv(include_header=False)
    return (title + pl.DataFrame(cells).write_csv(include_header=False)).encode()


def _inert(text: pl.Series) -> pl.Series:
    risky = text.str.contains(_FORMULA) & text.cast(pl.Float64, strict=False).is_null()
    return ("'" + text).alias(text.name).zip_with(risky.fill_null(False), text) if risky.any() else text
