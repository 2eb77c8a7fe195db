"""Finds the production model's predictions in a table that is being judged as if it had none.

Such a column is known by what it does: as it stands, with nothing fitted, it predicts the target about as well as the
candidate or better. A strong feature is on another scale, or is clearly beaten by the model that was built on it.
"""

import operator
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from gate.core.objects import Array
from gate.core.problems import GateError
from gate.data.matrices import list_width
from gate.data.table import Table
from gate.data.values import is_plain
from gate.inputs.roles import Roles
from gate.tasks.base import Task
from gate.tasks.classification.task import Classification
from gate.tasks.regression.task import Regression

_Tabular = Regression | Classification
_LEAST_GAIN = 0.01
_NEAR = 0.2
"""How far behind the candidate such a column may be: in loss, and in its gain over a constant."""


def refuse_unnamed_baseline(table: Table, task: Task, roles: Roles, features: Collection[str]) -> None:
    """`features` are the columns that are known to be none."""
    assert isinstance(task, _Tabular)
    model = next(iter(task.models))
    if isinstance(task, Classification) and task.saved[model].form == "digest":
        return  # which is made only where no other columns have its shape
    free = [name for name in table.schema if name not in {*features, *task.columns, *task.other_outputs}]
    rivals = {name: _reading(task, model, columns) for name, columns in _alike(table, task, roles, model, free)}
    if not rivals or (constant := _constant(table, task, model)) is None:
        return

    def add_up(batch: pl.DataFrame) -> Array:
        """For each rival, on the rows that it fills: its loss, the candidate's and the constant's."""
        with np.errstate(all="ignore"):  # the scan refuses faulty rows later
            shared, ours = task.shared(batch), _outputs(task, model, batch)
            others = np.array(
                [_loss(task, model, one, shared) for one in (ours, np.broadcast_to(constant, ours.shape))]
            )
            known = np.isfinite(others[0]) & (isinstance(task, Regression) | (shared["target"] >= 0))
            others, sums = np.where(known, others, 0), []
            for rival in rivals.values():
                loss = _loss(rival, model, _outputs(rival, model, batch), shared)
                rows = known & np.isfinite(loss)
                sums.append([loss.sum() if rows.all() else loss[rows].sum(), *others @ rows])
        return np.array(sums)

    columns = [*task.columns, *(column for rival in rivals.values() for column in rival.models[model])]
    for (name, rival), (theirs, ours, flat) in zip(
        rivals.items(), table.fold(columns, add_up, operator.add), strict=True
    ):
        # In a backtest a few large series own these sums, so two sound forecasts may lie far apart.
        near = roles.axes is not None or theirs <= (1 + _NEAR) * ours
        near = near and flat - theirs >= max((1 - _NEAR) * (flat - ours), _LEAST_GAIN * flat)
        if not near or theirs <= 1e-9 * flat or _is_copy(table, task, rival, model):  # of the target or the candidate
            continue
        if not _is_measured(table, task, rival, model, beaten=theirs > ours):
            raise GateError(
                f"Is '{name}' the baseline? As it stands, it predicts '{task.target}' "
                f"{'better than' if theirs < ours else 'about as well as'} the candidate does. "
                "If so, name it with --baseline. If there is no baseline yet, say --allow-no-baseline."
            )


def _loss(task: _Tabular, model: str, outputs: Array, shared: Mapping[str, Array]) -> Array:
    """A mean is judged by its squared error: by the absolute one, any small number would predict skewed counts well."""
    return (
        (shared["target"] - outputs[:, 0]) ** 2
        if task.kind == "regression"
        else task.errors_of(model, outputs, shared)["loss"]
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
    """The mean target; or else the candidate's mean output, or its commonest label."""
    labels = isinstance(task, Classification) and task.saved[model].form == "labels"

    def add_up(batch: pl.DataFrame) -> Array:
        outputs = task.shared(batch)["target"][:, None] if task.kind == "regression" else _outputs(task, model, batch)
        if labels:
            return np.bincount(outputs[outputs >= 0], minlength=len(task.classes))
        return np.append(np.nansum(outputs, axis=0, dtype=float), np.isfinite(outputs[:, 0]).sum())

    sums = table.fold(task.columns, add_up, operator.add)
    return np.array([sums.argmax()]) if labels else sums[:-1] / sums[-1] if sums[-1] else None


def _is_copy(table: Table, task: _Tabular, rival: _Tabular, model: str) -> bool:
    """Whether a column holds the candidate's own outputs, perhaps rounded."""

    def matching(batch: pl.DataFrame) -> Array:
        ours, theirs = (_outputs(one, model, batch) for one in (task, rival))
        return np.array([not (np.abs(ours.round(n) - theirs) > 1e-6 * np.abs(ours)).any() for n in (*range(7), 15)])

    return bool(table.fold([*task.models[model], *rival.models[model]], matching, operator.and_).any())


def _is_measured(table: Table, task: _Tabular, rival: _Tabular, model: str, *, beaten: bool) -> bool:
    """Whether a column was recorded as the target was, like last week's sales: it takes the target's own values.

    A rounded prediction does so too. So a column that beats the candidate must also have the target's variance,
    where a prediction's is lower by that of its errors.
    """

    def add_up(batch: pl.DataFrame) -> Array:
        found = [task.shared(batch)["target"], *(_outputs(one, model, batch)[:, 0] for one in (rival, task))]
        target, theirs, ours = np.array(found)[:, np.isfinite(found).all(axis=0)]
        terms = np.array([target, theirs, target - theirs])
        more = np.isin(theirs, target).sum() - np.isin(ours, target).sum()
        return np.array([len(target), more, *terms.sum(axis=1), *np.square(terms).sum(axis=1)])

    if task.kind != "regression":
        return False
    sums = table.fold([*task.columns, *rival.models[model]], add_up, operator.add)
    means = sums / sums[0]
    of_target, of_column, of_error = means[5:] - means[2:5] ** 2
    return bool(means[1] > 0.25 and (beaten or abs(of_target - of_column) < of_error / 2))
