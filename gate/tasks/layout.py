"""What each column of the table is for, and reading a batch accordingly."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from gate.core.objects import Array, Comparison, Objects
from gate.data.sample import KEY, bits, mixed_bits
from gate.data.values import TEXT, hashes, numbers
from gate.inputs.embeddings import Embedding
from gate.tasks.base import Fault, Task, is_missing, number_faults
from gate.tasks.user_defined import UserDefined


@dataclass(frozen=True, kw_only=True)
class Layout:
    task: Task
    comparison: Comparison
    """The one that is being judged."""
    key: Sequence[str] = ()
    """The columns that together are an object's id."""
    group: str | None = None
    crossed: Sequence[str] = ()
    """Further columns whose rows are not independent, whether stated or found."""
    time: str | None = None
    time_edges: Sequence[float] = ()
    """Where each block of time but the first starts. The rows of a block count as one group."""
    weight: str | None = None
    features: Sequence[str] = ()
    texts: Sequence[str] = ()
    """The features that the policy says are text, however short."""
    embeddings: Mapping[str, Embedding] = field(default_factory=dict)
    extrapolates: bool = True
    """Whether one more run may lie beyond the reruns. Earlier versions excuse only what they did themselves."""
    features_are_stated: bool = False
    unreadable: Sequence[str] = ()
    """Columns that would be features, but hold values of a type that cannot be searched."""
    drop_missing_target: bool = False
    named: Mapping[str, str] = field(default_factory=dict)
    """The columns that rules name, as the rule spells them and as the table does."""
    user_defined: UserDefined | None = None

    @property
    def loss(self) -> str:
        own = self.user_defined and self.user_defined.loss
        return own.name if own else self.task.loss

    @property
    def id(self) -> str | None:
        """The one column that names an object. Where several do, each is also a feature."""
        return self.key[0] if len(self.key) == 1 else None

    @property
    def models(self) -> int:
        """How many are compared: the candidate, and the baseline if there is one."""
        return 1 + (self.comparison.baseline is not None)

    @property
    def is_grouped(self) -> bool:
        return bool(self.group or self.crossed or self.time)

    @property
    def core(self) -> list[str]:
        """What every pass reads."""
        further = self.user_defined.columns.values() if self.user_defined else ()
        return list(
            dict.fromkeys(
                [
                    *self.task.columns,
                    *further,
                    *filter(None, (self.group, *self.crossed, self.time, self.weight, self.task.output_column)),
                ]
            )
        )

    @property
    def embedded(self) -> list[str]:
        """The columns that hold the embeddings."""
        return [column for embedding in self.embeddings.values() for column in embedding.columns]

    @property
    def everything(self) -> list[str]:
        others = [*self.key, *self.named.values(), *self.task.display_columns]
        return list(dict.fromkeys([*self.core, *others, *self.features, *self.embedded]))

    def judged(self, batch: pl.DataFrame) -> pl.DataFrame:
        """Without the rows that the policy leaves out by their target, and those of weight zero."""
        if (ignored := self.task.ignored(batch)) is not None:
            batch = batch.filter(~ignored)
        if self.drop_missing_target and self.task.target:
            batch = batch.filter(~is_missing(batch[self.task.target]))
        return batch.filter(numbers(batch[self.weight]) != 0) if self.weight else batch

    def faults(self, batch: pl.DataFrame) -> Iterator[Fault]:
        yield from (faults := list(self.task.faults(batch)))
        if self.user_defined and len(batch) and not any(fault.rows.any() for fault in faults):
            yield from self.user_defined.faults(batch)
        if self.weight:
            advice = "Give every row a weight of zero or more."
            yield from number_faults(batch[self.weight], advice)
            yield Fault(f"The weight '{self.weight}' is negative", advice, numbers(batch[self.weight]) < 0)

    def objects(self, batch: pl.DataFrame) -> Objects:
        shared, comparison = self.task.shared(batch), self.comparison
        errors = {name: self.task.errors(name, batch, shared) for name in comparison.names}
        if self.user_defined:
            errors = {name: self.user_defined.added(name, batch, shared, errors[name]) for name in errors}
        baseline = None if comparison.baseline is None else errors[comparison.baseline]
        objects = Objects(errors[comparison.candidate], baseline, shared, [errors[name] for name in comparison.reruns])
        if self.weight:
            objects.shared["weight"] = numbers(batch[self.weight]) * shared.get("weight", 1)
        groupings = [hashes(batch[name], as_text=True) for name in (self.group, *self.crossed) if name]
        if self.time:
            groupings.append(np.searchsorted(self.time_edges, numbers(batch[self.time]), "right").astype(np.uint64))
        if groupings:
            objects.shared["group"] = groupings[0]
        if groupings[1:]:
            objects.shared["crossed"] = np.column_stack(groupings[1:])
        if self.task.output_column:
            objects.shared["output"] = hashes(batch[self.task.output_column])
        if KEY in batch:
            objects.shared["key"] = batch[KEY].to_numpy()
        for asked, name in self.named.items():
            if name in batch:
                column = batch[name]
                objects.shared[f"column {asked}"] = hashes(column) if column.dtype in TEXT else numbers(column)
        return objects

    def loss_of(self, model: str, batch: pl.DataFrame, shared: Mapping[str, Array], outputs: Array) -> Array:
        """The loss that the model would have had with these outputs."""
        if self.user_defined and self.user_defined.loss:
            return self.user_defined.loss_of(model, batch, shared, outputs)
        return self.task.errors_of(model, outputs, shared)["loss"]

    def shown(self, batch: pl.DataFrame, objects: Objects) -> list[pl.Series]:
        """What a debug sample shows of the target, the candidate and the baseline."""
        return self.task.shown(batch, dict(zip(self.comparison.names, objects.models, strict=False)))

    def identity(self, batch: pl.DataFrame, objects: Objects) -> Array:
        """A hash of each object that no model changes: of its target and its id, or else its features."""
        found = np.zeros(len(batch), np.uint64)
        if "target" in objects.shared:
            found = mixed_bits(bits(objects.shared["target"]))
        for name in self.key or sorted(
            {*self.features, *self.embedded}, key=lambda name: (name.strip().casefold(), name)
        ):
            found = mixed_bits(found) + hashes(batch[name], as_text=name in self.key)
        return mixed_bits(found)
