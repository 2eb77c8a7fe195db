"""Heteroscedasticity: does the spread of the residuals depend on the prediction, or on a column?"""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal

import numpy as np
from pydantic import Field

from gate.checks.base import NUMERIC, Check, Measurement, UndefinedError
from gate.checks.together import OfSegment, Together, from_influences
from gate.core.objects import Array, Errors, Objects
from gate.policy.rule import Rule
from gate.policy.values import Label
from gate.stats.significance import Test
from gate.stats.stretches import Stretches

_FEW_VALUES = 12
_FEWEST = 3  # in a bin of two, both rows are equally far from the median
_FLOOR = 1e-3  # the smallest spread, as a share of the largest, so that a bin of exact predictions has a finite ratio


class HeteroscedasticityRule(Rule):
    test: Literal["levene", "bartlett", "fligner"] = "levene"
    """Each equals SciPy's. Levene's is on medians. Bartlett's rejects whenever tails are heavy."""
    bins: int | None = Field(default=None, ge=2, le=1000)
    """How many quantile bins. Default: 5, or one for each value of a column that has up to 12."""
    by: Label = "prediction"
    """`prediction`, `target` or a column. A text column's values are the bins."""

    @property
    def columns(self) -> list[str]:
        return [] if self.by in ("prediction", "target") else [self.by]


@dataclass(frozen=True)
class _Bins:
    """One model's bins of every segment."""

    order: Array
    """The objects, bin after bin."""
    rows: Stretches
    """Which of those each bin has."""
    segments: Stretches
    """Which bins each segment has."""
    deviation: Array
    """Each residual's distance from its bin's median, in that order."""
    weight: Array
    spread: Array
    """The mean deviation. It is NaN for a bin that is too small to count."""

    @cached_property
    def counts(self) -> list[int]:
        found: list[int] = self.segments.sums(1 * ~np.isnan(self.spread)).tolist()
        return found

    @cached_property
    def widest(self) -> Array:
        return self.segments.argmax(np.nan_to_num(self.spread, nan=-1))

    def require(self, segment: int, by: str) -> None:
        if self.counts[segment] < 2:
            raise UndefinedError(f"it needs two bins of {by} with {_FEWEST} or more independent rows each")
        if not self.spread[self.widest[segment]]:
            raise UndefinedError("the residuals are constant in every bin")


