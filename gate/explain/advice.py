"""Next steps besides the causes and opportunities. Each follows from a measurement, and none quotes a row."""

from collections.abc import Iterator

import numpy as np

from gate.checks.base import NUMERIC
from gate.core.objects import Array, Objects
from gate.core.result import Result
from gate.core.wording import listing
from gate.explain.view import View
from gate.stats.dip import dip, dip_test

_FEWEST_ROWS = 200
_SHAPE_ROWS = 5_000
_LONG_TAIL = 6.0  # the 99th percentile of |residual| over its median; 3.8 for normal residuals
_LEAST_DIP = 0.01
_LEVEL = 0.001


def next_steps(result: Result, view: View) -> list[str]:
    """Follows those that the result has. Where a cause is known, the rest would only describe its symptoms."""
    steps = list(result.next_steps)
    if not result.causes:
        steps += [check.advice for check in result.by_urgency if check.advice]
        if view.layout.task.kind in NUMERIC:
            steps += _shape(view.objects.take(slice(view.random)).independent())
    unsure = list(dict.fromkeys(check.check for check in result.checks if check.status == "inconclusive"))
    if unsure and result.passed:
        more = "periods" if view.layout.task.periods else "rows"
        steps.append(f"The evidence on {listing(unsure)} is too weak to decide. Evaluate on more {more}.")
    return list(dict.fromkeys(steps))


def _shape(objects: Objects) -> Iterator[str]:
    error = objects.candidate["error"]
    if len(error) < _FEWEST_ROWS:
        return
    few = _dithered(error[:_SHAPE_ROWS])
    if (depth := dip(few)) > _LEAST_DIP and dip_test(depth, len(few)).p_value < _LEVEL:
        yield (
            f"The residuals have more than one mode (dip {depth:.3f}). "
            "Look for a missing feature that separates them, or try a richer model."
        )
        return
    typical, extreme = np.quantile(np.abs(error - np.median(error)), [0.5, 0.99])
    if extreme > _LONG_TAIL * typical > 0:
        yield (
            f"The residuals have a long tail: 1 in 100 is over {extreme / typical:.0f} times the typical one, where "
            "normal residuals reach 4. Try transforming the target (log or Box-Cox), or a robust loss."
        )


def _dithered(values: Array) -> Array:
    """Spread over the step between neighbours, or whole-number residuals would have a mode at every value."""
    steps = np.diff(np.sort(values))
    steps = steps[steps > np.ptp(values) * 1e-9]
    step = np.median(steps) if len(steps) else 0.0
    dithered: Array = values + step * np.random.default_rng(0).random(len(values))
    return dithered
