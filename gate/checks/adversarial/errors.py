"""Marks the worst or the most regressed objects, for the error model to tell from the rest."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from gate.checks.adversarial.classifier import Dataset, subsample
from gate.checks.base import UndefinedError
from gate.core.objects import Array
from gate.data.sample import Sample
from gate.slices.columns import explanatory
from gate.tasks.layout import Layout

Which = Literal["worst", "regressed"]
WHICH: tuple[Which, Which] = ("worst", "regressed")
_FEWEST_SAMPLED = 50


def error_dataset(sample: Sample, layout: Layout, names: Sequence[str], which: Which, top: float) -> Dataset:
    """`top` is a share of the objects or, from 1 up, a number of them."""
    plain = sample.uniform()
    objects = plain.objects
    if which == "regressed" and objects.baseline is None:
        raise UndefinedError("there is no baseline")
    count = top * (len(objects) if top < 1 else sample.rate)
    count = max(count, 1 if sample.rate == 1 else _FEWEST_SAMPLED)
    marked = _highest(objects.candidate["loss"] if which == "worst" else np.maximum(objects.rise, 0), round(count))
    rows = subsample(marked, len(names))
    taken = plain.take(rows)
    shared = {name: values for name, values in taken.objects.shared.items() if name in ("weight", "group")}
    return Dataset(explanatory(taken, layout, names, sample), marked[rows], shared, np.arange(len(rows)))


def _highest(score: Array, count: int) -> Array:
    """Ties stay together, and the lowest score is never marked: for labels, this marks every mistake."""
    if count >= len(score):
        raise UndefinedError(f"it needs more than the {count:,} rows that it marks")
    marked: Array = (score >= np.partition(score, -count)[-count]) & (score > score.min())
    return marked
