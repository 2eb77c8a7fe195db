"""Features cut into bins, and the runs of bins that a slice's condition may be."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cache, cached_property
from itertools import compress
from typing import Any

import numpy as np

from gate.core.objects import Array
from gate.data.select import EPOCH
from gate.data.values import as_stored

_SCAN_CUTS = np.array([0.005, 0.01, 0.02, 0.035, *np.arange(1, 20) / 20, 0.965, 0.98, 0.99, 0.995])
_PAIR_CUTS = np.array([0.04, *np.arange(1, 8) / 8, 0.96])
_PAIR_CATEGORIES = 250
_TELLING_BINS = 8
_DAY = 86_400e6
_FIRST_DAY, _LAST_DAY = -719_162 * _DAY, 2_932_896 * _DAY  # 0001-01-01 and 9999-12-31


@dataclass(frozen=True)
class Spans:
    """Runs of bins, from `low` up to but without `high`. `cost` is the log of the number of runs of each form."""

    low: Array
    high: Array
    cost: Array


@dataclass(frozen=True)
class Feature:
    """Bin 0 holds the missing values. A categorical feature's last bin holds the values too rare to be a slice."""

    name: str
    codes: Array
    counts: Array
    ordered: bool
    labels: Sequence[Any]
    """A categorical feature's values, or an ordered one's smallest value in each bin, from bin 1."""
    tops: Sequence[float] = ()
    """An ordered feature's largest value in each bin."""
    dtype: Any = None
    part: str = ""
    """For a derived feature, its key in a `where`, such as `hour` or `contains`."""
    members: Any = None
    """Where a row can be in several bins, as a text has several words: a sparse matrix of rows by bins.

    `codes` then holds one bin of each row, for callers that need the rows split into groups.
    """

    def sums(self, rows: Array | slice, values: Array) -> Array:
        """For each bin, the sum over those of the rows that are in it. `values` has a number for each of the rows."""
        if self.members is None:
            found = np.zeros(len(self.counts), values.dtype)
            np.add.at(found, self.codes[rows], values)
            return found
        members = self.members if len(values) == len(self.codes) and isinstance(rows, slice) else self.members[rows]
        pairs = values.astype(complex).view(float).reshape(-1, 2)  # much faster than a complex product
        found = (members.T @ pairs).view(complex)[:, 0]
        return np.asarray(found if np.iscomplexobj(values) else found.real)

    def holds(self, bins: Sequence[int], rows: Array | slice) -> Array:
        """For each of the rows, whether it is in one of the bins."""
        chosen = np.zeros(len(self.counts), bool)
        chosen[list(bins)] = True
        return chosen.take(self.codes[rows]) if self.members is None else self.members[rows] @ chosen > 0

    def take(self, rows: Array) -> "Feature":
        """The same bins, on some of the rows."""
        members = None if self.members is None else self.members[rows]
        codes = self.codes[rows]
        counts = np.bincount(codes if members is None else members.indices, minlength=len(self.counts))
        return replace(self, codes=codes, counts=counts, members=members)

    def without_rare(self, min_rows: int) -> "Feature | None":
        """With smaller categories moved to the last bin; None if that leaves nothing to tell rows apart by."""
        if self.members is not None:
            return self
        found = self
        if not self.ordered and not (common := self.counts[1:-1] >= min_rows).all():
            bins = np.concatenate([[0], np.where(common, np.cumsum(common), common.sum() + 1), [common.sum() + 1]])
            labels, counts = list(compress(self.labels, common)), np.bincount(bins, self.counts).astype(int)
            found = replace(self, codes=bins.astype(np.uint16)[self.codes], counts=counts, labels=labels)
        return found if np.count_nonzero(found.counts) > 1 else None

    def without_overlap(self, rows: Array, deviations: Array) -> "Feature":
        """For a model that needs one bin for each row: the first of the few bins that stand out in these rows.

        `deviations` are the rows' labels, with mean 0 and variance 1.
        """
        if self.members is None:
            return self
        size = len(self.counts)
        codes = np.full(len(self.codes), size - 1)
        for _ in range(_TELLING_BINS):
            sums = self.sums(rows, (codes[rows] == size - 1) * (deviations + 1j))
            z = sums.real / np.sqrt(np.maximum(sums.imag, 1))
            if z.max() < math.sqrt(2 * math.log(size)):
                break
            codes[(codes == size - 1) & self.holds([int(z.argmax())], slice(None))] = z.argmax()
        return replace(self, codes=codes, counts=np.bincount(codes, minlength=size), members=None)

    @cached_property
    def scan(self) -> Spans:
        return self._spans(self._cuts(_SCAN_CUTS))

    @cached_property
    def fine(self) -> Spans:
        return self._spans(np.arange(1, len(self.counts) + 1)) if self.ordered else self.scan

    @cached_property
    def coarse(self) -> tuple[Array, Spans, Array | None]:
        """For pairs: each bin's coarse bin, the spans, and which coarse bins each span holds (None: one each)."""
        if not self.ordered:
            size = min(len(self.counts) - 1, _PAIR_CATEGORIES)
            spans = Spans(*(part[:size] for part in (self.scan.low, self.scan.high, self.scan.cost)))
            return np.minimum(np.arange(len(self.counts)), size), spans, None
        cuts = self._cuts(_PAIR_CUTS)
        spans, starts = self._spans(cuts), np.append(0, cuts[:-1])
        holds = (spans.low[:, None] <= starts) & (starts < spans.high[:, None])
        return np.searchsorted(cuts, np.arange(len(self.counts)), "right"), spans, holds.astype(float)

    def _cuts(self, shares: Array) -> Array:
        size = len(self.counts)
        if size <= len(shares) + 2 or not self.ordered:
            return np.arange(1, size + 1)
        below = np.cumsum(self.counts[1:]) / self.counts[1:].sum()
        nearest = np.searchsorted((below[1:] + below[:-1]) / 2, shares)
        return np.array(sorted({1, *(nearest + 2).tolist(), size}))

    def _spans(self, cuts: Array) -> Spans:
        size = len(self.counts)
        if not self.ordered:
            return Spans(np.arange(size - 1), np.arange(1, size), np.full(size - 1, math.log(self.categories)))
        first, second, cost = _runs(len(cuts), min(size - 1, 41))
        edges = np.concatenate([[0], cuts])
        return Spans(edges[first], edges[second], cost)

    @property
    def categories(self) -> int:
        return max(int(np.count_nonzero(self.counts[:-1])), 2)

    def condition(self, bins: Sequence[int]) -> Any:
        """These bins in the policy's grammar."""
        if not self.part:
            return self._condition(bins)
        if self.part in ("contains", "script", "near"):
            items = [self.labels[code - 1] for code in bins]
        elif self.part in ("weekday", "month") and bins[0] > 0:  # a list of days reads better than their range
            items = sorted(int(self.labels[code - 1]) for code in bins)
        else:
            return {self.part: self._condition(bins)}
        return {self.part: items[0] if len(items) == 1 else items}

    def _condition(self, bins: Sequence[int]) -> Any:
        if not self.ordered or bins[0] == 0:
            values = [self.labels[code - 1] if code else None for code in bins]
            return values[0] if len(values) == 1 else sorted(values, key=lambda value: (value is None, value))
        first, last = bins[0] - 1, bins[-1] - 1
        if (
            first == last
            and self.labels[first] == self.tops[first]
            and abs(self.tops[first]) <= 2**53
            and self.tops[first].is_integer()
        ):
            return self._written(self.tops[first])
        bounds = {}
        if first > 0:
            bounds["min"] = self._written(self._between(self.tops[first - 1], self.labels[first]))
        if last + 1 < len(self.labels):
            bounds["below"] = self._written(self._between(self.tops[last], self.labels[last + 1]))
        return bounds or {"not": None}

    def _between(self, low: float, high: float) -> float:
        """The roundest number above `low` and not above `high`."""
        if not math.isfinite(high):
            return float(np.finfo(float).max)
        # A step as long as the gap has at most one multiple in it, so no longer step finds a rounder number.
        digits = range(-math.ceil(math.log10(min(high - low, abs(high) + 1))), 40)
        if self.dtype.is_temporal():
            return next((n for step in (_DAY, 3600e6, 60e6, 1e6) if (n := high // step * step) > low), high)
        rounded = (round(value, d) for d in digits for value in (round(high, d), round(high, d) - 10.0**-d))
        fitting = (value for value in rounded if low < value <= high and low < as_stored(value, self.dtype) <= high)
        return next(fitting, high)

    def _written(self, value: float) -> Any:
        if self.dtype.is_temporal():
            return (
                (EPOCH + timedelta(microseconds=min(max(value, _FIRST_DAY), _LAST_DAY)))
                .isoformat()
                .removesuffix("T00:00:00")
            )
        return int(value) if float(value).is_integer() and abs(value) < 2**53 else float(value)


@cache
def _runs(cuts: int, bins: int) -> tuple[Array, Array, Array]:
    """The missing values, then every run from one cut to a later one: both ends, counting cuts from 1, and the cost."""
    first, second = (np.append(start, ends + 1) for start, ends in enumerate(np.triu_indices(cuts, 1)))
    # Neighbouring runs share most of their rows, so finer cuts add few real tries.
    simple, two_sided = min(max(3 * bins - 4, 2), 40), min(max(bins**2 / 2, 2), 300)
    is_simple = (first <= 1) | (second == cuts) | ((second - first == 1) & (bins <= 40))
    return first, second, np.log(np.where(is_simple, simple, max(simple, two_sided)))


def overlapping(name: str, part: str, labels: Sequence[Any], members: Any) -> Feature:
    """A feature whose bins are any sets of rows. `members` is a sparse matrix of rows by labels, commonest first."""
    from scipy.sparse import csr_array

    rows, size = members.shape
    members = csr_array(members, dtype=float)
    members = csr_array((members.data, members.indices + 1, members.indptr), (rows, size + 2))
    # Each row's rarest bin among the common ones, which splits the rows most evenly.
    common = np.append(members.indices * (members.indices < _PAIR_CATEGORIES), 0)
    codes = np.maximum.reduceat(common, members.indptr[:-1]) * (np.diff(members.indptr) > 0)
    counts = np.bincount(members.indices, minlength=size + 2)
    return Feature(name, np.where(codes > 0, codes, size + 1), counts, False, labels, part=part, members=members)
