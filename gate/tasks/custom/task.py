"""Custom: the user's own loss or score for each object and model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial, reduce

import numpy as np
import polars as pl

from gate.core.request import Request
from gate.core.result import Words
from gate.data.table import Table
from gate.data.values import is_plain, numbers
from gate.inputs.assemble import open_inputs
from gate.policy.load import Loaded
from gate.tasks.base import Prepared
from gate.tasks.custom.direction import ACRONYMS, higher_is_better, measure_of
from gate.tasks.custom.samples import by_question, with_verdicts_as_numbers
from gate.tasks.scored import Scored, one_column_each, refuse_loss

_PASSING = {"pass", "passed", "success", "solved", "resolved", "correct", "is", "rate", "result", "prediction"}


@dataclass(frozen=True)
class _Range:
    """Of the finite values. The scan points at the others."""

    low: float = np.inf
    usual_low: float = np.inf
    """Without the lowest hundredth."""
    usual_high: float = -np.inf
    high: float = -np.inf
    binary: bool = True

    @classmethod
    def of(cls, columns: Sequence[str], batch: pl.DataFrame) -> "_Range":
        values = np.concatenate([numbers(batch[name]) for name in columns])
        if not len(values := values[np.isfinite(values)]):
            return cls()
        low, usual_low = np.quantile(values, [0, 0.01], method="higher").tolist()
        usual_high, high = np.quantile(values, [0.99, 1], method="lower").tolist()
        return cls(low, usual_low, usual_high, high, bool(((values == 0) | (values == 1)).all()))

    def merge(self, other: "_Range") -> "_Range":
        lows, highs = (
            (min(self.low, other.low), min(self.usual_low, other.usual_low)),
            (max(self.usual_high, other.usual_high), max(self.high, other.high)),
        )
        return _Range(*lows, *highs, self.binary and other.binary)

    def best(self, *, higher: bool) -> float:
        """A wild value is not the best score: every loss would then be huge, and no change in them would matter."""
        width = self.usual_high - self.usual_low or np.inf
        if not higher:
            return min(self.usual_low if self.usual_low - self.low > width else self.low, 0.0)
        high = self.usual_high if self.high - self.usual_high > width else self.high
        return 1.0 if self.low >= 0 and high <= 1 else high


@dataclass
class _Tables:
    """Prepares each table before they are joined, and remembers what they held."""

    ranges: list[_Range] = field(default_factory=list)
    worded: bool = False
    sampled: bool = False

    def prepare(self, given: Table, key: Sequence[str], models: Sequence[str]) -> Table:
        table = with_verdicts_as_numbers(given, models)
        if plain := [name for name in models if is_plain(table.schema[name])]:
            self.ranges.append(table.fold(plain, partial(_Range.of, plain), _Range.merge))
        questions = by_question(table, key, models)
        self.worded, self.sampled = self.worded or table is not given, self.sampled or questions is not table
        return questions


def custom(request: Request, loaded: Loaded) -> Prepared:
    refuse_loss(loaded, "custom")
    tables, policy = _Tables(), loaded.policy
    inputs = open_inputs(request, loaded, "custom", reduce=tables.prepare)
    models = one_column_each(inputs.roles, "custom")
    names = [name.removeprefix(f"{model}:") for model, name in models.items()]
    found = reduce(_Range.merge, tables.ranges, _Range())
    if policy.direction:
        higher = policy.direction == "higher_is_better"
    else:
        higher = tables.worded or higher_is_better(names, negative=found.low < 0 and found.high <= 0)
    best = found.best(higher=higher) if policy.best_score is None else policy.best_score
    notes = ["The samples of each question are averaged, and every question counts once."] * tables.sampled
    if policy.best_score is None and best != higher:
        notes.append(f"The loss is the distance from {best:g}, taken as the best score. `best_score` sets it.")
    noun, score = "question" if tables.sampled else "row", _score_name(names, higher=higher, binary=found.binary)
    task = Scored(
        name="custom",
        kind="custom",
        loss="per-object",
        words=Words(
            object=noun, objects=f"{noun}s", score=score, best=best, higher_is_better=higher, percent=found.binary
        ),
        models={model: [name] for model, name in models.items()},
        arrays={model: {"score": name} for model, name in models.items()},
        bounded=policy.best_score is not None,
        notes=notes,
        lacking={} if higher else {"score": "`direction: higher_is_better`. Where lower is better, use 'loss'"},
    )
    return Prepared(inputs.table, task, loaded, inputs.finder, key=inputs.roles.key)


def _score_name(columns: Sequence[str], *, higher: bool, binary: bool) -> str:
    words = measure_of(columns)
    if binary and set(words) <= _PASSING:
        return "pass rate" if higher else "failure rate"
    if set(words) <= {"prediction", "pred"}:
        return "score" if higher else "loss"
    return " ".join(word.upper() if word in ACRONYMS else word for word in words)
