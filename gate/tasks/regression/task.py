"""Regression: a model predicts the mean, the median, or one or several quantiles of a number."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from gate.core.objects import Array, Errors
from gate.core.problems import GateError
from gate.core.wording import listing
from gate.data.values import numbers
from gate.inputs.roles import Model, Roles, chosen_loss
from gate.policy.load import Loaded
from gate.policy.values import number
from gate.tasks.base import MISSING_PREDICTION, MISSING_TARGET, Fault, Task, number_faults


@dataclass(frozen=True, kw_only=True)
class Regression(Task):
    target: str

    def faults(self, frame: pl.DataFrame) -> Iterator[Fault]:
        for name in self.columns:
            yield from number_faults(frame[name], MISSING_TARGET if name == self.target else MISSING_PREDICTION)
        if self.loss == "percentage":
            yield Fault(
                f"The percentage loss divides by the target, and '{self.target}' is zero",
                "Use `loss: absolute` with the `wape` check instead.",
                np.abs(numbers(frame[self.target])) < 1e-30,
            )

    def shared(self, frame: pl.DataFrame) -> dict[str, Array]:
        return {"target": numbers(frame[self.target])}

    def errors(self, model: str, frame: pl.DataFrame, shared: Mapping[str, Array]) -> Errors:
        target, columns = shared["target"], [numbers(frame[name]) for name in self.models[model]]
        prediction = columns[int(np.abs(np.array(self.levels or [0.5]) - 0.5).argmin())]
        error = target - prediction
        errors = {"prediction": prediction, "error": error / target if self.loss == "percentage" else error}
        if self.levels:
            errors |= _quantile_errors(target, np.column_stack(columns), np.array(self.levels))
        if self.loss == "pinball":
            return errors | {"loss": errors["pinball"], "residual": np.copysign(errors["pinball"], error)}
        residual = error * np.abs(error) if self.loss == "squared" else errors["error"]
        return errors | {"loss": np.abs(residual), "residual": residual}


def _quantile_errors(target: Array, quantiles: Array, levels: Array) -> Errors:
    """Coverage is of the one quantile, or of the interval from the lowest to the highest."""
    above = target[:, None] - quantiles
    covered = (above[:, -1] <= 0) & ((above[:, 0] >= 0) | (len(levels) == 1))
    return {"quantiles": quantiles, "pinball": (above * (levels - (above < 0))).mean(axis=1), "coverage": covered}


def regression(roles: Roles, loaded: Loaded) -> Task:
    stated = loaded.policy.predicts
    levels = sorted(set(stated.quantile)) if stated else []
    if not levels and isinstance(first := next(iter(roles.models.values())), dict):
        levels = sorted(_by_level(first))
    central = levels in ([], [0.5])
    return Regression(
        name="regression",
        kind="quantile" if levels else "regression",
        loss=chosen_loss(
            loaded, ["absolute", "squared", "percentage", "pinball"][: 3 + len(levels)] if central else ["pinball"]
        ),
        target=roles.target,
        models={name: _columns(model, levels) for name, model in roles.models.items()},
        levels=levels,
    )


def _by_level(model: dict[str, str]) -> dict[float, str]:
    """Reads what the * stands for as 0.9 or, where any is 1 or more or starts with 0, as 90 percent."""
    try:
        stars = {number(star.replace("_", ".")): column for star, column in model.items()}
    except ValueError:
        stars = {0.0: ""}
    scale = 100 if max(stars) >= 1 else 1
    if not 0 < min(stars) <= max(stars) < scale or len(stars) < len(model):
        raise GateError(
            f"The columns {listing(list(model.values()))} do not name quantiles. "
            "In a regression's pattern the * stands for the level, as in q_0.9 or q_90."
        )
    return {round(star / scale, 10): column for star, column in stars.items()}


def _columns(model: Model, levels: Sequence[float]) -> list[str]:
    if isinstance(model, str):
        if len(levels) > 1:
            raise GateError(
                f"'{model}' is one column, but there are {len(levels)} quantiles. Give a pattern, as in q_*."
            )
        return [model]
    columns = _by_level(model)
    if absent := [level for level in levels if round(level, 10) not in columns] or not levels:
        raise GateError(f"None of the columns {listing(list(model.values()))} is for the quantile {absent}.")
    return [columns[round(level, 10)] for level in levels]
