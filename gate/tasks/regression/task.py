"""Regression: a model predicts the mean, the median, or one or several quantiles of a number."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from gate.core.objects import Array, Errors
from gate.core.problems import GateError
from gate.core.wording import listing
from gate.data.matrices import matrix
from gate.data.table import Table
from gate.data.values import numbers
from gate.inputs.roles import Model, Roles, columns_of
from gate.policy.load import Loaded
from gate.policy.values import number
from gate.stats.deviance import tweedie_deviance
from gate.tasks.base import MISSING_PREDICTION, MISSING_TARGET, Fault, Task, chosen_loss, list_faults, number_faults

_DAY = 86_400e6
"""In microseconds, which is how `numbers` gives a date."""
DEVIANCES = ("poisson", "tweedie")


@dataclass(frozen=True, kw_only=True)
class Regression(Task):
    target: str
    lists: Mapping[str, Sequence[int]]
    """For each column of lists, the place of each level in a list."""
    dated: bool = False
    power: float = 1.0
    """Of the deviance, where that is the loss."""

    def faults(self, frame: pl.DataFrame) -> Iterator[Fault]:
        for name in self.columns:
            advice = MISSING_TARGET if name == self.target else MISSING_PREDICTION
            if self.dated:
                yield Fault(f"'{name}' is empty", advice, frame[name].is_null().to_numpy())
            elif width := len(self.lists.get(name, ())):
                yield from list_faults(name, matrix(frame, [name], width).sum(axis=1), width)
            else:
                yield from number_faults(frame[name], advice)
        for name in (self.target, *(own[0] for own in self.models.values())) if self.loss in DEVIANCES else ():
            yield Fault(
                f"The {self.loss} loss is for counts and amounts, and '{name}' is negative",
                "Raise such values to zero, or use `loss: squared`.",
                matrix(frame, [name], 1 if name in self.lists else None)[:, 0] < 0,
            )
        if self.loss == "percentage":
            yield Fault(
                f"The percentage loss divides by the target, and '{self.target}' is zero",
                "Use `loss: absolute` with the `wape` check instead.",
                np.abs(numbers(frame[self.target])) < 1e-30,
            )

    def shown(self, frame: pl.DataFrame, errors: Mapping[str, Errors]) -> list[pl.Series]:
        """A list is shown as a column for each level."""
        shown = []
        for column in super().shown(frame, errors):
            if places := self.lists.get(column.name):
                values = matrix(frame, [column.name], len(places))[:, places].T
                names = [f"{column.name}:{level}" for level in self.levels] or [column.name]
                shown += [pl.Series(name, part) for name, part in zip(names, values, strict=True)]
            else:
                shown.append(column)
        return shown

    def shared(self, frame: pl.DataFrame) -> dict[str, Array]:
        target = numbers(frame[self.target])
        return {"target": target / _DAY if self.dated else target}

    def outputs(self, model: str, frame: pl.DataFrame) -> Array:
        columns = self.models[model]
        places = self.lists.get(columns[0])
        found = matrix(frame, columns, len(places))[:, places] if places else matrix(frame, columns)
        return found / _DAY if self.dated else found.astype(float, copy=False)

    def errors(self, model: str, frame: pl.DataFrame, shared: Mapping[str, Array]) -> Errors:
        return self.errors_of(model, self.outputs(model, frame), shared)

    def errors_of(self, model: str, outputs: Array, shared: Mapping[str, Array]) -> Errors:
        target = shared["target"]
        prediction = outputs[:, int(np.abs(np.array(self.levels or [0.5]) - 0.5).argmin())]
        error = target - prediction
        errors = {"prediction": prediction, "error": error / target if self.loss == "percentage" else error}
        if self.levels:
            errors |= _quantile_errors(target, outputs, np.array(self.levels))
        if self.loss == "pinball":
            return errors | {"loss": errors["pinball"], "residual": np.copysign(errors["pinball"], error)}
        if self.loss in DEVIANCES:
            loss = tweedie_deviance(target, prediction, self.power)
            return errors | {"loss": loss, "residual": np.copysign(loss, error)}
        residual = error * np.abs(error) if self.loss == "squared" else errors["error"]
        return errors | {"loss": np.abs(residual), "residual": residual}


def _quantile_errors(target: Array, quantiles: Array, levels: Array) -> Errors:
    """Coverage is of the one quantile, or of the interval from the lowest to the highest."""
    above = [target - quantile for quantile in quantiles.T]
    covered = (above[-1] <= 0) & ((above[0] >= 0) | (len(levels) == 1))
    pinball = sum(np.maximum(gap * level, gap * (level - 1)) for gap, level in zip(above, levels, strict=True))
    return {"quantiles": quantiles, "pinball": np.divide(pinball, len(levels)), "coverage": covered}


def regression(table: Table, roles: Roles, widths: Mapping[str, int], loaded: Loaded) -> Regression:
    """`widths` has the models whose column holds lists."""
    assert roles.target is not None
    stated = list(dict.fromkeys(loaded.policy.predicts.quantile)) if loaded.policy.predicts else []
    levels, first = sorted(stated), next(iter(roles.models.values()))
    if not levels and isinstance(first, dict):
        levels = sorted(_by_level(first, stated))
    lists = {}
    for name, width in widths.items():
        if width != (len(stated) or 1):
            raise GateError(
                f"'{roles.models[name]}' has {width:,} columns. Give one prediction for each row, or the quantiles' "
                "levels in their order, as in `predicts: {quantile: [0.1, 0.5, 0.9]}`."
            )
        lists[str(roles.models[name])] = [stated.index(level) for level in sorted(stated)] or [0]
    models = {name: _columns(model, levels, stated, widths.get(name, 1)) for name, model in roles.models.items()}
    dated = _is_dated(table, [roles.target, *(column for columns in models.values() for column in columns)])
    losses = ["absolute", "squared", *["percentage", *DEVIANCES] * (not dated), *["pinball"] * len(levels)]
    return Regression(
        name="regression",
        kind="quantile" if levels else "regression",
        loss=chosen_loss(loaded, losses if levels in ([], [0.5]) else ["pinball"]),
        target=roles.target,
        models=models,
        levels=levels,
        lists=lists,
        dated=dated,
        power=loaded.policy.tweedie_power if loaded.policy.loss == "tweedie" else 1.0,
        lacking=dict.fromkeys(
            ("mase", "rmsse"), "series. Say `task: forecast`, and name columns.series and columns.time"
        )
        | dict.fromkeys(("mape", "smape", "wape", "wql", "total_bias") * dated, "amounts, and these are dates"),
        notes=["The target is a date, so errors are in days."] * dated,
    )


def _is_dated(table: Table, columns: Sequence[str]) -> bool:
    dated = [name for name in columns if table.schema[name].is_temporal()]
    if dated and (others := [name for name in columns if name not in dated]):
        raise GateError(
            f"'{dated[0]}' holds dates, and '{others[0]}' does not. Write both as dates, such as 2027-03-31."
        )
    return bool(dated)


def _by_level(model: dict[str, str], stated: Sequence[float]) -> dict[float, str]:
    """A level is written as 0.9 or as 90. Columns that name no number, such as `q_mean`, are passed over."""
    written: dict[str, float] = {}
    for star, column in model.items():
        # The pattern may hold the start of the number, as `0.*` does.
        whole = re.findall(rf"(?:(?<!\d)0\.)?\d*{re.escape(star)}", column)[-1]
        with suppress(ValueError):
            written[column] = number(whole.replace("_", "."))
    highest = max(written.values(), default=0)
    scales = [1] if highest < 1 else [100] if highest >= 10 else []  # q_1 and q_9 may be tenths or hundredths
    for scale in [*scales, *((100, 10, 1000) if stated else ())]:
        levels = {round(value / scale, 10): column for column, value in written.items()}
        fits = levels and 0 < min(levels) <= max(levels) < 1 and len(levels) == len(written)
        if fits and all(round(level, 10) in levels for level in stated):
            return levels
    wanted = f"the quantiles {listing(stated)}" if stated else "quantiles"
    raise GateError(
        f"The columns {listing(columns_of([model]))} do not name {wanted}. In a regression's pattern the * stands for "
        "the level, as in q_0.9 or q_90; for q_9 or q_975, give the levels as `predicts: {quantile: [...]}`."
    )


def _columns(model: Model, levels: Sequence[float], stated: Sequence[float], width: int) -> list[str]:
    if isinstance(model, str):
        if len(levels) > width:
            raise GateError(
                f"'{model}' is one column, but there are {len(levels)} quantiles. Give a pattern, as in q_*."
            )
        return [model]
    columns = _by_level(model, stated)
    if absent := [level for level in levels if round(level, 10) not in columns] or not levels:
        raise GateError(f"None of the columns {listing(list(model.values()))} is for the quantile {absent}.")
    return [columns[round(level, 10)] for level in levels]
