"""Gini: how unevenly is the loss spread over the objects?"""

from dataclasses import replace

from gate.checks.base import Check, Measurement
from gate.checks.together import OfSegment, Together, from_influences
from gate.core.objects import Objects
from gate.policy.rule import ShareRule
from gate.stats.gini import gini
from gate.stats.significance import standard_error, t_test
from gate.stats.stretches import Stretches


def _measure(objects: Objects, segments: Stretches, rule: ShareRule) -> OfSegment:
    found = from_influences(objects, segments, [gini(m["loss"], objects.weight, segments) for m in objects.models])
    return lambda place: found[place] if rule.tests_limits else _tested(found[place])


def _tested(found: Measurement) -> Measurement:
    if found.baseline is None or found.covariance is None:
        return found
    error = standard_error(found.covariance, [1, -1])
    test = t_test("paired test of no increase", found.value - found.baseline, error, found.units, sides=1)
    return replace(found, test=test)


CHECKS = [Check("gini", "Gini index", ShareRule, Together(_measure), reads=["loss"])]
