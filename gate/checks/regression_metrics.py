"""The usual regression metrics, each a formula on means of per-object terms."""

import math
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from gate.checks.base import NUMERIC, Check, Evidence, Measurement, UndefinedError
from gate.checks.estimate import Formula, from_means, plain_mean, ratio_of_means
from gate.core.context import Context
from gate.core.objects import Array, Errors, Objects
from gate.core.wording import counted
from gate.policy.rule import RatioRule, Rule

Terms = Callable[[Array, Errors, Context], Sequence[Array]]


def _metric(
    name: str, title: str, own: Terms, formula: Formula, kinds: Collection[str] = NUMERIC, **traits: Any
) -> Check[Rule]:
    def terms(objects: Objects, _: Rule, context: Context) -> Sequence[Array]:
        return [term for model in objects.models for term in own(objects.shared["target"], model, context)]

    def measure(evidence: Evidence, _: Rule) -> Measurement:
        if name == "mape" and (zeros := evidence.moments.mean[1] * evidence.moments.rows) > 0:
            raise UndefinedError(f"the target is zero in {counted(max(round(zeros), 1), 'row')}; use wape instead")
        return from_means(evidence.moments, evidence.layout.models, formula)

    return Check(name, title, RatioRule if traits.get("percent") else Rule, measure, kinds, terms, **traits)


def _miss(target: Array, model: Errors) -> Array:
    miss: Array = np.abs(target - model["prediction"])
    return miss


def _root(means: Array) -> tuple[float, Sequence[float]]:
    root = math.sqrt(means[0])
    return root, [0.5 / root if root else 0.0]


def _r2_terms(target: Array, model: Errors, context: Context) -> Sequence[Array]:
    centred = target - context.target
    return [_miss(target, model) ** 2, centred, centred**2]


def _r2(means: Array) -> tuple[float, Sequence[float]]:
    """1 - mean squared error / variance of the target."""
    squared, centre, second = means
    variance = second - centre**2
    if variance <= 1e-12 * second:
        raise UndefinedError("the target is constant; use mae or rmse instead")
    slope = squared / variance**2
    return 1 - squared / variance, [-1 / variance, -2 * centre * slope, slope]


def _mape_terms(target: Array, model: Errors, _: Context) -> Sequence[Array]:
    zero = target == 0
    return [_miss(target, model) / np.where(zero, 1, np.abs(target)), zero]


_ratio = ratio_of_means("every target is zero; use mae instead")
CHECKS = [
    _metric("mae", "MAE", lambda target, model, _: [_miss(target, model)], plain_mean),
    _metric("rmse", "RMSE", lambda target, model, _: [_miss(target, model) ** 2], _root),
    _metric("mape", "MAPE", _mape_terms, lambda means: (means[0], [1.0, 0.0]), percent=True),
    _metric("wape", "WAPE", lambda target, model, _: [_miss(target, model), np.abs(target)], _ratio, percent=True),
    _metric("r2", "R2", _r2_terms, _r2, higher_is_better=True),
    _metric("wql", "WQL", lambda target, model, _: [2 * model["pinball"], np.abs(target)], _ratio, ["quantile"]),
]
