"""One classifier's outputs as they are saved: labels, probabilities or logits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from gate.core.objects import Array
from gate.core.wording import listing
from gate.data.matrices import matrix
from gate.data.values import numbers
from gate.tasks.base import MISSING_PREDICTION, Fault, is_missing, list_faults, number_faults
from gate.tasks.classification.digest import Digest

_RANGE_SLACK = 1e-3
SUM_SLACK = 0.02  # probabilities saved with two decimals


@dataclass(frozen=True, kw_only=True)
class Output:
    form: Literal["labels", "probabilities", "logits", "digest"]
    columns: Sequence[str]
    width: int | None = None
    """How many entries its one column of lists has."""
    places: Sequence[int] = ()
    """The class of each column or entry. A single score is that of the positive class."""
    threshold: float = 0.5
    confidence: str | None = None
    """The column of the predicted label's probability."""

    def probabilities(self, frame: pl.DataFrame, classes: int) -> Array:
        """A column for each class. One that the model never saw has the probability zero."""
        scores = matrix(frame, self.columns, self.width)
        if scores.shape[1] == 1:
            chance = np.clip(scores[:, 0], 0, 1, dtype=float) if self.form != "logits" else _sigmoid(scores[:, 0])
            return np.array([1 - chance, chance] if self.places[0] else [chance, 1 - chance]).T
        if self.form == "logits":
            with np.errstate(invalid="ignore"):  # infinite logits become NaN, which is refused
                scores = np.subtract(scores, scores.max(axis=1, keepdims=True), dtype=float)
            np.exp(scores, out=scores)
            scores /= scores.sum(axis=1, keepdims=True)
        if list(self.places) == list(range(classes)):
            return scores
        ordered = np.zeros((len(scores), classes), scores.dtype)
        ordered[:, self.places] = scores
        return ordered

    def digest(self, frame: pl.DataFrame) -> Digest:
        return Digest(*frame[self.columns[0]].to_numpy().reshape(-1, len(Digest._fields)).T)

    def faults(self, frame: pl.DataFrame) -> Iterator[Fault]:
        name = f"'{listing(self.columns, 3)}'"
        if self.confidence:
            yield from number_faults(frame[self.confidence], "Give every label its probability.")
            outside = np.abs(numbers(frame[self.confidence]) - 0.5) > 0.5 + _RANGE_SLACK
            yield Fault(f"'{self.confidence}' is outside 0 to 1", "Give the label's probability.", outside)
        if self.form == "labels":
            yield Fault(f"{name} is empty", MISSING_PREDICTION, is_missing(frame[self.columns[0]]))
            return
        if self.form == "digest":
            digest = self.digest(frame)
            yield from list_faults(self.columns[0], digest.total, len(self.places))
            yield from _range_faults(name, digest.lowest, digest.highest, digest.total)
            return
        plain = self.width or all(dtype.is_numeric() for dtype in frame[list(self.columns)].dtypes)
        if not plain:
            yield from self._number_faults(frame)
        scores = matrix(frame, self.columns, self.width)
        highest = scores.max(axis=1)  # a logit of minus infinity is a probability of zero
        if plain and not np.isfinite(highest).all():
            yield from list_faults(self.columns[0], highest, self.width) if self.width else self._number_faults(frame)
        if self.form == "probabilities":
            total = scores.sum(axis=1) if scores.shape[1] > 1 else 1.0
            yield from _range_faults(name, scores.min(axis=1), highest, total)

    def _number_faults(self, frame: pl.DataFrame) -> Iterator[Fault]:
        for column in self.columns:
            yield from number_faults(frame[column], MISSING_PREDICTION)


def _range_faults(name: str, lowest: Array, highest: Array, total: Array | float) -> Iterator[Fault]:
    outside = (lowest < -_RANGE_SLACK) | (highest > 1 + _RANGE_SLACK)
    yield Fault(
        f"{name} should hold probabilities, but is outside 0 to 1",
        "If these are logits, put `outputs: logits` in the policy. Percentages need a division by 100.",
        outside,
    )
    yield Fault(
        f"The probabilities in {name} do not sum to 1",
        "See that there is one for each class and no other. For logits, put `outputs: logits` in the policy.",
        (np.abs(total - 1) > SUM_SLACK) & ~outside,
    )


def are_probabilities(scores: Array) -> bool:
    """Whether all lie between 0 and 1 and, if a row has several, sum to 1."""
    sums = scores.shape[1] == 1 or not (np.abs(scores.sum(axis=1) - 1) > SUM_SLACK).any()
    return sums and not (np.abs(scores - 0.5) > 0.5 + _RANGE_SLACK).any()


def _sigmoid(logits: Array) -> Array:
    with np.errstate(over="ignore"):
        chance: Array = 1 / (1 + np.exp(-logits.astype(float)))
    return chance
