"""Several outputs or labels: every row and output is an object of one regression, or of one binary task."""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial

import numpy as np
import polars as pl

from gate.core import limits
from gate.core.objects import Array, Errors
from gate.core.problems import GateError
from gate.core.request import Request
from gate.core.result import Words
from gate.core.wording import listing
from gate.data.matrices import list_width
from gate.data.names import Finder, folded
from gate.data.table import LocalTable, Table
from gate.data.values import numbers
from gate.inputs.assemble import Inputs
from gate.inputs.given import free_name
from gate.inputs.roles import Model, Roles
from gate.inputs.sources import TARGET
from gate.policy.load import Loaded
from gate.tasks.base import Prepared, Task
from gate.tasks.classification.classes import stated_classes
from gate.tasks.multioutput.long_table import LongTable, Unpivot, Wide
from gate.tasks.regression.task import Regression
from gate.tasks.scored import computed, refuse_passed_over

_TRIMMED = 0.998
_UNIT = computed("loss unit")


@dataclass(frozen=True, kw_only=True)
class ScaledRegression(Regression):
    """An output's loss is divided by the baseline's mean loss on it, so that no unit outweighs another."""

    @property
    def columns(self) -> list[str]:
        return [*super().columns, _UNIT]

    def shared(self, frame: pl.DataFrame) -> dict[str, Array]:
        return super().shared(frame) | {"loss_unit": numbers(frame[_UNIT])}

    def errors_of(self, model: str, outputs: Array, shared: Mapping[str, Array]) -> Errors:
        errors = super().errors_of(model, outputs, shared)
        return errors | {name: errors[name] / shared["loss_unit"] for name in ("loss", "residual")}


def multioutput(
    request: Request, inputs: Inputs, loaded: Loaded, task_of: Callable[[Table, Roles, Loaded], tuple[Table, Task]]
) -> Prepared:
    """`task_of` builds the task of a table with one output."""
    policy, roles = loaded.policy, inputs.roles
    if policy.task not in (None, "regression", "multilabel"):
        raise GateError(
            f"The target has several values for each row, but a {policy.task} model has one true class. "
            "Name its column with --target, or say --task multilabel."
        )
    given = {TARGET: dict(roles.targets) or str(roles.target), **roles.models}
    outputs = _outputs(inputs.table, given[TARGET], loaded)
    titles = {name: _title(model) for name, model in given.items()}
    stacked = {titles[name]: _wide(inputs.table, model, outputs) for name, model in given.items()}
    refuse_passed_over(_lookalikes(inputs.table, outputs, stacked.values()), roles.models, request, loaded)
    taken = [*inputs.table.schema, *stacked]
    local = isinstance(inputs.table, LocalTable)
    row = free_name("row", taken) if local and len(roles.key) != 1 else None
    if not local and len(roles.key) != 1:
        raise GateError("On Spark, several outputs need one column that is each row's id. Name it with --id.")
    output = free_name("output", taken)
    table: Table = LongTable(inputs.table, Unpivot(len(outputs), stacked, {output: outputs}, row))
    roles = Roles(target=titles[TARGET], models={name: titles[name] for name in roles.models}, key=roles.key)
    labels = policy.task != "regression" and _only_zeros_and_ones(table, titles[TARGET])
    if policy.task == "multilabel" and not labels:
        raise GateError(
            f"'{titles[TARGET]}' holds other values than 0 and 1. Give each label as 0 or 1, or true or false."
        )
    table, task = task_of(table, roles, loaded.updated(task="binary" if labels else "regression", classes=None))
    task = replace(task, output_column=output, words=Words(object="prediction", objects="predictions"))
    if isinstance(task, Regression):
        constants: dict[str, Sequence[str] | Sequence[float]] = {
            output: outputs,
            _UNIT: _units(table, task, roles.reference, len(outputs)),
        }
        table = LongTable(inputs.table, Unpivot(len(outputs), stacked, constants, row))
        task = ScaledRegression(**{part.name: getattr(task, part.name) for part in fields(task)})
        note = "Each rule judges each output in its own units. Built-in losses are multiples of the baseline's mean."
        task = replace(task, notes=[*task.notes, note])
    else:
        task = replace(task, name="multilabel")
    # The outputs of one row err together.
    group = policy.columns.group or [row or roles.key[0]]
    finder = Finder(table.name, [name for name in table.schema if name != _UNIT], policy.columns.exclude)
    features = policy.columns.features and [*policy.columns.features, output]
    return Prepared(
        table,
        task,
        loaded.with_columns(group=group, features=features),
        finder,
        key=(*(roles.key or [str(row)]), output),
    )


