"""What drives the errors: the error models of the worst and the most regressed rows, and that of `shift`."""

from collections.abc import Mapping
from typing import Any

from gate.checks.adversarial.booster import import_lightgbm_alone
from gate.checks.adversarial.classifier import Pattern, fit
from gate.checks.adversarial.errors import WHICH, error_contest
from gate.checks.base import UndefinedError
from gate.checks.error_model import TOP
from gate.core.process import OWNED
from gate.core.result import Result
from gate.engine.measuring import Measured
from gate.explain.aggregates import Driver, Drivers

_FIELDS = {"worst": "error_model", "regressed": "regression_model"}
_MOST_FEATURES = 6


def attachments(measured: Measured, check: str) -> list[tuple[Any, Any]]:
    """Each rule of this check on the whole table, with what it attached."""
    cases = [case for case in measured.cases if case.scope == 0 and case.bound.check.name == check]
    return [(case.bound.rule, case.measurement.attachment) for case in cases if case.measurement]


def ruled(measured: Measured) -> dict[str, Pattern]:
    """By `worst`, `regressed` and `shift`, from the first rule of each."""
    found = [(rule.of, pattern) for rule, pattern in attachments(measured, "error_model")]
    return dict(reversed(found + [("shift", shift.pattern) for _, shift in attachments(measured, "shift")]))


def fitted(measured: Measured) -> tuple[dict[str, Pattern], dict[str, str]]:
    """Also fits the error models that no rule did, and says why where one cannot be fitted."""
    assert measured.sample is not None
    if OWNED.is_set():  # the checks are done, so no model runs and no other thread imports
        import_lightgbm_alone()
    patterns, obstacles, layout = ruled(measured), {}, measured.scan.layout
    for which in WHICH[: layout.models]:
        try:
            if which not in patterns:
                patterns[which] = fit(error_contest(measured.sample, layout.features, which, TOP))
        except UndefinedError as error:
            obstacles[str(which)] = str(error)
    return patterns, obstacles


def recorded(result: Result, patterns: Mapping[str, Pattern]) -> Result:
    models = {field: patterns[key].record() for key, field in _FIELDS.items() if key in patterns}
    return result.model_copy(update=models)


def summarised(patterns: Mapping[str, Pattern], obstacles: Mapping[str, str]) -> dict[str, Drivers]:
    found = {key: Drivers(obstacle) for key, obstacle in obstacles.items()}
    for key, pattern in patterns.items():
        leading = [d for d in pattern.confirmed[:_MOST_FEATURES] if d.importance * 20 >= pattern.drivers[0].importance]
        found[key] = Drivers(
            strength="clear" if pattern.is_clear else "faint" if pattern.confirmed else "none",
            auc=float(pattern.auc.value),
            held_out=pattern.held_out,
            features=[Driver(d.name, d.importance, d.direction, d.shares) for d in leading],
        )
    return found
