"""Worse share: for how many objects is the candidate worse than the baseline?"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from pydantic import field_validator

from gate.checks.base import Check, Evidence, Measurement
from gate.core.context import Context
from gate.core.objects import Array, Objects
from gate.policy.rule import ShareRule
from gate.policy.values import Change, Size, allowance, number
from gate.stats.significance import Test, standard_error, t_test


class WorseShareRule(ShareRule):
    max_increase: None = None
    max_decrease: None = None
    margin: Change = 0.0
    """The rise in an object's loss that counts as worse: 25% is of its baseline loss, 0.25 is absolute."""
    min_rise: Size = 0.0
    """The rise must also be more than this share of the baseline's mean loss."""

    @field_validator("margin")
    @classmethod
    def _not_negative(cls, margin: float | str) -> float | str:
        if number(margin) < 0:
            raise ValueError("a margin must not be negative")
        return margin


def _terms(objects: Objects, rule: WorseShareRule, context: Context) -> Sequence[Array]:
    new, old = (model["loss"] for model in objects.models)
    relative, absolute = allowance(rule.margin)
    least, rise = max(absolute, rule.min_rise * context.typical_loss), new - old
    return [rise > np.maximum(relative * old, least), -rise > np.maximum(relative * new, least)]


def _sign_test(worse: int, improved: int) -> Test:
    """Exact and two-sided. For labels it is McNemar's test."""
    from scipy.special import betainc

    fewer, more = sorted((worse, improved))
    return Test("sign test", worse, min(2 * float(betainc(more, fewer + 1, 0.5)), 1.0) if more else 1.0)


def _measure(evidence: Evidence, _: WorseShareRule) -> Measurement:
    moments = evidence.moments
    worse, improved = map(float, moments.mean)
    details = {"worse": worse, "improved": improved, "tied": max(1 - worse - improved, 0.0)}
    if evidence.layout.is_grouped or evidence.layout.weight:
        error = standard_error(moments.covariance, [1, -1])
        test = t_test("t-test of the signs", worse - improved, error, moments.units)
        remark = f"{improved:.1%} improved, {details['tied']:.1%} tied"
    else:
        counts = {"worse_rows": round(worse * moments.rows), "improved_rows": round(improved * moments.rows)}
        test, details = _sign_test(*counts.values()), details | counts
        remark = f"{counts['worse_rows']:,} worse, {counts['improved_rows']:,} improved, {details['tied']:.1%} tied"
    test = replace(test, adverse=worse > improved)
    return Measurement(worse, None, moments.covariance[:1, :1], moments.units, test, remark=remark, details=details)


CHECKS = [
    Check(
        "worse_share",
        "Share that got worse",
        WorseShareRule,
        _measure,
        terms=_terms,
        percent=True,
        baseline="inside",
        advice="Open the most regressed rows to see who pays for the gains.",
    )
]
