"""The task of objects whose numbers are already columns: queries, images, utterances and the user's own scores."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from gate.core.escape import safe_name
from gate.core.objects import BASELINE, CANDIDATE, RERUN, Array, Errors
from gate.core.problems import GateError
from gate.core.request import Request
from gate.data.csv_output import to_csv
from gate.data.names import Finder
from gate.data.table import LocalTable, Table
from gate.data.values import numbers
from gate.inputs.roles import Roles
from gate.policy.load import Loaded
from gate.tasks.base import MISSING_PREDICTION, Fault, Prepared, Task, number_faults

_COMPUTED = "__gate_computed "
_PICTURES = 6

Row = Mapping[str, Any]


def computed(name: str, model: str = CANDIDATE) -> str:
    """The column of something that a task worked out. No column of the user's has such a name."""
    return _COMPUTED + _title(name, model)


def _title(name: str, model: str) -> str:
    return name if model == CANDIDATE else f"{model}_{name}"


def each_model(names: Sequence[str], models: Iterable[str]) -> dict[str, dict[str, str]]:
    return {model: {name: computed(name, model) for name in names} for model in models}


def without_reruns(models: Iterable[str]) -> list[str]:
    return [model for model in models if not model.startswith(RERUN)]


def references(models: Iterable[str]) -> list[str]:
    """The models that candidates are measured against. A fault in one of these flatters a candidate."""
    return [model for model in models if model == BASELINE or model.startswith(RERUN)]


def called(model: str) -> str:
    """How a sentence names it."""
    return f"the {model}" if model in (CANDIDATE, BASELINE) else model


@dataclass(frozen=True, kw_only=True)
class Scored(Task):
    """The loss is the distance from `words.best` of each model's one column in `models`."""

    arrays: Mapping[str, Mapping[str, str]]
    """For each model, the column of each array that checks may ask for."""
    display: Sequence[str] = ()
    """The computed columns of each model that a debug sample shows. Default: the model's own column."""
    display_once: Sequence[str] = ()
    """Columns that it shows before those, and that no model changes."""
    hidden: Sequence[str] = ()
    """Further columns that are no features."""
    bounded: bool = False
    """Whether a value beyond the best is a mistake. Otherwise it has no loss."""
    label: str = ""
    """The column that names a picture."""
    draw: Callable[[Row], bytes] | None = field(default=None, compare=False)

    @property
    def columns(self) -> list[str]:
        further = [name for arrays in self.arrays.values() for name in arrays.values()]
        return list(dict.fromkeys([*super().columns, *further]))

    @property
    def display_columns(self) -> list[str]:
        return [*self.display_once, *self.hidden]

    def faults(self, frame: pl.DataFrame) -> Iterator[Fault]:
        best, beyond = self.words.best, "above" if self.words.higher_is_better else "below"
        for (name,) in self.models.values():
            yield from number_faults(frame[name], MISSING_PREDICTION)
            if self.bounded:
                yield Fault(
                    f"'{name}' is {beyond} the best score of {best:g}",
                    "Correct `best_score` or `direction` in the policy.",
                    self._loss(frame[name]) < -1e-6 * abs(best),
                )

    def errors(self, model: str, frame: pl.DataFrame, shared: Mapping[str, Array]) -> Errors:
        loss = np.maximum(self._loss(frame[self.models[model][0]]), 0)
        found = {key: _array(frame[column]) for key, column in self.arrays[model].items()}
        return found | {"loss": loss, "residual": loss}

    def _loss(self, column: pl.Series) -> Array:
        return self.words.best - numbers(column) if self.words.higher_is_better else numbers(column) - self.words.best

    def shown(self, frame: pl.DataFrame, errors: Mapping[str, Errors]) -> list[pl.Series]:
        if not self.display:
            return super().shown(frame, errors)
        roles = dict(zip(errors, (CANDIDATE, BASELINE), strict=False))
        return [frame[name].alias(name.removeprefix(_COMPUTED)) for name in self.display_once] + [
            frame[computed(name, model)].alias(_title(name, role))
            for name in self.display
            for model, role in roles.items()
        ]

    def files(self, samples: Mapping[str, pl.DataFrame]) -> dict[str, bytes]:
        if self.draw is None:
            return {}
        return {
            f"samples/{sample}/{place}-{safe_name(str(row[self.label]))}.png": self.draw(row)
            for sample in ("worst", "regressed")
            if sample in samples
            for place, row in enumerate(samples[sample].head(_PICTURES).iter_rows(named=True), 1)
        }

    def class_index(self, label: str) -> int | None:
        return self.classes.index(label) if label in self.classes else None


def _array(column: pl.Series) -> Array:
    return column.to_numpy() if column.dtype == pl.Array else numbers(column)


def one_column_each(roles: Roles, task: str) -> dict[str, str]:
    columns = {model: column for model, column in roles.models.items() if isinstance(column, str)}
    if len(columns) < len(roles.models):
        raise GateError(f"The task {task} takes one column for each model, not a pattern.")
    return columns


def refuse_passed_over(lookalikes: Iterable[str], models: Collection[str], request: Request, loaded: Loaded) -> None:
    """`lookalikes` are unused columns that look like a model's. Without a baseline the default policy asks far less."""
    if BASELINE not in models and loaded.policy.checks is None and not request.allow_no_baseline:
        for name in (name for name in lookalikes if name not in (loaded.policy.columns.features or ())):
            raise GateError(
                f"Is '{name}' the baseline? It looks like a model's output. If so, name it with --baseline. "
                "If there is no baseline yet, say --allow-no-baseline."
            )


def refuse_loss(loaded: Loaded, task: str) -> None:
    for key in ("loss", "predicts"):
        if getattr(loaded.policy, key) is not None:
            raise GateError(f"{loaded.at(key)}'{key}' does not apply to the task {task}, which has a loss of its own.")


def prepared(table: Table, task: Scored, loaded: Loaded, key: str, values: Collection[str]) -> Prepared:
    """For a table that a task made. Unless it lies on a cluster, each model's `values` also go to a file."""
    refuse_loss(loaded, task.name)
    if references(task.models) and BASELINE not in task.models:
        raise GateError("Reruns are other runs of the baseline, and there is none. Name it with --baseline.")
    files = {}
    if isinstance(table, LocalTable):
        titles = {computed(name, model): _title(name, model) for name in values for model in task.models}
        frame = table.collect([key, *titles]).sort(key)
        frame.columns = ["id" if key in titles.values() else key, *titles.values()]
        files[f"per-{task.words.object}.csv"] = to_csv(frame)
    hidden = [name for name in table.schema if name.startswith(_COMPUTED)]
    finder = Finder(table.name, [name for name in table.schema if name not in hidden], loaded.policy.columns.exclude)
    return Prepared(table, replace(task, hidden=hidden), loaded, finder, files, key=(key,))
