"""Writes rows as CSV that is safe to open in a spreadsheet."""

import polars as pl

from gate.data.values import TEXT

_FORMULA = r"^\s*[=+\-@]|^[\t\r]"


def to_csv(sample: pl.DataFrame) -> bytes:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe. Numbers stay numbers."""
    header = pl.DataFrame({"name": sample.columns}, {"name": pl.String}).select(_inert(pl.col("name")))
    cells = sample.with_columns(_inert(pl.nth(place)) for place, dtype in enumerate(sample.dtypes) if dtype in TEXT)
    return (header.transpose().write_csv(include_header=False) + cells.write_csv(include_header=False)).encode()


def _inert(column: pl.Expr) -> pl.Expr:
    text = column.cast(pl.String)
    risky = text.str.contains(_FORMULA) & text.cast(pl.Float64, strict=False).is_null()
    return pl.when(~risky).then(text).otherwise("'" + text)
