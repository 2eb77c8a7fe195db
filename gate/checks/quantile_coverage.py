"""Bias and calibration of quantile models: does a share τ of the targets fall below the τ-quantile?

A target that equals its prediction, as counts often do, may lie on either side. So a level is met when
P(y < q) <= τ <= P(y <= q), and its gap is the distance from τ to that range.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gate.checks.base import Check, Evidence, Measurement
from gate.checks.bias import BiasRule
from gate.checks.estimate import from_means
from gate.core.context import Context
from gate.core.objects import Array, Objects
from gate.policy.rule import Rule, ShareRule
from gate.stats.moments import Moments
from gate.stats.significance import t_test


def _terms(objects: Objects, _: Rule, __: Context) -> Sequence[Array]:
    target = objects.shared["target"]
    return [term for model in objects.models for q in model["quantiles"].T for term in (target < q, target <= q)]


def _terms_and_coverage(objects: Objects, rule: Rule, context: Context) -> Sequence[Array]:
    return [*_terms(objects, rule, context), *(model["coverage"] for model in objects.models)]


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


def _errors(moments: Moments, levels: Array) -> Array:
    """A level that no target crosses has no spread of its own, so the binomial's is the least that is assumed."""
    binomial = np.repeat(levels * (1 - levels), 2) / moments.rows
    errors: Array = np.sqrt(np.maximum(moments.covariance.diagonal()[: len(binomial)], binomial))
    return errors


def _tested(found: Measurement, moments: Moments, levels: Array) -> Measurement:
    """Tests the level that is most surely missed, with Bonferroni's correction."""
    means, errors = moments.mean[: 2 * len(levels)], _errors(moments, levels)
    gaps = _gaps(means, levels)
    surest = int((gaps / errors).argmax())
    test = t_test("t-test of coverage", max(gaps[surest], 0.0), errors[surest], moments.units)
    return replace(
        found,
        test=replace(test, p_value=min(test.p_value * len(levels), 1.0)),
        remark=f"the {levels[surest // 2]:g} quantile covers {means[surest]:.1%} of the targets",
        details={"coverage": {f"{level:g}": float(share) for level, share in zip(levels, means[1::2], strict=True)}},
    )


def _bias(evidence: Evidence, _: Rule) -> Measurement:
    moments, levels = evidence.moments, np.array(evidence.layout.task.levels)
    unit = np.repeat(2 * levels * (1 - levels), 2)  # the typical error, E|1{y <= q} - level|
    found = from_means(moments, evidence.layout.models, partial(_largest_gap, levels=levels, unit=unit))
    lift = float((_errors(moments, levels) / unit).max() * np.sqrt(np.log(len(levels))))
    return _tested(replace(found, chance_lift=lift), moments, levels)


def _calibration(evidence: Evidence, _: Rule) -> Measurement:
    moments, last = evidence.moments, slice(-evidence.layout.models, None)
    covered = replace(moments, mean=moments.mean[last], covariance=moments.covariance[last, last])
    return _tested(from_means(covered, evidence.layout.models), moments, np.array(evidence.layout.task.levels))


_TRAITS: dict[str, Any] = {"kinds": ["quantile"], "baseline": "optional"}
CHECKS: list[Check[Any]] = [
    Check("bias", "Bias", BiasRule, _bias, terms=_terms, **_TRAITS),
    Check(
        "calibration",
        "Coverage",
        ShareRule,
        _calibration,
        terms=_terms_and_coverage,
        higher_is_better=True,
        percent=True,
        **_TRAITS,
    ),
]