def _outputs(table: Table, target: Model, loaded: Loaded) -> list[str]:
    """What the * matches; or for lists the policy's `classes`, else their places."""
    if isinstance(target, dict):
        names = list(target)
    elif width := list_width(table, target):
        names = list(stated_classes(loaded) or map(str, range(width)))
    else:
        raise GateError(
            f"'{target}' does not hold a 0 or 1 for each label. "
            "Give --target a pattern such as y_* that matches a column for each label, or a column of such lists."
        )
    if len(names) > limits.CLASSES:
        raise GateError(f"The target has {len(names):,} outputs; the limit is {limits.CLASSES:,}. Judge them in parts.")
    return names


def _title(model: Model) -> str:
    """A pattern's columns are named by the pattern."""
    if isinstance(model, str):
        return model
    first, last = (column.strip() for column in (next(iter(model.values())), list(model.values())[-1]))
    star, other = next(iter(model)), list(model)[-1]
    starts = (
        i
        for i in range(len(first))
        if first[i:].startswith(star) and last == first[:i] + other + first[i + len(star) :]
    )
    return next((f"{first[:i]}*{first[i + len(star) :]}" for i in starts), first)


def _wide(table: Table, model: Model, outputs: Sequence[str]) -> Wide:
    if isinstance(model, str):
        if list_width(table, model) != len(outputs):
            raise GateError(
                f"'{model}' does not hold a number for each of the target's {len(outputs):,} outputs. "
                "Give a pattern such as new_*, or a column of lists."
            )
        return Wide([model], len(outputs))
    columns = {folded(star): column for star, column in model.items()}
    if absent := [name for name in outputs if folded(name) not in columns]:
        raise GateError(
            f"'{_title(model)}' has no column for {listing(absent)}. Outputs are paired by what the * matches, "
            "and leaving one out could flatter the model."
        )
    if unjudged := sorted(columns.keys() - set(map(folded, outputs))):
        raise GateError(
            f"'{_title(model)}' also matches {listing([columns[star] for star in unjudged])}, which has no target. "
            "Add the target, or list the column in columns.exclude."
        )
    return Wide([columns[folded(name)] for name in outputs])


def _lookalikes(table: Table, outputs: Sequence[str], used: Iterable[Wide]) -> Iterator[str]:
    """Further patterns that have a column for each output. Lists may be anything, such as embeddings."""
    free = table.schema.keys() - {column for wide in used for column in wide.columns}
    for start, found, end in (name.rpartition(outputs[0]) for name in sorted(free)):
        if found and not found.isdecimal() and len(outputs) > 1 and all(start + name + end in free for name in outputs):
            yield f"{start}*{end}"


def _only_zeros_and_ones(table: Table, column: str) -> bool:
    def check(batch: pl.DataFrame) -> bool:
        values = numbers(batch[column])
        return bool(((values == 0) | (values == 1) | np.isnan(values)).all())

    return bool(table.fold([column], check, operator.and_))


def _units(table: Table, task: Regression, model: str, outputs: int) -> Sequence[float]:
    sums, counts = table.fold(task.columns, partial(_loss_sums, task, model, outputs), operator.add)
    return [float(total / count) if total else 1.0 for total, count in zip(sums, counts, strict=True)]


def _loss_sums(task: Regression, model: str, outputs: int, batch: pl.DataFrame) -> Array:
    """One wild target must not shrink the losses of its output. The scan points at what is not finite."""
    with np.errstate(all="ignore"):
        losses = task.errors(model, batch, task.shared(batch))["loss"].reshape(-1, outputs)
    known = np.isfinite(losses)
    losses = np.where(known, losses, 0)
    cap = np.quantile(losses, _TRIMMED, axis=0, method="lower") if len(losses) else np.zeros(outputs)
    return np.array([np.minimum(losses, np.where(cap > 0, cap, np.inf)).sum(axis=0), known.sum(axis=0)])
