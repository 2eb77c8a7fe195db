"""Random samples of rows that do not depend on the order of the table."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from gate.core.objects import Array, Objects

KEY = "__gate_key"


def keys(identity: Array, objects: Objects) -> Array:
    """A hash that tells all objects apart, and so stands in for a random number that ignores row order."""
    found = identity
    for model in objects.models:
        found = mixed_bits(found + bits(model["residual"]))
    ordered = np.sort(found)
    if (ordered[1:] == ordered[:-1]).any():  # copies of a row are numbered, or a sample would take all or none
        order = np.argsort(found)
        found[order] = mixed_bits(
            ordered + (np.arange(len(found)) - np.searchsorted(ordered, ordered)).astype(np.uint64)
        )
    return found


def chosen(key: Array, rate: float | Array) -> Array:
    """Picks each object with the given probability."""
    picked: Array = (key >> np.uint64(11)) < rate * 2.0**53
    return picked


def rows_of(frame: pl.DataFrame, rows: Array) -> pl.DataFrame:
    """With their text copied. Polars would point into the whole batch's, and so keep all of it in memory."""
    picked = frame[rows]
    return picked.with_columns(pl.col(pl.String) + "") if pl.String in picked.dtypes else picked


def bits(values: Array) -> Array:
    bits: Array = np.add(values, 0.0, dtype=float).view(np.uint64)  # adding zero turns -0 into 0
    return bits


def mixed_bits(values: Array) -> Array:
    """Two rounds of multiply and shift, with SplitMix64's multipliers."""
    mixed: Array = values ^ (values >> np.uint64(30))
    mixed *= np.uint64(0xBF58476D1CE4E5B9)
    mixed += np.uint64(1)
    mixed ^= mixed >> np.uint64(27)
    mixed *= np.uint64(0x94D049BB133111EB)
    mixed ^= mixed >> np.uint64(31)
    return mixed


@dataclass(frozen=True)
class Sample:
    """Rows with their features, in the order of their keys. Small tables are here whole."""

    frame: pl.DataFrame
    objects: Objects
    rate: float
    """Each row was taken with at least this probability, and more often the more its loss changed."""
    cache: dict[str, Any] = field(default_factory=dict, init=False, repr=False, compare=False)
    """Work on these rows that several checks share."""

    def take(self, rows: Array) -> "Sample":
        return Sample(self.frame[rows], self.objects.take(rows), self.rate)

    def uniform(self, most: int | None = None) -> "Sample":
        """A plain random sample. Keys are in order, so its first rows are one too."""
        count = int(chosen(self.objects.shared["key"], self.rate).sum())
        count = count if most is None else min(count, most)
        rate = self.rate if count == len(self.frame) else float(self.objects.shared["key"][count]) / 2.0**64
        return Sample(self.frame[:count], self.objects.take(slice(count)), min(rate, self.rate))
