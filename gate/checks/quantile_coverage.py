"""Bias and calibration of quantile models: does a share τ of the targets fall below the τ-quantile?

A target that equals its prediction, as counts often do, may lie on either side. So a level is met when
P(y < q) <= τ <= P(y <= q), and its gap is the distance from τ to that range.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gate.checks.base import Check, Context, Evidence, Measurement
from gate.checks.estimate import from_means, t_test
from gate.objects import Array, Objects
from gate.policy.rule import Rule, ShareRule


def _terms(objects: Objects, _: Rule, __: Context) -> Sequence[Array]:
    target = objects.shared["target"]
    return [term for model in objects.models for q in model["quantiles"].T for term in (target < q, target <= q)]


def _gaps(means: Array, levels: Array) -> Array:
    """For each level, how far P(y < q) is above it, then how far P(y <= q) is below it."""
    gaps: Array = (means - np.repeat(levels, 2)) * np.tile([1, -1], len(levels))
    return gaps


def _largest_gap(means: Array, levels: Array, unit: Array) -> tuple[float, Sequence[float]]:
    gaps = _gaps(means, levels) / unit
    worst = int(gaps.argmax())
    gradient = np.zeros(len(means))
    gradient[worst] = (-1) ** worst / unit[worst]
    return max(gaps[worst], 0.0), gradient.tolist()


def _measure(evidence: Evidence, _: Rule, *, in_typical_errors: bool) -> Measurement:
    moments, levels = evidence.moments, np.array(evidence.layout.task.levels)
    variance = np.repeat(levels * (1 - levels), 2)
    unit = 2 * variance if in_typical_errors else np.ones(len(variance))  # E|1{y <= q} - τ| = 2τ(1 - τ)
    means = moments.mean[: len(unit)]
    gaps = _gaps(means, levels)
    # A level that no target crosses has no spread of its own, so the binomial's is the least that is assumed.
    errors = np.sqrt(np.maximum(moments.covariance.diagonal()[: len(unit)], variance / moments.rows))
    surest, widest = int((gaps / errors).argmax()), int((gaps / unit).argmax())
    test = t_test("t-test of coverage", max(gaps[surest], 0.0), errors[surest], moments.units)
    return replace(
        from_means(moments, evidence.layout.models, partial(_largest_gap, levels=levels, unit=unit)),
        test=replace(test, p_value=min(test.p_value * len(levels), 1.0)),
        noise=float(errors[widest] / unit[widest] * np.sqrt(np.log(len(levels)))),
        remark=f"the {levels[widest // 2]:g} quantile covers {means[widest]:.1%} of the targets",
        details={"coverage": {f"{level:g}": float(share) for level, share in zip(levels, means[1::2], strict=True)}},
    )


def _check(name: str, title: str, rule: type[Rule]) -> Check[Any]:
    measure = partial(_measure, in_typical_errors=name == "bias")
    return Check(name, title, rule, measure, ["quantile"], _terms, baseline="optional")


CHECKS = [_check("bias", "Bias", Rule), _check("calibration", "Calibration error", ShareRule)]
