"""Every check, in the order in which outputs show them. Checks that share a name serve different kinds of model."""

from typing import Any

from gate.checks import (
    bias,
    calibration,
    classes,
    cost,
    curve_metrics,
    error_model,
    forecast_metrics,
    gini,
    heteroscedasticity,
    label_metrics,
    leak,
    loss,
    normality,
    parity,
    quantile_coverage,
    regression_metrics,
    response,
    shift,
    skill,
    slices,
    tails,
    task_metrics,
    total_bias,
    unimodality,
    worse_share,
)
from gate.checks.base import Check
from gate.policy.rule import Rule

CHECKS: list[Check[Any]] = [
    *loss.CHECKS,
    *regression_metrics.CHECKS,
    *forecast_metrics.CHECKS,
    *label_metrics.CHECKS,
    *curve_metrics.CHECKS,
    *task_metrics.CHECKS,
    *cost.CHECKS,
    *parity.checks(lambda name, kind: find(name, kind)),
    *slices.CHECKS,
    *classes.CHECKS,
    *bias.CHECKS,
    *total_bias.CHECKS,
    *quantile_coverage.CHECKS,
    *calibration.CHECKS,
    *tails.CHECKS,
    *worse_share.CHECKS,
    *gini.CHECKS,
    *skill.CHECKS,
    *normality.CHECKS,
    *heteroscedasticity.CHECKS,
    *unimodality.CHECKS,
    *leak.CHECKS,
    *error_model.CHECKS,
    *shift.CHECKS,
    *response.CHECKS,
]
RULES: dict[str, type[Rule]] = {check.name: check.rule for check in CHECKS}
"""The options of each name. Where checks share a name, the last one's options must suit them all."""


def find(name: str, kind: str) -> Check[Any] | None:
    return next((check for check in CHECKS if check.name == name and check.serves(kind)), None)


def register(check: Check[Any]) -> None:
    """Adds a user's own check. A notebook may run its cell twice, so it replaces an earlier one of its name."""
    CHECKS[:] = [*(other for other in CHECKS if other.name != check.name), check]
    RULES[check.name] = check.rule
