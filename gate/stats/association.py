"""How much of the variance of some values another column explains."""

import numpy as np

from gate.core.objects import Array


def between_share(codes: Array, values: Array, weight: Array) -> float:
    """The share that lies between the groups (eta squared), less what chance puts there."""
    values = values - weight @ values / weight.sum()
    sums, chance = np.bincount(codes, weight * values), np.bincount(codes, (weight * values) ** 2)
    sizes = np.bincount(codes, weight)
    return float(((sums**2 - chance)[sizes > 0] / sizes[sizes > 0]).sum() / (weight @ values**2))


def partial_r2(values: Array, column: Array, given: Array, weight: Array) -> float:
    """The squared correlation of the values and the column, after a line in `given` is taken out of each."""
    covariance = np.cov([values, column, given], aweights=weight)
    left = covariance[:2, :2] - np.outer(covariance[2, :2], covariance[2, :2]) / (covariance[2, 2] or 1)
    is_copy = (left.diagonal() <= 1e-9 * covariance.diagonal()[:2]).any()
    return 0.0 if is_copy else float(left[0, 1] ** 2 / (left[0, 0] * left[1, 1]))
