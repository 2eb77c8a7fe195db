"""Gini: how unevenly is the loss spread over the objects?"""

from dataclasses import replace

from gate.checks.base import Check, Evidence, Measurement
from gate.checks.estimate import from_influence
from gate.policy.rule import ShareRule
from gate.stats.gini import gini
from gate.stats.significance import standard_error, t_test


def _measure(evidence: Evidence, _: ShareRule) -> Measurement:
    found = from_influence(evidence.objects, lambda model: gini(model["loss"], evidence.objects.weight))
    if found.baseline is None or found.covariance is None:
        return found
    error = standard_error(found.covariance, [1, -1])
    test = t_test("paired test of no increase", found.value - found.baseline, error, found.units, sides=1)
    return replace(found, test=test)


CHECKS = [Check("gini", "Gini index", ShareRule, _measure, reads=["loss"])]
