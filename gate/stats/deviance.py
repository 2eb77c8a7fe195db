"""Losses for counts and for amounts with many zeros. The true mean has the lowest of each."""

import numpy as np

from gate.core.objects import Array

LEAST_MEAN = 1e-6
"""A mean of zero would give any other target an infinite loss."""


def tweedie_deviance(target: Array, mean: Array, power: float) -> Array:
    """2 (y^(2-p) / ((1-p)(2-p)) - y m^(1-p) / (1-p) + m^(2-p) / (2-p)), for 1 < p < 2.

    At p = 1 it is Poisson's, 2 (y log(y / m) - y + m).
    """
    mean = np.maximum(mean, LEAST_MEAN)
    if power == 1:
        half = target * np.log(np.where(target > 0, target / mean, 1)) - target + mean
    else:
        one, two = 1 - power, 2 - power
        half = target**two / (one * two) - target * mean**one / one + mean**two / two
    deviance: Array = 2 * np.maximum(half, 0)
    return deviance
