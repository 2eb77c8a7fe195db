"""What a task is: a way to turn a batch of columns into one loss for each object and model."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import chain
from typing import Self

import numpy as np
import polars as pl

from gate.core import limits
from gate.core.objects import Array, Comparison, Errors, comparisons_of
from gate.core.problems import GateError
from gate.core.result import Words
from gate.core.wording import listing
from gate.data.names import Finder
from gate.data.table import Table
from gate.data.values import TEXT, is_plain, numbers, texts
from gate.policy.load import Loaded
from gate.policy.plugins import LOSSES

MISSING_TARGET = "Fill them in, or leave them out with `missing_target: drop` in the policy."
MISSING_PREDICTION = "Dropping them would flatter the model, so give every row a prediction."


@dataclass(frozen=True)
class Fault:
    """Rows that make a verdict impossible. The message reads "{what} in 3 rows (first: ...). {advice}"."""

    what: str
    advice: str
    rows: Array


@dataclass(frozen=True, kw_only=True)
class Task(ABC):
    """Tasks are pickled for Spark's executors, so they hold names and options, never the table."""

    name: str
    kind: str
    """One of checks.base.KINDS: picks the checks that apply."""
    loss: str
    words: Words = field(default_factory=Words)
    target: str | None = None
    models: Mapping[str, Sequence[str]]
    """Each model's columns, by a name from `model_names`: any number of candidates, a baseline and its reruns."""
    levels: Sequence[float] = ()
    classes: Sequence[str] = ()
    positive: int | None = None
    notes: Sequence[str] = ()
    lacking: Mapping[str, str] = field(default_factory=dict)
    """The checks of its kind that these inputs cannot serve, each with what it needs."""
    output_column: str | None = None
    """Where each row has several outputs or labels, the column that names them. Rules judge each."""
    searched_groups: Sequence[str] = ()
    """Columns that group rows and are searched all the same, as a forecast's series is."""
    periods: int | None = None
    """Of a forecast, the number of distinct times. Its evidence grows with those, and hardly with rows."""
    other_outputs: Sequence[str] = ()
    """Columns that a model wrote besides those that are judged."""

    @property
    def default_policy(self) -> str:
        """The name of the built-in one."""
        return self.kind

    @property
    def columns(self) -> list[str]:
        """All that `faults` and `errors` read, for every model."""
        return list(dict.fromkeys([*filter(None, [self.target]), *chain.from_iterable(self.models.values())]))

    @property
    def display_columns(self) -> list[str]:
        """Further columns that only `shown` and `files` read. They are no features."""
        return list(self.other_outputs)

    def only(self, models: Sequence[str]) -> Self:
        """Without the other models, in `models` and in each further field that has an entry for every model."""
        by_model = {
            name: {model: value[model] for model in models}
            for name, value in ((one.name, getattr(self, one.name)) for one in fields(self))
            if isinstance(value, Mapping) and value.keys() == self.models.keys()
        }
        return replace(self, **by_model)  # type: ignore[arg-type]

    @abstractmethod
    def faults(self, frame: pl.DataFrame) -> Iterator[Fault]: ...

    def shared(self, frame: pl.DataFrame) -> dict[str, Array]:
        """The arrays that no model changes: `target`, where there is one."""
        return {}

    @abstractmethod
    def errors(self, model: str, frame: pl.DataFrame, shared: Mapping[str, Array]) -> Errors:
        """One model's errors. Called only on rows without faults."""

    def outputs(self, model: str, frame: pl.DataFrame) -> Array | None:
        """A row of what the model gave for each object, if the task can work out its errors from that alone."""
        return None

    def errors_of(self, model: str, outputs: Array, shared: Mapping[str, Array]) -> Errors:
        """The errors that the model would have made with these outputs."""
        raise NotImplementedError

    def ignored(self, frame: pl.DataFrame) -> Array | None:
        """The rows that the policy leaves out by their target."""
        return None

    def shown(self, frame: pl.DataFrame, errors: Mapping[str, Errors]) -> list[pl.Series]:
        """The columns that follow the id in a debug sample, from the errors of the candidate and the baseline."""
        names = [*filter(None, [self.target]), *(name for model in errors for name in self.models[model])]
        return [frame[name] for name in dict.fromkeys(names)]

    def files(self, samples: Mapping[str, pl.DataFrame]) -> dict[str, bytes]:
        """Further outputs by relative path, such as pictures, from the raw rows of `worst`, `best` and `regressed`."""
        return {}

    def class_index(self, label: str) -> int | None:
        return None


@dataclass(frozen=True)
class Prepared:
    """A table with one row for each object, and how to read it."""

    table: Table
    task: Task
    loaded: Loaded
    finder: Finder
    files: dict[str, bytes] = field(default_factory=dict)
    key: Sequence[str] = ()
    """The columns that together are an object's id."""

    @property
    def comparisons(self) -> list[Comparison]:
        """One for each candidate."""
        return comparisons_of(self.task.models)


def is_missing(column: pl.Series) -> Array:
    if column.dtype.is_nested():
        return column.is_null().to_numpy()
    return texts(column).is_null().to_numpy() if column.dtype in TEXT else np.isnan(numbers(column))


def number_faults(column: pl.Series, advice_if_missing: str) -> Iterator[Fault]:
    if not is_plain(column.dtype) or column.dtype.is_temporal():
        raise GateError(
            f"'{column.name}' holds {column.dtype.base_type()} values, but one number for each row is needed."
        )
    values = numbers(column)
    if not np.abs(values).max(initial=0) <= limits.MAGNITUDE:
        missing = is_missing(column)
        yield Fault(f"'{column.name}' is empty or NaN", advice_if_missing, missing)
        yield Fault(
            f"'{column.name}' is not a number",
            "Remove units, currency signs and notes, and use one decimal mark throughout.",
            np.isnan(values) & ~missing,
        )
        yield Fault(
            f"'{column.name}' is infinite or beyond {limits.MAGNITUDE:g}",
            "Find what produced them; such rows cannot be judged or left out.",
            np.abs(values) > limits.MAGNITUDE,
        )


def list_faults(column: str, extremes: Array, width: int) -> Iterator[Fault]:
    """`extremes` has a number of each row that is finite only if the whole row is usable."""
    yield Fault(f"'{column}' is not a list of {width:,} finite numbers", MISSING_PREDICTION, ~np.isfinite(extremes))


def chosen_loss(loaded: Loaded, suitable: Sequence[str]) -> str:
    """The policy's loss, else the first that suits. A user's own loss later takes that one's place."""
    loss = suitable[0] if loaded.policy.loss in LOSSES else loaded.policy.loss or suitable[0]
    if loss == "pinball" and "absolute" in suitable and loss not in suitable:
        raise GateError(
            f"{loaded.at('loss')}the pinball loss needs a level. Add one, as in `predicts: {{quantile: 0.9}}`."
        )
    if loss not in suitable:
        raise GateError(
            f"{loaded.at('loss')}the loss '{loss}' does not suit these predictions. Use {listing(suitable)}."
        )
    return loss
