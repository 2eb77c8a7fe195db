"""What each column of the table is for, and reading a batch accordingly."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from gate.data.values import TEXT, hashes, numbers
from gate.objects import Array, Objects
from gate.tasks.base import Fault, Task, is_missing, number_faults

KEY = "__gate_key"


@dataclass(frozen=True, kw_only=True)
class Layout:
    task: Task
    id: str | None = None
    group: str | None = None
    weight: str | None = None
    features: Sequence[str] = ()
    drop_missing_target: bool = False
    named: Mapping[str, str] = field(default_factory=dict)
    """The columns that rules name, as the rule spells them and as the table does."""

    @property
    def models(self) -> int:
        return len(self.task.models)

    @property
    def core(self) -> list[str]:
        """What every pass reads."""
        return list(dict.fromkeys([*self.task.columns, *filter(None, (self.group, self.weight))]))

    @property
    def everything(self) -> list[str]:
        others = [*filter(None, [self.id]), *self.named.values(), *self.task.display_columns]
        return list(dict.fromkeys([*self.core, *others, *self.features]))

    def judged(self, batch: pl.DataFrame) -> pl.DataFrame:
        """Without rows that have no target, if the policy says so, and rows of weight zero, which count for nothing."""
        if self.drop_missing_target and self.task.target:
            batch = batch.filter(~is_missing(batch[self.task.target]))
        return batch.filter(numbers(batch[self.weight]) != 0) if self.weight else batch

    def faults(self, batch: pl.DataFrame) -> Iterator[Fault]:
        yield from self.task.faults(batch)
        if self.weight:
            advice = "Give every row a weight of zero or more."
            yield from number_faults(batch[self.weight], advice)
            yield Fault(f"The weight '{self.weight}' is negative", advice, numbers(batch[self.weight]) < 0)

    def objects(self, batch: pl.DataFrame) -> Objects:
        objects = self.task.objects(batch)
        if self.weight:
            objects.shared["weight"] = numbers(batch[self.weight])
        if self.group:
            objects.shared["group"] = hashes(batch[self.group], as_text=True)
        if KEY in batch:
            objects.shared["key"] = batch[KEY].to_numpy()
        for asked, name in self.named.items():
            if name in batch:
                column = batch[name]
                objects.shared[f"column {asked}"] = hashes(column) if column.dtype in TEXT else numbers(column)
        return objects

    def identity(self, batch: pl.DataFrame, objects: Objects) -> Array:
        """A hash of each object that no model changes: of its target and its id, or else its features."""
        found = np.zeros(len(batch), np.uint64)
        if "target" in objects.shared:
            found = _mixed(_bits(objects.shared["target"]))
        for name in [self.id] if self.id else sorted(self.features, key=lambda name: name.strip().casefold()):
            found = _mixed(found) + hashes(batch[name], as_text=name == self.id)
        return _mixed(found)


def keys(identity: Array, objects: Objects) -> Array:
    """A hash that tells all objects apart, and so stands in for a random number that ignores row order."""
    found = identity
    for model in objects.models:
        found = _mixed(found + _bits(model["residual"]))
    ordered = np.sort(found)
    if (ordered[1:] == ordered[:-1]).any():  # copies of a row are numbered, or a sample would take all or none
        order = np.argsort(found)
        found[order] = _mixed(ordered + (np.arange(len(found)) - np.searchsorted(ordered, ordered)).astype(np.uint64))
    return found


def chosen(key: Array, rate: float | Array) -> Array:
    """Picks each object with the given probability."""
    picked: Array = (key >> np.uint64(11)) < rate * 2.0**53
    return picked


def _bits(values: Array) -> Array:
    bits: Array = np.add(values, 0.0, dtype=float).view(np.uint64)  # adding zero turns -0 into 0
    return bits


def _mixed(values: Array) -> Array:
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

    def take(self, rows: Array) -> "Sample":
        return Sample(self.frame[rows], self.objects.take(rows), self.rate)

    def uniform(self, most: int | None = None) -> "Sample":
        """A plain random sample. Keys are in order, so its first rows are one too."""
        count = int(chosen(self.objects.shared["key"], self.rate).sum())
        count = count if most is None else min(count, most)
        rate = self.rate if count == len(self.frame) else float(self.objects.shared["key"][count]) / 2.0**64
        return Sample(self.frame[:count], self.objects.take(slice(count)), min(rate, self.rate))
