"""Turns a `where` into the rows that it describes."""

import operator
import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from functools import cached_property, reduce
from typing import Any
from unicodedata import normalize

import numpy as np
import polars as pl

from gate.core.objects import Array
from gate.core.wording import shorten
from gate.data.embeddings import closeness, is_absent, is_embedding, vectors
from gate.data.text import contains, has_script, word_counts
from gate.data.values import TEXT, as_stored, is_plain, numbers, texts
from gate.policy.values import listed, number
from gate.policy.where import BOUNDS, PARTS, percentile

Percentiles = Mapping[tuple[str, str, str], float]
"""By column, part and bound."""
EPOCH = datetime(1970, 1, 1)
_EARLIEST_DAY = 19_000_101
_COMPARE = {"min": operator.ge, "above": operator.gt, "max": operator.le, "below": operator.lt}
_TRUTH = {"true": 1.0, "yes": 1.0, "1": 1.0, "1.0": 1.0, "false": 0.0, "no": 0.0, "0": 0.0, "0.0": 0.0}


class Selector:
    """Selects rows of one frame. Each column is converted once, however many segments name it."""

    def __init__(self, frame: pl.DataFrame, percentiles: Percentiles) -> None:
        self._frame, self._percentiles = frame, percentiles
        self._columns: dict[str, _Column] = {}

    def rows(self, where: Mapping[str, Any]) -> Array:
        """Raises ValueError for a value that does not suit its column."""
        found = np.ones(len(self._frame), bool)
        for name, condition in where.items():
            if name not in self._columns:
                self._columns[name] = _Column(self._frame, name, self._percentiles)
            found &= self._columns[name].meets(condition)
        return found


def part_of(column: pl.Series, part: str) -> pl.Series:
    """The number of `words` of each text, or the `weekday`, `hour` or `month` of each timestamp; else the column."""
    if not part:
        return column
    if part == "words":
        return pl.Series(column.name, word_counts(_text(column, part)))
    column = as_time(column)
    if column.dtype != pl.Datetime and (column.dtype != pl.Date or part == "hour"):
        raise ValueError(
            f"'{part}' needs a timestamp such as 2024-01-31 08:00, and '{column.name}' holds {column.dtype}"
        )
    found: pl.Series = getattr(column.dt, part)()
    return found


def as_time(column: pl.Series) -> pl.Series:
    """Numbers that are all dates such as 20240131, or Unix times from 2001 to 2039 in any unit; else the column."""
    if not column.dtype.is_numeric() or (numbers(column[:1]) < _EARLIEST_DAY).any():
        return column
    known = column.cast(pl.Float64).fill_nan(None)
    low, high = known.quantile(0) or 0.0, known.quantile(1) or 0.0
    for per_second in (1, 1e3, 1e6, 1e9):
        if low / per_second >= 1e9 and high / per_second < 2.2e9:
            return (known * (1e6 / per_second)).cast(pl.Int64).cast(pl.Datetime("us"))
    if low >= _EARLIEST_DAY and high < 21_000_000:
        days = known.cast(pl.Int64).cast(pl.String).str.to_date("%Y%m%d", strict=False)
        return days if days.null_count() == known.null_count() else column
    return column


def _text(column: pl.Series, key: str) -> pl.Series:
    if column.dtype not in TEXT:
        raise ValueError(f"'{key}' needs text, and '{column.name}' holds {column.dtype}")
    return column


