"""Heteroscedasticity: does the spread of the residuals depend on the prediction, or on a column?"""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from pydantic import Field

from gate.checks.base import NUMERIC, Check, Evidence, Measurement, UndefinedError
from gate.checks.estimate import from_influence
from gate.core.objects import Array, Errors, Objects
from gate.policy.rule import Rule
from gate.policy.values import Label
from gate.stats.significance import Test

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
class _Bin:
    rows: Array
    deviation: Array
    """Each residual's distance from the bin's median."""


def _codes(by: Array, rule: HeteroscedasticityRule) -> Array:
    """Right-closed quantile bins, as pandas.qcut makes them. Missing values get a bin of their own."""
    few = rule.bins is None and rule.columns and len(np.unique(by)) <= _FEW_VALUES
    if few or by.dtype == np.uint64:  # the second are hashes of text
        return np.unique(by, return_inverse=True)[1]
    ordered, bins = np.sort(by), rule.bins or 5
    present = ordered[: np.searchsorted(ordered, np.nan)]
    codes = np.zeros(len(by), np.uint16)
    if len(present):
        edges = np.unique(present[(len(present) - 1) * np.arange(1, bins) // bins])
        for edge in edges if edges[0] < present[-1] else [np.nextafter(present[-1], -np.inf)]:
            codes += by > edge
    if len(present) < len(by):
        codes[np.isnan(by)] = bins
    return codes


def _split(objects: Objects, model: Errors, rule: HeteroscedasticityRule) -> list[_Bin]:
    by = model[rule.by] if rule.by == "prediction" else objects.shared[f"column {rule.by}" if rule.columns else rule.by]
    codes, bins = _codes(by, rule), []
    for rows in np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1]):
        if len(rows) >= _FEWEST:
            errors = model["error"][rows]
            ordered = np.sort(errors)
            median = (ordered[len(rows) // 2] + ordered[(len(rows) - 1) // 2]) / 2
            bins.append(_Bin(rows, np.abs(errors - median)))
    if len(bins) < 2:
        raise UndefinedError(f"it needs two bins of {rule.by} with {_FEWEST} or more independent rows each")
    if not any(part.deviation.any() for part in bins):
        raise UndefinedError("the residuals are constant in every bin")
    return bins


def _ratio(bins: list[_Bin], objects: Objects) -> tuple[float, Array]:
    """The largest over the smallest mean deviation, and each object's influence on it."""
    weights = [None if objects.weight is None else objects.weight[part.rows] for part in bins]
    spreads = np.array([np.average(part.deviation, weights=w) for part, w in zip(bins, weights, strict=True)])
    spreads = np.maximum(spreads, _FLOOR * spreads.max())
    ratio, influence = spreads.max() / spreads.min(), np.zeros(len(objects))
    for index, sign in ((spreads.argmax(), 1), (spreads.argmin(), -1)):
        part, weight = bins[index], weights[index]
        share = len(part.rows) / len(objects) if weight is None else weight.mean() * len(weight) / _total(objects)
        influence[part.rows] = (part.deviation - spreads[index]) * (sign * ratio / spreads[index] / share)
    return ratio, influence


def _total(objects: Objects) -> float:
    return len(objects) if objects.weight is None else float(objects.weight.sum())


def _between_within(groups: list[Array]) -> tuple[float, float, int]:
    """Sums of squares between and within the groups, and the number of values."""
    sizes, means = np.array([len(group) for group in groups]), np.array([group.mean() for group in groups])
    between = sizes @ (means - np.average(means, weights=sizes)) ** 2
    return float(between), float(sum(len(group) * group.var() for group in groups)), int(sizes.sum())


def _test(name: str, bins: list[_Bin], errors: Array) -> Test:
    from scipy.special import chdtrc, fdtrc, ndtri

    k, deviations = len(bins), [part.deviation for part in bins]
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
    df = np.array([len(part.rows) - 1 for part in bins])  # Bartlett (1937)
    variances = np.array([errors[part.rows].var(ddof=1) for part in bins])
    spread = df.sum() * np.log(df @ variances / df.sum()) - df @ np.log(variances)
    statistic = max(float(spread / (1 + ((1 / df).sum() - 1 / df.sum()) / (3 * (k - 1)))), 0.0)
    return Test("Bartlett", statistic, float(chdtrc(k - 1, statistic)))


def _measure(evidence: Evidence, rule: HeteroscedasticityRule) -> Measurement:
    objects = evidence.objects
    bins = _split(objects, objects.candidate, rule)
    measured = from_influence(
        objects, lambda model: _ratio(bins if model is objects.candidate else _split(objects, model, rule), objects)
    )
    assert measured.covariance is not None
    # Picking the extremes of k bins stretches the ratio, by about this many standard errors.
    measured = replace(measured, chance_lift=math.sqrt(measured.covariance[0, 0] * 2 * math.log(len(bins) / 2)))
    alone = objects.independent()
    try:
        test = _test(
            rule.test, bins if alone is objects else _split(alone, alone.candidate, rule), alone.candidate["error"]
        )
    except UndefinedError:
        if not rule.limits:
            raise
        test = None  # too few groups for the textbook test, which a rule with limits does not need
    return replace(measured, test=test, remark=f"across {len(bins)} bins of {rule.by}")


CHECKS = [
    Check(
        "heteroscedasticity",
        "Ratio of spreads",
        HeteroscedasticityRule,
        _measure,
        NUMERIC,
        reads=["error", "prediction", "target"],
        baseline="optional",
        advice="Weight the rows, or model the spread with quantiles.",
    )
]
