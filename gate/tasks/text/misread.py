"""Looks at a sample of the baseline's texts for errors that are not the model's, and would let a worse one pass."""

import operator
from collections.abc import Collection, Iterator, Mapping
from functools import partial

import numpy as np
import polars as pl

from gate.core.objects import Array
from gate.core.problems import GateError
from gate.core.wording import percent
from gate.data.table import Table
from gate.data.values import TEXT
from gate.tasks.scored import called, references
from gate.tasks.text.edits import edits, tidy

_ROWS_OF_A_BATCH = 1000
_CHARACTERS = 2000
_FORMATTING = 0.1
"""The share of the baseline's word errors that case and punctuation may cause unasked."""


def refuse_misreading(table: Table, target: str, models: Mapping[str, str], normalize: bool | None) -> None:
    for model in references(models):
        column = models[model]
        raw, plain, own, other = table.fold([target, column], partial(_errors, target, column), operator.add)
        if own > 0.95 * other > 0:
            raise GateError(
                f"The texts of {called(model)} ('{column}') are no closer to their references than to those of other "
                "rows, so any model would pass. See that --baseline names the right column, in the right order."
            )
        if normalize is None and raw - plain > _FORMATTING * raw:
            raise GateError(
                f"{percent(1 - plain / raw)} of the word errors of {called(model)} are only of case or punctuation, "
                "and would hide a change in the words. Put `text: {normalize: true}` in the policy to ignore them, "
                "or `normalize: false` to count them."
            )


def lookalikes(table: Table, target: str, taken: Collection[str]) -> Iterator[str]:
    """Other texts that are near their references without being copies of them, as a model's are."""
    for name in (name for name, kind in table.schema.items() if kind in TEXT and name not in (target, *taken)):
        _, words, own, other = _errors(target, name, table.head([target, name], _ROWS_OF_A_BATCH))
        if words and own < other / 2:
            yield name


def _errors(target: str, column: str, batch: pl.DataFrame) -> Array:
    """In words, as written and normalized; and in characters, against its own reference and against another."""
    rows = batch.select(target, column).gather_every(max(len(batch) // _ROWS_OF_A_BATCH, 1))
    written, plain = ([tidy(text, normalize=flag).str.head(_CHARACTERS) for text in rows] for flag in (False, True))
    others = plain[0].gather(np.random.default_rng(0).permutation(len(rows)))
    own, apart = edits(*plain), (others != plain[0]).to_numpy()
    found = [edits(*written).words, own.words, own.characters[apart], edits(others, plain[1]).characters[apart]]
    return np.array([part.sum() for part in found], float)
