"""Sets one measurement against one rule: how far it is past each limit, and how sure that is."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from gate.checks.base import Measurement
from gate.engine.evidence import Case
from gate.policy.values import allowance
from gate.stats.reruns import reach_of_runs
from gate.stats.significance import Test, standard_error, t_reach, t_test

_ROUNDING = 1e-11


@dataclass(frozen=True)
class Limit:
    """One limit of a rule, as it applies to one measurement."""

    key: str
    """Such as `max_increase`."""
    side: int
    """1 for an upper limit, -1 for a lower one."""
    bound: float
    """The value at which the limit is reached."""
    slope: float
    """How the bound moves with the baseline's value."""
    past: bool
    floored: bool = False


@dataclass(frozen=True)
class Assessment:
    case: Case
    limits: tuple[Limit, ...] = ()
    test: Test | None = None
    adjusted: float | None = None
    retraining: float | None = None
    """The largest change that retraining alone may make, where the rule allows for that."""

    @property
    def is_noise(self) -> bool:
        """Whether all that is past a limit is a change that retraining alone may make."""
        found, past = self.case.measurement, [limit for limit in self.limits if limit.past]
        if found is None or self.retraining is None or not past:
            return False
        is_change = all(limit.slope for limit in past) or found.baseline is None
        return is_change and abs(found.value - (found.baseline or 0.0)) <= self.retraining

    @property
    def past(self) -> bool:
        """Whether the value is past a limit or, for a rule without limits, on the side that the test is about."""
        return any(limit.past for limit in self.limits) if self.limits else self.test is not None and self.test.adverse

    @property
    def p_value(self) -> float:
        assert self.test is not None
        return self.test.p_value if self.adjusted is None else self.adjusted

    @property
    def is_sure(self) -> bool:
        level = self.case.rule.min_p_value
        return self.past and (level is None or self.p_value < level)

    @property
    def breached(self) -> bool:
        """The one test: past the limit, beyond sampling noise, and beyond retraining noise."""
        return self.is_sure and not self.is_noise


def assess(case: Case, *, extrapolate: bool) -> Assessment:
    found, rule = case.measurement, case.rule
    if found is None:
        return Assessment(case)
    if not (math.isfinite(found.value) and math.isfinite(found.baseline or 0.0)):
        return Assessment(replace(case, measurement=None, obstacle="its value is not a finite number"))
    limits = tuple(_limits(case, found))
    test = _within(found, limits) if rule.tests_limits else found.test or _paired(case, found)
    if test is not None and math.isnan(test.p_value):
        test = None
    if test is not None and found.picked_from > 1:
        test = replace(test, p_value=min(test.p_value * found.picked_from, 1.0))
    if test is None and rule.min_p_value is not None:
        return Assessment(replace(case, measurement=None, obstacle="its test needs more independent rows or groups"))
    past = [limit for limit in limits if limit.past]
    matters = limits and (past or (case.scope == 0 and case.bound.check.terms))
    of_reruns = _of_reruns(case, (past or limits)[0].side, extrapolate=extrapolate) if matters else None
    reaches = [reach for reach in (found.retraining, of_reruns) if reach is not None]
    return Assessment(case, limits, test, retraining=max(reaches, default=None))


def _of_reruns(case: Case, side: int, *, extrapolate: bool) -> float | None:
    """How far towards the limit one more run of the baseline's pipeline may lie from the baseline."""
    if not (runs := case.reruns()):
        return None
    changes = [side * (run.value - (run.baseline or 0.0)) for run in runs]
    itself = [] if runs[0].baseline is None else [0.0]  # a value that is itself a comparison has none for the baseline
    return reach_of_runs([*itself, *changes], extrapolate=extrapolate)


def _limits(case: Case, found: Measurement) -> Iterator[Limit]:
    rule = case.rule
    for key, amount in rule.limits.items():
        side = 1 if key in ("max", "max_increase") else -1
        bound, slope, floored = amount, 0.0, False
        if key in ("max_increase", "max_decrease"):
            relative, absolute = allowance(amount)
            if found.baseline is None:  # the value is itself a change
                bound = side * (relative + absolute)
            else:
                room, slope = absolute + relative * abs(found.baseline), 1 + side * relative * np.sign(found.baseline)
                if found.relative_to is not None:
                    room, slope = absolute + relative * found.relative_to, 1.0
                if floored := rule.floor is not None and room < rule.floor:
                    room, slope = rule.floor or 0.0, 1.0
                bound = found.baseline + side * room
        yield Limit(key, side, bound, slope, side * (found.value - bound) > _ROUNDING * abs(bound), floored)


def _within(found: Measurement, limits: tuple[Limit, ...]) -> Test | None:
    """The test of "it is really within the limit", for the limit that is most surely passed."""
    if found.within_limit or found.covariance is None:
        return found.within_limit or found.test
    tests = []
    for limit in [limit for limit in limits if limit.past] or limits:
        excess = limit.side * (found.value - limit.bound) - (found.chance_lift if limit.key == "max" else 0.0)
        error = standard_error(found.covariance, [1, -limit.slope] if limit.slope else [1])
        method = f"one-sided {'paired ' if limit.slope else ''}t-test against the limit"
        tests.append(t_test(method, excess if limit.past else min(excess, 0.0), error, found.units, sides=1))
    return min(tests, key=lambda test: test.p_value)


def _paired(case: Case, found: Measurement) -> Test | None:
    if found.baseline is None or found.covariance is None:
        return None
    change = found.value - found.baseline
    test = t_test("paired t-test", change, standard_error(found.covariance, [1, -1]), found.units)
    return replace(test, adverse=change != 0 and (change < 0) == case.bound.check.higher_is_better)


def interval(found: Measurement, centre: float, contrast: list[float]) -> tuple[float, float] | None:
    if found.covariance is None:
        return None
    reach = t_reach(found.units) * standard_error(found.covariance, contrast)
    return (centre - reach, centre + reach) if math.isfinite(reach) else None
