"""Finds the production model's predictions in a table that is being judged as if it had none.

Such a column is known by what it does: as it stands, with nothing fitted, it predicts the target about as well as the
candidate or better. A strong feature is on another scale, or is clearly beaten by the model that was built on it.
"""

import operator
from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from gate.core.objects import Array
from gate.core.problems import GateError
from gate.core.wording import figure
from gate.data.matrices import list_width
from gate.data.table import Table
from gate.data.values import is_plain
from gate.inputs.roles import Roles
from gate.tasks.base import Task
from gate.tasks.classification.task import Classification
from gate.tasks.regression.task import Regression

_Tabular = Regression | Classification
_NEAR = 0.1
"""How far behind the candidate such a column may be: in loss, and in its gain over a constant."""


def refuse_unnamed_baseline(table: Table, task: Task, roles: Roles, features: Collection[str]) -> None:
    """`features` are the columns that are known to be none."""
    assert isinstance(task, _Tabular)
    model = next(iter(task.models))
    free = [name for name in table.schema if name not in {*features, *task.columns, *task.other_outputs}]
    rivals = {name: _reading(task, model, columns) for name, columns in _alike(table, task, roles, model, free)}
    if not rivals or (constant := _constant(table, task, model)) is None:
        return

    @np.errstate(all="ignore")
    def add_up(batch: pl.DataFrame) -> Array:
        """For each rival, on the rows that it fills: their number, three losses, and how it resembles the others."""
        shared, ours = task.shared(batch), _outputs(task, model, batch)
        flat = np.broadcast_to(constant, ours.shape)
        losses = [task.errors_of(model, outputs, shared)["loss"] for outputs in (ours, flat)]
        known = np.isfinite(losses[0]) & (
            np.isfinite(shared["target"]) if task.name == "regression" else shared["target"] >= 0
        )
        sums = []
        for rival in rivals.values():
            theirs = _outputs(rival, model, batch)
            loss = rival.errors_of(model, theirs, shared)["loss"]
            rows = known & np.isfinite(loss)
            apart = np.abs(theirs - ours).max(axis=1) > _rounding(task, theirs)
            sums.append([rows.sum(), *(part.sum(where=rows) for part in (loss, *losses, apart))])
        return np.array(sums, float)

    columns = [*task.columns, *(column for rival in rivals.values() for column in rival.models[model])]
    sums = table.fold(columns, add_up, operator.add)
    for (name, rival), (rows, theirs, ours, flat, apart) in zip(rivals.items(), sums, strict=True):
        near = theirs <= (1 + _NEAR) * ours and flat - theirs >= max((1 - _NEAR) * (flat - ours), _NEAR**2 * flat)
        if (
            near
            and apart
            and theirs > 1e-6 * flat
            and not (theirs > ours and _holds_targets(table, task, rival, model))
        ):
            raise GateError(
                f"Is '{name}' the baseline? As it stands, it predicts '{task.target}' with a loss of "
                f"{figure(theirs / rows)}, and the candidate's is {figure(ours / rows)}. "
                "If so, name it with --baseline. If there is no baseline yet, say --allow-no-baseline."
            )


def _outputs(task: _Tabular, model: str, batch: pl.DataFrame) -> Array:
    return task.read(model, batch) if isinstance(task, Classification) else task.outputs(model, batch)


def _alike(table: Table, task: Task, roles: Roles, model: str, free: list[str]) -> Iterator[tuple[str, list[str]]]:
    """The columns, or the patterns of columns, that have the shape of the candidate's."""
    own, schema = task.models[model], table.schema
    if isinstance(pattern := roles.models[model], dict):
        stars = [next(star for star, other in pattern.items() if other == column) for column in own]
        for name in free:
            start, found, end = name.rpartition(stars[0])
            if found and set(columns := [start + star + end for star in stars]) <= set(free):
                yield f"{start}*{end}", columns
    elif width := list_width(table, own[0]):
        yield from ((name, [name]) for name in free if list_width(table, name) == width)
    else:
        kind = schema[own[0]].is_numeric(), schema[own[0]].is_temporal()
        plain = (name for name in free if is_plain(schema[name]))
        yield from ((n, [n]) for n in plain if (schema[n].is_numeric(), schema[n].is_temporal()) == kind)


def _reading(task: _Tabular, model: str, columns: list[str]) -> _Tabular:
    """The task with these columns in the model's place."""
    if isinstance(task, Classification):
        return replace(task, models={model: columns}, saved={model: replace(task.saved[model], columns=columns)})
    return replace(task, models={model: columns}, lists={columns[0]: task.lists.get(task.models[model][0], ())})


def _constant(table: Table, task: _Tabular, model: str) -> Array | None:
    """The candidate's mean output, or its commonest label."""
    labels = isinstance(task, Classification) and task.saved[model].form == "labels"

    @np.errstate(all="ignore")
    def add_up(batch: pl.DataFrame) -> Array:
        outputs = _outputs(task, model, batch)
        if labels:
            return np.bincount(outputs[outputs >= 0], minlength=len(task.classes))
        return np.append(np.nansum(outputs, axis=0, dtype=float), len(outputs))

    sums = table.fold(task.models[model], add_up, operator.add)
    return np.array([sums.argmax()]) if labels else sums[:-1] / sums[-1] if sums[-1] else None


def _rounding(task: Task, outputs: Array) -> float:
    """How far a rounded copy of the candidate's own outputs can be from them."""
    if task.kind == "labels":
        return 0.0
    whole = (digits for digits in range(7) if np.array_equal(outputs.round(digits), outputs, equal_nan=True))
    return 0.501 * 10.0 ** -next(whole, 6)


def _holds_targets(table: Table, task: _Tabular, rival: _Tabular, model: str) -> bool:
    """Whether a column holds values that the target takes, and the candidate does not: yesterday's price, say."""

    def count(batch: pl.DataFrame) -> Array:
        target = task.shared(batch)["target"]
        return np.array([*(np.isin(_outputs(one, model, batch), target).sum() for one in (rival, task)), len(batch)])

    if task.kind != "regression":
        return False
    theirs, ours, rows = table.fold([*task.columns, *rival.models[model]], count, operator.add)
    return bool(theirs - ours > rows / 4)
