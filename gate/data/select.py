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
from gate.data.values import TEXT, as_stored, is_plain, numbers, texts
from gate.policy.values import number
from gate.policy.where import percentile

Percentiles = Mapping[tuple[str, str], float]
EPOCH = datetime(1970, 1, 1)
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
                self._columns[name] = _Column(self._frame[name], self._percentiles)
            found &= self._columns[name].meets(condition)
        return found


class _Column:
    def __init__(self, series: pl.Series, percentiles: Percentiles) -> None:
        if not is_plain(series.dtype):
            raise ValueError(f"'{series.name}' holds {series.dtype}, which cannot be compared with a value")
        self.series, self.percentiles = series, percentiles
        self.is_text = series.dtype in TEXT

    @cached_property
    def numbers(self) -> Array:
        return numbers(self.series)

    def meets(self, condition: Any) -> Array:
        if isinstance(condition, dict):
            parts = (~self.meets(v) if key == "not" else self._bounded(key, v) for key, v in condition.items())
            return reduce(operator.and_, parts)
        items = condition if isinstance(condition, list) else [condition]
        plain = [item for item in items if item is not None and not isinstance(item, dict | list)]
        found = self._among(plain)
        for item in items:
            if item is None:
                found = found | (texts(self.series).is_null().to_numpy() if self.is_text else np.isnan(self.numbers))
            elif isinstance(item, dict | list):
                found = found | self.meets(item)
        return found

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
        if self.is_text:
            raise ValueError(
                f"'{self.series.name}' holds text, so '{key}' has no meaning for it. If it should hold numbers or "
                "dates, mend the cells that are not, and write dates as 2024-01-31"
            )
        is_percentile = percentile(bound) is not None
        limit = self.percentiles.get((self.series.name, bound), np.nan) if is_percentile else self._number(bound)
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


def percentile_bounds(condition: Any) -> Iterator[str]:
    """Every bound such as `p10` in one column's condition."""
    if isinstance(condition, list):
        for item in condition:
            yield from percentile_bounds(item)
    elif isinstance(condition, dict):
        yield from percentile_bounds(condition.get("not"))
        yield from (bound for key, bound in condition.items() if key != "not" and percentile(bound) is not None)