def _codes(by: Array, rule: HeteroscedasticityRule) -> Array:
    """Right-closed quantile bins, as pandas.qcut makes them. Missing values get a bin of their own."""
    few = rule.bins is None and rule.columns and len(np.unique(by)) <= _FEW_VALUES
    if few or by.dtype == np.uint64:  # the second are hashes of text
        return np.unique(by, return_inverse=True)[1]
    ordered, bins = np.sort(by), rule.bins or 5
    present = ordered[: ordered.searchsorted(np.nan)]
    codes = np.zeros(len(by), np.uint16)
    if len(present):
        edges = sorted({present[(len(present) - 1) * place // bins] for place in range(1, bins)})
        for edge in edges if edges[0] < present[-1] else [np.nextafter(present[-1], -np.inf)]:
            codes += by > edge
    if len(present) < len(by):
        codes[np.isnan(by)] = bins
    return codes


def _split(objects: Objects, segments: Stretches, model: Errors, rule: HeteroscedasticityRule) -> _Bins:
    by = model[rule.by] if rule.by == "prediction" else objects.shared[f"column {rule.by}" if rule.columns else rule.by]
    codes = segments.within(partial(_codes, rule=rule), by)
    order = segments.argsort(codes, stable=True)
    codes, errors = codes[order], model["error"][order]
    is_first = np.append(True, codes[1:] != codes[:-1])
    is_first[segments.starts] = True
    rows = Stretches(np.diff(np.flatnonzero(is_first), append=len(order)))
    ordered = rows.within(np.sort, errors)
    median = (ordered[rows.starts + rows.sizes // 2] + ordered[rows.starts + (rows.sizes - 1) // 2]) / 2
    deviation = np.abs(errors - rows.repeated(median))
    own = None if objects.weight is None else objects.weight[order]
    weight = rows.sizes if own is None else rows.sums(own)
    spread = np.where(rows.sizes < _FEWEST, np.nan, rows.sums(deviation if own is None else deviation * own) / weight)
    return _Bins(order, rows, Stretches(np.bincount(segments.of(rows.starts))), deviation, weight, spread)


def _ratios(bins: _Bins) -> tuple[Array, Array]:
    """Each segment's largest over its smallest mean deviation, and each object's influence on it."""
    segments, widest = bins.segments, bins.widest
    spread = np.nan_to_num(np.maximum(bins.spread, _FLOOR * segments.repeated(bins.spread[widest])), nan=np.inf)
    narrowest = segments.argmax(-spread)
    ratio, centre, slope = spread[widest] / spread[narrowest], np.zeros(len(spread)), np.zeros(len(spread))
    for extreme, sign in ((widest, 1), (narrowest, -1)):
        share = bins.weight[extreme] / segments.sums(bins.weight)
        centre[extreme], slope[extreme] = spread[extreme], sign * ratio / spread[extreme] / share
    by_bin = bins.deviation - bins.rows.repeated(centre)
    by_bin *= bins.rows.repeated(slope)
    influence = np.empty_like(by_bin)
    influence[bins.order] = by_bin
    return ratio, influence


def _between_within(groups: list[Array]) -> tuple[float, float, int]:
    """Sums of squares between and within the groups, and the number of values."""
    sizes, means = np.array([len(group) for group in groups]), np.array([group.mean() for group in groups])
    between = sizes @ (means - np.average(means, weights=sizes)) ** 2
    return float(between), float(sum(len(group) * group.var() for group in groups)), int(sizes.sum())


def _test(name: str, bins: _Bins, segment: int, errors: Array) -> Test:
    from scipy.special import chdtrc, fdtrc, ndtri

    counted = [own for own in bins.rows.slices[bins.segments.slices[segment]] if own.stop - own.start >= _FEWEST]
    k, deviations = len(counted), [bins.deviation[own] for own in counted]
    if name == "levene":  # Brown and Forsythe (1974): analysis of variance on the deviations
        between, within, n = _between_within(deviations)
        statistic = between / (k - 1) / (within / (n - k)) if within else math.inf
        return Test("Levene (median)", statistic, float(fdtrc(k - 1, n - k, statistic)))
    if name == "fligner":  # Conover, Johnson and Johnson (1981): the same on normal scores of their ranks
        _, index, ties = np.unique(np.concatenate(deviations), return_inverse=True, return_counts=True)
        scores = ndtri(0.5 + (np.cumsum(ties) - (ties - 1) / 2) / (2 * (len(index) + 1)))[index]
        between, within, n = _between_within(np.split(scores, np.cumsum([len(d) for d in deviations])[:-1]))
        statistic = between * (n - 1) / (between + within) if len(ties) > 1 else 0.0
        return Test("Fligner-Killeen", statistic, float(chdtrc(k - 1, statistic)))
    df = np.array([len(own) - 1 for own in deviations])  # Bartlett (1937)
    variances = np.array([errors[bins.order[own]].var(ddof=1) for own in counted])
    spread = df.sum() * np.log(df @ variances / df.sum()) - df @ np.log(variances)
    statistic = max(float(spread / (1 + ((1 / df).sum() - 1 / df.sum()) / (3 * (k - 1)))), 0.0)
    return Test("Bartlett", statistic, float(chdtrc(k - 1, statistic)))


def _textbook(
    objects: Objects, segments: Stretches, bins: _Bins, place: int, rule: HeteroscedasticityRule
) -> Test | None:
    if objects.group is not None:
        objects = objects.take(segments.slices[place]).independent()
        bins, place = _split(objects, Stretches.whole(len(objects)), objects.candidate, rule), 0
    try:
        bins.require(place, rule.by)
    except UndefinedError:
        if not rule.limits:
            raise
        return None  # too few groups for this test, which a rule with limits does not need
    return _test(rule.test, bins, place, objects.candidate["error"])


def _measure(objects: Objects, segments: Stretches, rule: HeteroscedasticityRule) -> OfSegment:
    splits = [_split(objects, segments, model, rule) for model in objects.models]
    ratios = from_influences(objects, segments, [*map(_ratios, splits)])

    def of_segment(place: int) -> Measurement:
        for bins in splits:
            bins.require(place, rule.by)
        found, k = ratios[place], splits[0].counts[place]
        assert found.covariance is not None
        # Picking the extremes of k bins stretches the ratio, by about this many standard errors.
        lift = math.sqrt(found.covariance[0, 0] * 2 * math.log(k / 2))
        test = None if rule.tests_limits else _textbook(objects, segments, splits[0], place, rule)
        return replace(found, chance_lift=lift, test=test, remark=f"across {k} bins of {rule.by}")

    return of_segment


CHECKS = [
    Check(
        "heteroscedasticity",
        "Ratio of spreads",
        HeteroscedasticityRule,
        Together(_measure),
        NUMERIC,
        reads=["error", "prediction", "target"],
        baseline="optional",
        advice="Weight the rows, or model the spread with quantiles.",
    )
]
