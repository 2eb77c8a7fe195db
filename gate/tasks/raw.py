"""No built-in task: the target and the predictions are whatever the user's own loss can read, such as lists of tags."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import polars as pl

from gate.core.objects import Array, Errors
from gate.core.problems import GateError
from gate.core.request import Request
from gate.data.values import TEXT
from gate.inputs.assemble import open_inputs
from gate.inputs.roles import columns_of
from gate.inputs.usual import TABULAR
from gate.policy.load import Loaded
from gate.tasks.base import MISSING_PREDICTION, MISSING_TARGET, Fault, Prepared, Task, is_missing
from gate.tasks.calling import Argument


@dataclass(frozen=True, kw_only=True)
class Raw(Task):
    target: str
    patterns: Mapping[str, Mapping[str, str]]
    """For a model that is a pattern, its columns by what the * stands for."""

    def faults(self, frame: pl.DataFrame) -> Iterator[Fault]:
        yield Fault(f"'{self.target}' is empty", MISSING_TARGET, is_missing(frame[self.target]))
        for name in self.columns[1:]:
            if frame[name].dtype not in TEXT:
                yield Fault(f"'{name}' is empty", MISSING_PREDICTION, is_missing(frame[name]))

    def errors(self, model: str, frame: pl.DataFrame, shared: Mapping[str, Array]) -> Errors:
        """The user's loss adds them all."""
        return {}

    def prediction(self, model: str, frame: pl.DataFrame) -> Argument:
        if pattern := self.patterns.get(model):
            return {star: _answers(frame[column]) for star, column in pattern.items()}
        return _answers(frame[self.models[model][0]])

    def shown(self, frame: pl.DataFrame, errors: Mapping[str, Errors]) -> list[pl.Series]:
        return [_as_json(column) if column.dtype.is_nested() else column for column in super().shown(frame, errors)]


def _answers(column: pl.Series) -> pl.Series:
    """A model may answer with no text at all, which a CSV file cannot tell from a missing value."""
    return column.cast(pl.String).fill_null("") if column.dtype in TEXT else column


def _as_json(column: pl.Series) -> pl.Series:
    return pl.Series(column.name, [json.dumps(v, ensure_ascii=False, default=str) for v in column.to_list()], pl.String)


def raw(request: Request, loaded: Loaded) -> Prepared:
    for key in ("predicts", "positive", "outputs", "classes", "ignore", "direction", "best_score"):
        if getattr(loaded.policy, key) is not None:
            raise GateError(f"{loaded.at(key)}'{key}' has no meaning for a loss of your own without a built-in task.")
    inputs = open_inputs(request, loaded, TABULAR)
    inputs.finder.done()
    roles = inputs.roles
    if roles.target is None:
        raise GateError("Without a task the target is one column. For several outputs, say `task: regression`.")
    task = Raw(
        name="custom",
        kind="custom",
        loss=str(loaded.policy.loss),
        target=roles.target,
        models={name: columns_of([model]) for name, model in roles.models.items()},
        patterns={name: model for name, model in roles.models.items() if isinstance(model, dict)},
        lacking={"score": "a column of scores. Limit 'loss', or add a check with @gate.metric"},
        other_outputs=list(roles.confidence.values()),
    )
    return Prepared(inputs.table, task, loaded, inputs.finder, key=roles.key)
