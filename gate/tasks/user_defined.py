"""Works out a user's own loss and metrics, on top of the errors that the task gives."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from gate.core import limits
from gate.core.objects import Array, Errors
from gate.core.problems import GateError
from gate.core.wording import listing
from gate.data.table import ROW, LocalTable
from gate.policy.model import all_rules
from gate.policy.plugins import LOSSES, METRICS, UserFunction
from gate.tasks.base import Fault, Prepared, Task
from gate.tasks.calling import Argument, evaluate, refuse_unless_by_row
from gate.tasks.raw import Raw


@dataclass(frozen=True)
class UserDefined:
    task: Task
    functions: Sequence[UserFunction]
    columns: Mapping[str, str]
    """The column of each further parameter."""
    rows: int = 0
    """Of a table on this machine. What a function gives row by row is slow to work out, so it is then kept."""
    _kept: dict[tuple[str, str, str], Array] = field(default_factory=dict, repr=False)

    @property
    def loss(self) -> UserFunction | None:
        return next((function for function in self.functions if function.role == "loss"), None)

    def faults(self, frame: pl.DataFrame) -> Iterator[Fault]:
        """For rows in which the task found none."""
        shared = self.task.shared(frame)
        for model, columns in self.task.models.items():
            arguments = self._arguments(model, frame, shared, self.task.outputs(model, frame))
            for function in self.functions:
                values = self._values(function, model, frame, arguments)
                what = f"the {function.role} '{function.name}' of '{listing(columns, 2)}'"
                wild = ~(np.abs(values).max(axis=1) <= limits.MAGNITUDE)
                yield Fault(f"{what} is NaN or infinite", "Make it return a number for every row.", wild)
                if function.role == "loss":
                    advice = "A loss is 0 at best. Return the distance from the best score, or use @gate.metric."
                    yield Fault(f"{what} is negative", advice, values[:, 0] < 0)
                refuse_unless_by_row(function, arguments, values)

    def added(self, model: str, frame: pl.DataFrame, shared: Mapping[str, Array], errors: Errors) -> Errors:
        arguments, errors = self._arguments(model, frame, shared, self.task.outputs(model, frame)), dict(errors)
        for function in self.functions:
            values = self._values(function, model, frame, arguments)
            if function.role == "metric":
                errors[f"metric {function.name}"] = values
            else:
                errors |= {"loss": values[:, 0], "residual": np.copysign(values[:, 0], errors.get("error", 1.0)) + 0.0}
        return errors

    def loss_of(self, model: str, frame: pl.DataFrame, shared: Mapping[str, Array], outputs: Array) -> Array:
        """For outputs that no model gave, such as a repair. Where the function refuses them, it is as bad as can be."""
        assert self.loss is not None
        with suppress(GateError):
            loss = evaluate(self.loss, self._arguments(model, frame, shared, outputs))[:, 0]
            return np.where((loss >= 0) & (loss <= limits.MAGNITUDE), loss, limits.MAGNITUDE)
        return np.full(len(frame), limits.MAGNITUDE)

    def _values(self, function: UserFunction, model: str, frame: pl.DataFrame, arguments: dict[str, Argument]) -> Array:
        if not (function.per_row and self.rows and ROW in frame):
            return evaluate(function, arguments)
        if (key := (function.role, function.name, model)) not in self._kept:
            self._kept.setdefault(key, np.full((self.rows + 1, 1 + function.ratio), np.nan))
        kept, rows = self._kept[key], frame[ROW].to_numpy()
        if np.isnan(kept[rows]).any():
            kept[rows] = evaluate(function, arguments)
        found: Array = kept[rows]
        return found

    def _arguments(
        self, model: str, frame: pl.DataFrame, shared: Mapping[str, Array], outputs: Array | None
    ) -> dict[str, Argument]:
        """By the parameter's name. The first two have numbers, since the user names them freely."""
        task, further = self.task, {parameter: frame[column] for parameter, column in self.columns.items()}
        if isinstance(task, Raw):
            return {"1": frame[task.target], "2": task.prediction(model, frame), **further}
        assert outputs is not None
        target, prediction = _from_outputs(task, model, shared, outputs)
        return {"1": target, "2": prediction, **further}


def _from_outputs(task: Task, model: str, shared: Mapping[str, Array], outputs: Array) -> tuple[Argument, Argument]:
    """The target and the prediction as docs/2-guides/extending.md describes them."""
    target = pl.Series(shared["target"])
    if not task.classes:
        columns = list(map(pl.Series, outputs.T))
        return target, dict(zip(task.levels, columns, strict=True)) if len(columns) > 1 else columns[0]
    if task.positive is not None:
        return (target == task.positive).cast(pl.Int64), pl.Series(task.errors_of(model, outputs, shared)["prediction"])
    labels = pl.Series(task.classes, dtype=pl.String)
    whole = labels.cast(pl.Int64, strict=False)
    labels = whole if whole.cast(pl.String).equals(labels) else labels
    if task.kind == "labels":
        return labels.gather(target), labels.gather(task.errors_of(model, outputs, shared)["label"])
    probabilities = outputs / outputs.sum(axis=1, keepdims=True, dtype=float)
    return labels.gather(target), dict(zip(labels, map(pl.Series, probabilities.T), strict=True))


def user_defined(prepared: Prepared) -> UserDefined | None:
    """The functions that the policy uses, if any. Problems go to the finder."""
    loaded, task, finder = prepared.loaded, prepared.task, prepared.finder
    used = dict.fromkeys(name for name, _ in all_rules(loaded.policy))
    found = [LOSSES.get(loaded.policy.loss or ""), *map(METRICS.get, used)]
    if not (functions := [function for function in found if function]):
        return None
    if type(task).outputs is Task.outputs and not isinstance(task, Raw):
        raise GateError(
            f"{functions[0].title} cannot be used with the task {task.name}. Use it with regression, binary or "
            "multiclass, or with a loss of your own and no task."
        )
    columns = {
        name: finder.find(name, f"{function.title} takes the column '{name}'. ")
        for function in functions
        for name in function.columns
    }
    if isinstance(prepared.table, LocalTable):
        return UserDefined(task, functions, columns, prepared.table.rows)
    _send_by_value(functions)
    return UserDefined(task, functions, columns)


def _send_by_value(functions: Sequence[UserFunction]) -> None:
    """Spark would send only a function's name, and its executors cannot import a module that lies beside the policy."""
    from pyspark import cloudpickle

    for function in functions:
        module = inspect.getmodule(function.call)
        if module and "site-packages" not in str(getattr(module, "__file__", "")):
            cloudpickle.register_pickle_by_value(module)
