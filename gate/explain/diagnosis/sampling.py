"""Picks a few thousand rows that stand for the table, and reads them for the repairs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from gate.core.objects import Array, Objects
from gate.core.result import SliceResult
from gate.data.sample import KEY, Sample, chosen, mixed_bits
from gate.data.select import Percentiles, Selector
from gate.explain.diagnosis.causes import Region
from gate.explain.diagnosis.rows import Outputs, Rows
from gate.policy.where import describe
from gate.slices.columns import explanatory
from gate.tasks.layout import Layout

_ROWS, _CELLS, _FEWEST_ROWS = 6_000, 200_000, 1_000
_SLICE_ROWS, _MOST_PARTS = 400, 5
_KINDS: Mapping[str, Outputs] = {"probabilities": "probabilities", "labels": "labels"}


@dataclass(frozen=True)
class Drawn:
    frame: pl.DataFrame
    rows: Rows
    slices: list[Region]


def draw(
    sample: Sample, extreme: pl.DataFrame, layout: Layout, slices: Sequence[SliceResult], percentiles: Percentiles
) -> Drawn:
    """Rows with a large loss or in a regressed slice are drawn more often, and weigh less for it.

    `extreme` are the most regressed rows of the whole table. They are all taken, and each stands only for itself.
    """
    plain = sample.uniform()
    room = max(min(_ROWS, _CELLS // (len(layout.features) + 2 * len(layout.task.classes) + 1)), _FEWEST_ROWS)
    size = sum(model["loss"] for model in plain.objects.models) * _weights(plain.objects)
    rate = np.full(len(plain.frame), room / max(len(plain.frame), 1))
    if len(plain.frame) > room:
        rate *= (1 + np.nan_to_num(size / np.mean(size), nan=1)) / 2
        selector = Selector(plain.frame, percentiles)
        for inside in (selector.rows(piece.where) for piece in slices):
            rate = np.maximum(rate, inside * _SLICE_ROWS / max(inside.sum(), 1))
    key = plain.objects.shared["key"]
    taken = np.flatnonzero(chosen(mixed_bits(key), rate))
    taken = taken[~np.isin(key[taken], extreme[KEY].to_numpy())]
    frame = pl.concat([plain.frame[taken], extreme[plain.frame.columns]])
    stands_for = np.append(1 / (plain.rate * np.minimum(rate[taken], 1)), np.ones(len(extreme)))
    order = np.argsort(mixed_bits(frame[KEY].to_numpy() + np.uint64(1)))
    frame = frame[order]
    selector = Selector(frame, percentiles)
    regions = [Region(one.where, one.description, selector.rows(one.where), _parts(one, selector)) for one in slices]
    return Drawn(frame, _read(frame, layout, stands_for[order], sample), regions)


def _parts(piece: SliceResult, selector: Selector) -> list[Region]:
    """Their values are named only if the slice's own description names them all."""
    name = next((name for name, condition in piece.where.items() if isinstance(condition, list)), None)
    wheres = [piece.where | {name: value} for value in piece.where[name][:_MOST_PARTS]] if name else []
    public, vague = piece.description == describe(piece.where), f"part of {piece.description}"
    return [Region(where, describe(where) if public else vague, selector.rows(where)) for where in wheres]


def _weights(objects: Objects) -> Array:
    return np.ones(len(objects)) if objects.weight is None else objects.weight


def _read(frame: pl.DataFrame, layout: Layout, stands_for: Array, searched: Sample) -> Rows:
    task, objects, models = layout.task, layout.objects(frame), layout.comparison.names[: layout.models]
    # A group's rows stay together, or a repair would only have to recognise the group.
    fold = np.arange(len(frame)) % 2 == 0 if objects.group is None else chosen(mixed_bits(objects.group), 0.5)
    shared = objects.shared | {"weight": stands_for * _weights(objects), "fold": fold, "place": np.arange(len(frame))}
    reruns = [rerun["loss"] for rerun in objects.reruns]
    new, old = task.outputs(models[0], frame), task.outputs(models[-1], frame)
    if new is None or old is None or new.shape != old.shape:
        new, old = (model["loss"][:, None] for model in (objects.candidate, objects.models[-1]))
        return Rows("losses", new, old, shared, lambda losses, _: losses[:, 0], reruns=reruns)

    def loss_of(outputs: Array, shared: dict[str, Array]) -> Array:
        own = frame[shared["place"]] if layout.user_defined else frame  # only a user's loss reads it
        return layout.loss_of(models[0], own, shared, outputs)

    features = explanatory(Sample(frame, objects, 1.0), layout, layout.features, searched)
    features = [feature for feature in features if feature.members is None]  # a repair needs one bin for each row
    return Rows(_KINDS.get(task.kind, "numbers"), new, old, shared, loss_of, features, task.classes, reruns)
