"""Gini: how unevenly is the loss spread over the objects?"""

from dataclasses import replace

import numpy as np

from gate.checks.base import Check, Evidence, Measurement
from gate.checks.estimate import from_influence, standard_error, t_test
from gate.objects import Array
from gate.policy.rule import ShareRule


def gini(loss: Array, weight: Array | None = None) -> tuple[float, Array]:
    """G = E|X - X'| / (2 E X), and each object's influence on it: (E|x - X'| - G (x + E X)) / E X."""
    order = np.argsort(loss)
    ordered = loss[order]
    share = 1 / len(loss) if weight is None else weight[order] / weight.sum()
    below = np.linspace(share, 1, len(loss)) if weight is None else np.cumsum(share)
    partial = np.cumsum(ordered * share)
    mean = float(partial[-1])
    if mean == 0:
        return 0.0, np.zeros(len(loss))
    apart = ordered * (2 * below - 1) + (mean - 2 * partial)  # E|x - X'|
    index = max(float((apart * share).sum()) / (2 * mean), 0.0)
    influence = np.empty(len(loss))
    influence[order] = (apart - index * (ordered + mean)) / mean
    return index, influence


def _measure(evidence: Evidence, _: ShareRule) -> Measurement:
    found = from_influence(evidence.objects, lambda model: gini(model["loss"], evidence.objects.weight))
    if found.baseline is None or found.covariance is None:
        return found
    error = standard_error(found.covariance, [1, -1])
    test = t_test("paired test of no increase", found.value - found.baseline, error, found.units, sides=1)
    return replace(found, test=test)


CHECKS = [Check("gini", "Gini index", ShareRule, _measure, reads=["loss"])]
