"""MASE, RMSSE and sMAPE. Each is worked out for every series and cutoff, and those all count the same."""

from collections.abc import Callable, Collection
from functools import partial

import numpy as np

from gate.checks.base import NUMERIC, Check, Evidence, Measurement
from gate.checks.estimate import from_influence
from gate.core.objects import Array, Errors, Objects
from gate.policy.rule import RatioRule, Rule

Term = Callable[[Errors, Errors], Array]
"""From the shared arrays and a model's, a number for each forecast."""


def _scaled(shared: Errors, model: Errors) -> Array:
    scaled: Array = np.abs(shared["target"] - model["prediction"]) / shared["scale"]
    return scaled


def _scaled_square(shared: Errors, model: Errors) -> Array:
    scaled: Array = (shared["target"] - model["prediction"]) ** 2 / shared["squared_scale"]
    return scaled


def _symmetric(shared: Errors, model: Errors) -> Array:
    """From 0 to 2, as in the M4 competition. A forecast of zero for zero is right."""
    size = np.abs(shared["target"]) + np.abs(model["prediction"])
    share: Array = 2 * np.abs(shared["target"] - model["prediction"]) / np.where(size > 0, size, 1)
    return share


def _windows(objects: Objects) -> Array:
    """Numbered from 0. The rows of a plain regression are all one."""
    if (window := objects.shared.get("window")) is None:
        return np.zeros(len(objects), np.intp)
    starts = np.flatnonzero(np.append(True, window[1:] != window[:-1]))  # runs are far fewer to sort than rows
    return np.repeat(np.unique(window[starts], return_inverse=True)[1], np.diff(starts, append=len(window)))


def _measure(term: Term, root: bool, evidence: Evidence, _: Rule) -> Measurement:
    """With weights, a window counts by the mean weight of its rows."""
    objects = evidence.objects
    window, weight = _windows(objects), objects.weight
    rows = np.bincount(window)
    mass = rows if weight is None else np.bincount(window, weight)
    share = mass / rows / (mass / rows).sum()

    def statistic(model: Errors) -> tuple[float, Array]:
        values = term(objects.shared, model)
        means = np.bincount(window, values if weight is None else values * weight) / mass
        scores = np.sqrt(means) if root else means
        slope = np.divide(0.5, scores, out=np.zeros(len(scores)), where=scores > 0) if root else 1.0
        value, gain = float(scores @ share), share / mass * mass.sum()
        return value, values * (gain * slope)[window] + (gain * (scores - value - slope * means))[window]

    return from_influence(objects, statistic)


def _metric(name: str, title: str, term: Term, scale: Collection[str] = (), *, root: bool = False) -> Check[Rule]:
    reads, rule = ["target", "prediction", "window", *scale], Rule if scale else RatioRule
    return Check(name, title, rule, partial(_measure, term, root), NUMERIC, reads=reads, percent=not scale)


CHECKS = [
    _metric("mase", "MASE", _scaled, ["scale"]),
    _metric("rmsse", "RMSSE", _scaled_square, ["squared_scale"], root=True),
    _metric("smape", "sMAPE", _symmetric),
]