class _Column:
    def __init__(self, frame: pl.DataFrame, name: str, percentiles: Percentiles, part: str = "") -> None:
        self.frame, self.name, self.percentiles, self.part = frame, name, percentiles, part
        self._parts: dict[str, _Column] = {}

    @cached_property
    def series(self) -> pl.Series:
        if self.name not in self.frame or not is_plain(self.frame[self.name].dtype):
            held = f"holds {self.frame[self.name].dtype}" if self.name in self.frame else "is several columns"
            raise ValueError(f"'{self.name}' {held}, which cannot be compared with a value. An embedding takes 'near'")
        return part_of(self.frame[self.name], self.part)

    @property
    def is_text(self) -> bool:
        return self.series.dtype in TEXT

    @cached_property
    def numbers(self) -> Array:
        return numbers(self.series)

    def meets(self, condition: Any) -> Array:
        if isinstance(condition, dict):
            return reduce(operator.and_, (self._meets_key(key, value) for key, value in condition.items()))
        items = condition if isinstance(condition, list) else [condition]
        plain = [item for item in items if item is not None and not isinstance(item, dict | list)]
        found = self._among(plain) if plain else np.zeros(len(self.frame), bool)
        for item in items:
            if item is None:
                found = found | self._missing()
            elif isinstance(item, dict | list):
                found = found | self.meets(item)
        return found

    def _missing(self) -> Array:
        if not self.part and is_embedding(self.frame, self.name):
            return is_absent(self.frame, self.name)
        return texts(self.series).is_null().to_numpy() if self.is_text else np.isnan(self.numbers)

    def _meets_key(self, key: str, value: Any) -> Array:
        if key in BOUNDS:
            return self._bounded(key, value)
        if key == "not":
            return ~self.meets(value)
        if key in PARTS:
            return self._parts.setdefault(key, _Column(self.frame, self.name, self.percentiles, key)).meets(value)
        if key == "near":
            return reduce(operator.or_, map(self._near, listed(value)))
        return (contains if key == "contains" else has_script)(_text(self.series, key), listed(value))

    def _near(self, near: Mapping[str, Any]) -> Array:
        if not is_embedding(self.frame, self.name) and self.frame[self.name].dtype not in TEXT:
            raise ValueError(f"'near' needs lists of numbers, and '{self.name}' holds {self.frame[self.name].dtype}")
        return closeness(vectors(self.frame, self.name, len(near["vector"])), near) >= 0

    def _among(self, values: list[Any]) -> Array:
        if self.is_text:
            forms = [(text, normalize("NFC", text), normalize("NFD", text)) for text in map(str, values)]
            wanted = list({form for spellings in forms for form in spellings})  # ü is one character or two
            found = self.series == wanted[0] if len(wanted) == 1 else self.series.cast(pl.String).is_in(wanted)
        elif self.series.dtype.is_integer() and all(re.fullmatch(r"-?[0-9]{1,40}", str(value)) for value in values):
            found = self.series.cast(pl.String).is_in([str(int(value)) for value in values])  # ids beyond 2^53
        else:
            return np.isin(self.numbers, [self._number(value) for value in values])
        return found.fill_null(False).to_numpy()

    def _bounded(self, key: str, bound: Any) -> Array:
        # A policy's bounds are text. Numbers come from the search, which also orders text that is all whole numbers.
        if self.is_text and isinstance(bound, str):
            raise ValueError(
                f"'{self.series.name}' holds text, so '{key}' has no meaning for it. If it should hold numbers or "
                "dates, mend the cells that are not, and write dates as 2024-01-31"
            )
        is_percentile = percentile(bound) is not None
        limit = self.percentiles.get((self.name, self.part, bound), np.nan) if is_percentile else self._number(bound)
        found: Array = _COMPARE[key](self.numbers, limit)
        return found

    def _number(self, value: Any) -> float:
        dtype = self.series.dtype
        try:
            if dtype.is_temporal():
                moment = datetime.fromisoformat(str(value))
                moment = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
                return (moment - EPOCH) / timedelta(microseconds=1)
            if dtype == pl.Boolean or str(value).lower() in ("true", "false"):
                return _TRUTH[str(value).lower()]
            return as_stored(number(value), dtype)
        except (KeyError, ValueError, OverflowError):
            kind = (
                "dates such as 2024-01-31"
                if dtype.is_temporal()
                else "numbers"
                if dtype.is_numeric()
                else "true and false"
            )
            raise ValueError(f"'{self.series.name}' holds {kind}, and '{shorten(str(value))}' is none") from None


def percentile_bounds(condition: Any, part: str = "") -> Iterator[tuple[str, str]]:
    """Every bound such as `p10` in one column's condition, after the part of the column that it is on."""
    if isinstance(condition, list):
        for item in condition:
            yield from percentile_bounds(item, part)
    elif isinstance(condition, dict):
        for key, value in condition.items():
            if key in BOUNDS and percentile(value) is not None:
                yield part, value
            elif key == "not" or key in PARTS:
                yield from percentile_bounds(value, part if key == "not" else key)
