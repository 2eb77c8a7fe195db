"""Unimodality: do the residuals have one peak? Hartigan and Hartigan's (1985) dip test."""

from gate.checks.base import NUMERIC, Check, Evidence, Measurement, UndefinedError
from gate.checks.estimate import distance_variance
from gate.policy.rule import ShareRule
from gate.stats.dip import dip, dip_test
from gate.stats.moments import moments_of

_FEWEST = 8


def _measure(evidence: Evidence, _: ShareRule) -> Measurement:
    objects = evidence.objects
    errors = objects.independent().candidate["error"]
    if len(errors) < _FEWEST:
        raise UndefinedError(f"it needs at least {_FEWEST} independent rows")
    values = [dip(model["error"], objects.weight) for model in objects.models]
    tested = values[0] if objects.group is None and objects.weight is None else dip(errors)
    units = moments_of([], objects).units
    variance = distance_variance(objects, units, 0.33)
    return Measurement(values[0], next(iter(values[1:]), None), variance, units, dip_test(tested, len(errors)))


CHECKS = [Check("unimodality", "Dip", ShareRule, _measure, NUMERIC, reads=["error"], baseline="optional")]
