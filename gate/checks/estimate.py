"""From per-object numbers to a value with its uncertainty, by the delta method."""

from collections.abc import Callable, Sequence

import numpy as np

from gate.checks.base import Measurement, UndefinedError
from gate.core.objects import Array, Errors, Objects
from gate.stats.moments import Moments, moments_of

Formula = Callable[[Array], tuple[float, Sequence[float]]]
"""From the means of one model's terms to the value and its gradient."""


def plain_mean(means: Array) -> tuple[float, Sequence[float]]:
    return means[0], [1.0]


def ratio_of_means(if_undefined: str) -> Formula:
    """The first mean over the second. The text says why there is no value where the second is zero."""

    def formula(means: Array) -> tuple[float, Sequence[float]]:
        if means[1] == 0:
            raise UndefinedError(if_undefined)
        return means[0] / means[1], [1 / means[1], -means[0] / means[1] ** 2]

    return formula


def from_means(moments: Moments, models: int, formula: Formula = plain_mean) -> Measurement:
    """The terms are the candidate's, followed by as many of the baseline's."""
    size = len(moments.mean) // models
    values, gradient = [], np.zeros((models, len(moments.mean)))
    for model in range(models):
        own = slice(model * size, (model + 1) * size)
        value, gradient[model, own] = formula(moments.mean[own])
        values.append(float(value))
    return measurement(values, gradient @ moments.covariance @ gradient.T, moments.units)


def from_influence(objects: Objects, statistic: Callable[[Errors], tuple[float, Array]]) -> Measurement:
    """`statistic` gives a model's value and each object's influence: the value errs as their mean does."""
    values, influences = zip(*map(statistic, objects.models), strict=True)
    moments = moments_of(influences, objects)
    return measurement([float(value) for value in values], moments.covariance, moments.units)


def distance_variance(objects: Objects, units: float, spread: float) -> Array:
    """For distances between distributions, whose standard error is at most spread / sqrt(independent units)."""
    variance: Array = np.eye(len(objects.models)) * spread**2 / units
    return variance


def measurement(values: Sequence[float], covariance: Array, units: float) -> Measurement:
    return Measurement(values[0], values[1] if len(values) > 1 else None, covariance, units)
