"""Total bias: |sum of predictions / sum of targets - 1|, for the table or for the worst group of a hierarchy."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from pydantic import Field

from gate.checks.base import NUMERIC, Check, Evidence, Measurement, NotApplicableError
from gate.checks.estimate import from_means
from gate.core.context import Context
from gate.core.objects import Array, Objects
from gate.core.wording import counted, percent
from gate.policy.rule import RatioRule
from gate.policy.values import Names
from gate.stats.moments import add_up
from gate.stats.significance import t_test

_CANCELLED = 0.5  # where targets of both signs leave less than this share of their size, a share of the sum misleads


class TotalBiasRule(RatioRule):
    by: Names = Field(default_factory=list)
    """The columns whose values, together, are the groups that are added up. Default: the whole table."""

    @property
    def columns(self) -> list[str]:
        return list(self.by)


def _terms(objects: Objects, _: TotalBiasRule, __: Context) -> Sequence[Array]:
    target = objects.shared["target"]
    return [*(term for model in objects.models for term in (model["prediction"], target)), np.abs(target)]


def _distance(means: Array) -> tuple[float, Sequence[float]]:
    ratio = means[0] / means[1]
    side = 1 if ratio >= 1 else -1
    return abs(ratio - 1), [side / means[1], -side * ratio / means[1]]


def _of_table(evidence: Evidence, _: TotalBiasRule) -> Measurement:
    moments = evidence.moments
    *means, size = moments.mean.tolist()
    if abs(means[1]) <= _CANCELLED * size:
        raise NotApplicableError("the targets add up to about zero; use bias instead")
    sums = replace(moments, mean=moments.mean[:-1], covariance=moments.covariance[:-1, :-1])
    found = _tested(from_means(sums, evidence.layout.models, _distance))
    baseline = "" if found.baseline is None else f", and the baseline's to {percent(means[2] / means[1])}"
    return replace(found, sentence=f"Predictions add up to {percent(means[0] / means[1])} of the targets{baseline}")


def _of_groups(evidence: Evidence, rule: TotalBiasRule) -> Measurement:
    """Each model is judged by its own worst group. The p-value allows for the number of groups."""
    objects, group = evidence.objects, _groups(evidence.objects, rule)
    target, weight = objects.shared["target"], 1.0 if objects.weight is None else objects.weight
    totals = np.bincount(group, target * weight)
    usable = np.abs(totals) > _CANCELLED * np.bincount(group, np.abs(target) * weight)
    if not usable.any():
        raise NotApplicableError("the targets of every group add up to about zero; use bias instead")
    ratios = [np.bincount(group, m["prediction"] * weight) / np.where(usable, totals, np.nan) for m in objects.models]
    worst = [int(np.nanargmax(np.abs(ratio - 1))) for ratio in ratios]
    rows = np.flatnonzero(np.isin(group, worst))
    inside = objects.take(rows)
    pairs = zip(inside.models, worst, strict=True)
    sums = add_up([t * (group[rows] == own) for m, own in pairs for t in (m["prediction"], target[rows])], inside)
    # One series or one period cannot show how such units differ, so its rows stand in.
    moments = sums.moments() if sums.moments().units > len(worst) else sums.of_independent_rows()
    left = len(usable) - int(usable.sum())
    remark = (
        f"predictions add up to {percent(ratios[0][worst[0]])} of the targets {_place(evidence, rule, group, worst[0])}"
    )
    return replace(
        _tested(from_means(moments, len(worst), _distance)),
        picked_from=len(usable) - left,
        remark=remark + f", without {counted(left, 'group')} whose targets add up to about zero" * bool(left),
        details={"groups": len(usable) - left, "ratio": float(ratios[0][worst[0]])},
    )


def _tested(found: Measurement) -> Measurement:
    assert found.covariance is not None
    return replace(found, test=t_test("t-test of the total", found.value, found.covariance[0, 0] ** 0.5, found.units))


def _groups(objects: Objects, rule: TotalBiasRule) -> Array:
    group = np.zeros(len(objects), np.intp)
    for name in rule.by:
        values, codes = np.unique(objects.shared[f"column {name}"], return_inverse=True)
        group = np.unique(group * len(values) + codes, return_inverse=True)[1] if group.any() else codes
    return group


def _place(evidence: Evidence, rule: TotalBiasRule, group: Array, worst: int) -> str:
    """Text arrives as hashes, so each value is looked up in the sample."""
    from gate.data.privacy import describe_publicly
    from gate.data.values import texts

    sample, row, where = evidence.sample, int((group == worst).argmax()), {}
    for name in rule.by:
        value, known = evidence.objects.shared[f"column {name}"][row], sample.objects.shared[f"column {name}"]
        if not len(same := np.flatnonzero((known == value) | (np.isnan(known) & np.isnan(value)))):
            return "in the worst group"
        where[evidence.layout.named[name]] = texts(sample.frame[evidence.layout.named[name]][same[:1]])[0]
    return f"where {describe_publicly(where, sample.frame)}"


def _for_rule(rule: TotalBiasRule, _: str) -> Check[TotalBiasRule]:
    by_group = replace(_CHECK, measure=_of_groups, terms=None, reads=["target", "prediction"], features=True)
    return replace(by_group, title="The largest total bias") if rule.by else _CHECK


_CHECK = Check(
    "total_bias",
    "Total bias",
    TotalBiasRule,
    _of_table,
    NUMERIC,
    _terms,
    percent=True,
    baseline="optional",
    advice="See whether the model aims at the median, or a log transform is undone without a correction.",
    for_rule=_for_rule,
)
CHECKS = [_CHECK]
