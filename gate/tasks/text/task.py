"""Text: a reference and each model's string. The loss is the word error rate."""

import operator
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from gate.core import limits
from gate.core.objects import Array, Errors
from gate.core.problems import GateError
from gate.core.request import Request
from gate.core.result import Words
from gate.data.table import LocalTable, Table
from gate.data.values import is_plain
from gate.inputs.assemble import open_inputs
from gate.policy.load import Loaded
from gate.tasks.base import Fault, Prepared, Task
from gate.tasks.scored import computed, one_column_each, refuse_loss, refuse_passed_over
from gate.tasks.text.edits import difference, edits, tidy, word_counts
from gate.tasks.text.misread import lookalikes, refuse_misreading

_LENGTH = "reference_words"
_RUNAWAY_CHARACTERS = 100


@dataclass(frozen=True, kw_only=True)
class Text(Task):
    """Each text weighs as much as its reference has words, so that a mean loss is the corpus's word error rate."""

    target: str
    normalize: bool
    counted: bool = False
    """Whether the table already holds the counts. Each pass over a cluster's table counts anew."""

    @property
    def columns(self) -> list[str]:
        return [*super().columns, *(self._count_columns if self.counted else ())]

    @property
    def _count_columns(self) -> list[str]:
        each = [computed(name, model) for model in self.models for name in ("word_errors", "errors", "length")]
        return [computed("reference words"), computed("reference length"), *each]

    def counts(self, frame: pl.DataFrame) -> pl.DataFrame:
        reference = tidy(frame[self.target], normalize=self.normalize)
        length = reference.str.len_chars()
        if (length > limits.TEXT_CHARACTERS).any():
            raise GateError(
                f"'{self.target}' has a text of more than the limit of {limits.TEXT_CHARACTERS:,} characters. Split it."
            )
        found = [word_counts(reference), length]
        for (column,) in self.models.values():
            output = tidy(frame[column], normalize=self.normalize)
            made = edits(reference, output)
            found += [made.words, made.characters, output.str.len_chars()]
        return pl.DataFrame(dict(zip(self._count_columns, found, strict=True))).cast(pl.Int32)

    def faults(self, frame: pl.DataFrame) -> Iterator[Fault]:
        yield from ()

    def shared(self, frame: pl.DataFrame) -> dict[str, Array]:
        counts = frame.select(self._count_columns) if self.counted else self.counts(frame)
        found = {column.name: column.to_numpy().astype(float) for column in counts}
        words, characters = found[computed("reference words")], found[computed("reference length")]
        return found | {"weight": np.maximum(words, 1), "words": words, "characters": characters}

    def errors(self, model: str, frame: pl.DataFrame, shared: Mapping[str, Array]) -> Errors:
        words, characters, length = (shared[computed(name, model)] for name in ("word_errors", "errors", "length"))
        loss = words / np.maximum(shared["words"], 1)
        return {
            "loss": loss,
            "residual": loss,
            "word_errors": words,
            "character_errors": characters,
            "exact_match": characters == 0,
            "runaway": length > 2 * shared["characters"] + _RUNAWAY_CHARACTERS,
        }

    def shown(self, frame: pl.DataFrame, errors: Mapping[str, Errors]) -> list[pl.Series]:
        reference, differences = tidy(frame[self.target], normalize=self.normalize), []
        for title, model in zip(("difference", "baseline_difference"), errors, strict=False):
            output = tidy(frame[self.models[model][0]], normalize=self.normalize)
            differences.append(pl.Series(title, list(map(difference, reference, output)), pl.String))
        return [*differences, *super().shown(frame, errors)]


def text(request: Request, loaded: Loaded) -> Prepared:
    refuse_loss(loaded, "text")
    inputs, normalize = open_inputs(request, loaded, "text"), loaded.policy.text.normalize
    table, target, models = inputs.table, inputs.roles.target, one_column_each(inputs.roles, "text")
    assert target is not None
    for name in (target, *models.values()):
        if not is_plain(table.schema[name]):
            raise GateError(
                f"'{name}' holds {table.schema[name].base_type()} values, but one text for each row is needed."
            )
    refuse_misreading(table, target, models, normalize)
    refuse_passed_over(lookalikes(table, target, models.values()), models, request, loaded)
    task = Text(
        name="text",
        kind="text",
        loss="word error rate",
        words=Words(object="text", objects="texts", score="WER", percent=True),
        target=target,
        models={model: [column] for model, column in models.items()},
        normalize=bool(normalize),
    )
    if isinstance(table, LocalTable):
        table, task = _with_counts(table, task), replace(task, counted=True)
    return Prepared(table, task, loaded, replace(inputs.finder, columns=table.schema.names()), key=inputs.roles.key)


def _with_counts(table: LocalTable, task: Text) -> Table:
    """Edit distances cost far more than the rest of a scan, so they are worked out once."""
    counts = pl.concat(table.fold(task.columns, lambda batch: [task.counts(batch)], operator.iadd))
    if _LENGTH not in table.schema:
        counts = counts.with_columns(pl.col(computed("reference words")).alias(_LENGTH))
    return table.joined(LocalTable.of(table.name, counts), (), {name: name for name in counts.columns})
