"""The task of objects whose numbers are already columns: queries, images, utterances and the user's own scores."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
import polars as pl

from gate.core.escape import safe_name
from gate.core.objects import Array, Errors, model_names
from gate.core.problems import GateError
from gate.core.request import Request
from gate.core.wording import listing
from gate.data.csv_output import to_csv
from gate.data.names import Finder, folded
from gate.data.table import LocalTable, Table
from gate.data.values import numbers
from gate.inputs.given import arrays_in
from gate.policy.load import Loaded
from gate.tasks.base import MISSING_PREDICTION, Fault, Prepared, Task, number_faults

_OWN = "__gate_own "
_PICTURES = 6

Row = Mapping[str, Any]
T = TypeVar("T")


def own(name: str, model: int = 0) -> str:
    """The column of something that a task worked out. No column of the user's has such a name."""
    return f"{_OWN}{'baseline_' * model}{name}"


def by_name(models: Sequence[T]) -> dict[str, T]:
    """What is listed for the candidate, then the baseline, then its reruns."""
    return dict(zip(model_names(baseline=len(models) > 1, reruns=len(models[2:])), models, strict=True))


def own_columns(names: Sequence[str], models: int) -> dict[str, dict[str, str]]:
    return by_name([{name: own(name, model) for name in names} for model in range(models)])


def side_by_side(names: Sequence[str], models: int) -> list[str]:
    return [own(name, model) for name in names for model in range(models)]


@dataclass(frozen=True, kw_only=True)
class Scored(Task):
    """The loss is the distance from `best` of each model's one column in `models`."""

    best: float = 0.0
    higher_is_better: bool = False
    arrays: Mapping[str, Mapping[str, str]]
    """For each model, the column of each array that checks may ask for."""
    display: Sequence[str] = ()
    """What a debug sample shows."""
    hidden: Sequence[str] = ()
    """Further columns that are no features."""
    label: str = ""
    """The column that names a picture."""
    draw: Callable[[Row], bytes] | None = field(default=None, compare=False)

    @property
    def columns(self) -> list[str]:
        further = [name for arrays in self.arrays.values() for name in arrays.values()]
        return list(dict.fromkeys([*super().columns, *further]))

    @property
    def display_columns(self) -> list[str]:
        return [*self.display, *self.hidden]

    def faults(self, frame: pl.DataFrame) -> Iterator[Fault]:
        for (name,) in self.models.values():
            yield from number_faults(frame[name], MISSING_PREDICTION)
            yield Fault(
                f"'{name}' is {'above' if self.higher_is_better else 'below'} the best score of {self.best:g}",
                "Correct `best_score` or `direction` in the policy.",
                self._loss(frame[name]) < -1e-6 * abs(self.best),
            )

    def errors(self, model: str, frame: pl.DataFrame, shared: Mapping[str, Array]) -> Errors:
        loss = np.maximum(self._loss(frame[self.models[model][0]]), 0)
        found = {key: _array(frame[column]) for key, column in self.arrays[model].items()}
        return found | {"loss": loss, "residual": loss}

    def _loss(self, column: pl.Series) -> Array:
        return self.best - numbers(column) if self.higher_is_better else numbers(column) - self.best

    def shown(self, frame: pl.DataFrame, errors: Mapping[str, Errors]) -> list[pl.Series]:
        return [frame[name].alias(name.removeprefix(_OWN)) for name in self.display]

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


def column_for(role: str, usual: Sequence[str], loaded: Loaded, finder: Finder, *, needed: str = "") -> str | None:
    """The policy's column for the role, else the first with a usual name. `needed` says what a required one holds."""
    columns = loaded.policy.columns
    if (name := getattr(columns, role)) is not None:
        return finder.find(name, loaded.at("columns", role) if loaded.stated("columns", role) else "")
    taken = {folded(value) for _, value in columns if isinstance(value, str)}
    found = next(filter(None, (finder.first([option]) for option in usual if option not in taken)), None)
    if found is None and needed:
        flag = f"with --{role}, or " if hasattr(Request, role) else ""
        finder.problems.append(
            f"Which column holds {needed}? Name it {flag}as columns.{role} in the policy. "
            f"{finder.table} has {listing(finder.columns, 30)}."
        )
    return found


def refuse_loss(loaded: Loaded, task: str) -> None:
    for key in ("loss", "predicts"):
        if getattr(loaded.policy, key) is not None:
            raise GateError(f"{loaded.at(key)}'{key}' does not apply to the task {task}, which has a loss of its own.")


def refuse_all_but_files(request: Request) -> None:
    """What only a table can take must not be passed over, or a baseline would be lost in silence."""
    given = [name for name in ("model", "baseline_model", "derive") if getattr(request, name) is not None]
    if given := [*given, *arrays_in(request)]:
        raise GateError(f"`{given[0]}` cannot be used with these inputs. Save each model's output, and give the paths.")


def prepared(table: Table, task: Scored, loaded: Loaded, key: str, file: str, values: Sequence[str]) -> Prepared:
    """For a table that a task made. Unless it lies on a cluster, every object's `values` also go to a file."""
    refuse_loss(loaded, task.name)
    visible = [name for name in table.schema if not name.startswith(_OWN)]
    files = {}
    if isinstance(table, LocalTable):
        frame = table.collect([key, *values]).sort(key)
        titles = [name.removeprefix(_OWN) for name in values]
        frame.columns = ["id" if key in titles else key, *titles]
        files[file] = to_csv(frame)
    finder = Finder(table.name, visible, loaded.policy.columns.exclude)
    task = replace(task, hidden=[name for name in table.schema if name.startswith(_OWN)])
    return Prepared(table, task, loaded.with_columns(id=key), finder, files)
