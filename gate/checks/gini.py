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
    ordered = np.sort(loss)
    share = 1 / len(loss) if weight is None else weight[order] / weight.sum()
    # The share of objects below each one, less the share above it.
    lead = np.linspace(share - 1, 1 - share, len(loss)) if weight is None else 2 * np.cumsum(share) - share - 1
    mass = ordered * share
    mean = float(mass.sum())
    if mean == 0:
        return 0.0, np.zeros(len(loss))
    index = max(float(mass @ lead) / mean, 0.0)
    # In place, since millions of objects spend more time on new arrays than on arithmetic.
    lead += share - index
    lead *= ordered
    np.cumsum(mass, out=mass)
    mass *= 2
    lead -= mass
    lead /= mean
    lead += 1 - index
    ordered[order] = lead
    return index, ordered


def _measure(evidence: Evidence, _: ShareRule) -> Measurement:
    found = from_influence(evidence.objects, lambda model: gini(model["loss"], evidence.objects.weight))
    if found.baseline is None or found.covariance is None:
        return found
    error = standard_error(found.covariance, [1, -1])
    test = t_test("paired test of no increase", found.value - found.baseline, error, found.units, sides=1)
    return replace(found, test=test)


CHECKS = [Check("gini", "Gini index", ShareRule, _measure, reads=["loss"])]
