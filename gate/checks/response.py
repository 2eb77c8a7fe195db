"""Response: as one feature is swept, does each prediction move, and the declared way?"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import Field, field_validator

from gate.checks.base import Check, Evidence, Measurement, UndefinedError
from gate.checks.estimate import from_means
from gate.core.objects import Array
from gate.core.problems import GateError
from gate.policy.rule import ShareRule
from gate.policy.values import Change, Label, Share, Size, allowance, number
from gate.stats.moments import moments_of

if TYPE_CHECKING:
    import polars as pl

    from gate.data.sample import Sample


class ResponseRule(ShareRule):
    feature: Label
    """The numeric column to sweep."""
    direction: Literal["increasing", "decreasing"]
    """How the prediction should move as the feature rises."""
    change: Change = "10%"
    """How far the feature is swept each way: 10% is of its value, 0.1 is absolute."""
    steps: int = Field(default=5, ge=1, le=100)
    """The steps on each side."""
    min_change: Size = 1e-9
    """A prediction is flat if the full change, either way, moves it by no more than this share of itself."""
    tolerance: Share = 0.1
    """A move the wrong way counts from this share of the range that the object's prediction covers."""
    rows: int = Field(default=2000, ge=1, le=100_000)
    """How many random rows are swept."""

    @field_validator("change")
    @classmethod
    def _positive(cls, change: float | str) -> float | str:
        if number(change) <= 0:
            raise ValueError("the change must be above zero; the sweep goes both ways")
        return change

    @property
    def columns(self) -> list[str]:
        return [self.feature]


@dataclass(frozen=True)
class Sweep:
    rule: ResponseRule
    curves: list[Array]
    """For each model, objects x steps."""


def _swept(sample: "Sample", name: str, rule: ResponseRule) -> Array:
    """The feature's values, objects x steps. Whole numbers stay whole, as a model's signature may demand."""
    from gate.data.unwrap import as_written
    from gate.data.values import numbers

    column = as_written(sample.frame, hide=False)[name]
    if not column.dtype.is_numeric():
        raise UndefinedError(f"'{name}' holds {column.dtype}, and only numbers can be swept")
    values, (relative, absolute) = numbers(column)[:, None], allowance(rule.change)
    swept: Array = values + (relative * np.abs(values) + absolute) * np.linspace(-1, 1, 2 * rule.steps + 1)
    if column.dtype.is_unsigned_integer():
        swept = np.maximum(swept, 0)
    return np.round(swept) if column.dtype.is_integer() else swept


def _curves(model: Any, rows: "pl.DataFrame", name: str, swept: Array, evidence: Evidence) -> Array:
    from gate.data.unwrap import as_written
    from gate.inputs.models import predict, scorer_of

    layout, task, derive, curves = evidence.layout, evidence.layout.task, evidence.inputs["derive"], []
    picks = scorer_of(model).features  # a model that names its inputs may use the group
    rows = as_written(rows, hide=False)
    frame = rows[[*layout.features, *filter(None, {layout.group, layout.weight} if picks else ())]].to_pandas()
    positive = None if task.positive is None else task.classes[task.positive]
    for values in swept.T:
        changed = frame.copy()
        changed[name] = values.astype(frame[name].dtype)
        curves.append(predict(model, _derived(changed, derive) if derive else changed, positive))
    if not np.isfinite(curves).all():
        raise UndefinedError("the model gives NaN or infinity for some of the swept rows")
    return np.column_stack(curves)


def _derived(frame: Any, derive: Any) -> Any:
    try:
        derived = derive(frame)
    except Exception as error:  # its text may quote rows
        raise GateError(
            f"`derive` failed on the swept rows ({type(error).__name__}). It gets the features alone."
        ) from error
    return frame if derived is None else derived  # one that works in place returns nothing


def _faults(curves: Array, rule: ResponseRule) -> tuple[Array, Array]:
    """Which objects are flat, and which move the wrong way. None is both."""
    rising = curves if rule.direction == "increasing" else -curves
    now = rising[:, rule.steps]
    least = rule.min_change * np.abs(now)
    retreat = (np.maximum.accumulate(rising, axis=1) - rising).max(axis=1)
    wrong = retreat > np.maximum(rule.tolerance * np.ptp(rising, axis=1), least)
    return ~wrong & (np.minimum(now - rising[:, 0], rising[:, -1] - now) <= least), wrong


def _measure(evidence: Evidence, rule: ResponseRule) -> Measurement:
    given, name = evidence.inputs, evidence.layout.named[rule.feature]
    if given["model"] is None:
        raise UndefinedError("it needs the model itself. Give it with --model, or model= in Python")
    if rule.limits_change and given["baseline_model"] is None:
        raise UndefinedError("a limit on the change needs the baseline model itself. Give it with --baseline-model")
    if name not in evidence.layout.features:
        raise UndefinedError(f"'{name}' is not among the features")
    sample = evidence.sample.uniform(rule.rows)
    swept = _swept(sample, name, rule)
    moved = np.flatnonzero((np.diff(swept[:, :: rule.steps]) > 0).all(axis=1))
    if not len(moved):
        raise UndefinedError(f"a change of {rule.change} moves no value of '{name}'. Give a larger or an absolute one")
    models = [model for model in (given["model"], given["baseline_model"]) if model is not None]
    curves = [_curves(model, sample.frame[moved], name, swept[moved], evidence) for model in models]
    objects = sample.objects.take(moved)
    found = [_faults(one, rule) for one in curves]
    flat, wrong = (objects.mean(part) for part in found[0])
    return replace(
        from_means(moments_of([flat | wrong for flat, wrong in found], objects), len(models)),
        remark=f"as {name} moves by {rule.change}, {flat:.1%} are flat and {wrong:.1%} move the wrong way",
        details={"flat": flat, "wrong_way": wrong, "swept_rows": len(moved), "unmoved_rows": len(swept) - len(moved)},
        attachment=Sweep(rule, curves),
    )


CHECKS = [
    Check(
        "response",
        "Share that does not respond",
        ResponseRule,
        _measure,
        features=True,
        inputs=["model", "baseline_model", "derive"],
        advice="For flat rows, bin the feature more finely. For the wrong way, add a monotone constraint.",
        percent=True,
        baseline="optional",
        textbook=False,
    )
]
