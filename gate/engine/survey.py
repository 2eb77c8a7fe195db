"""The first pass: refuses rows that cannot be judged, and finds the scale of the losses."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import polars as pl

from gate.core.context import Context
from gate.core.objects import Array
from gate.core.problems import GateError
from gate.core.wording import counted, listing
from gate.data.join import FIRST_IDS
from gate.data.table import ROW, Table
from gate.data.values import texts
from gate.tasks.layout import Layout

_MOST_FAULTS = 10
_OUTLIERS = 1000


@dataclass
class _Survey:
    read: int
    rows: int
    sums: Array = field(default_factory=lambda: np.zeros(7))
    """Weights; weighted losses of the first and the last model, and targets; squared rises; and the two below."""
    largest: Array = field(default_factory=lambda: np.zeros((2, 0)))
    """The highest losses of the last model, and the highest squared falls."""
    faults: Counter[tuple[str, str]] = field(default_factory=Counter)
    first: dict[tuple[str, str], list[tuple[int, str]]] = field(default_factory=dict)

    def merge(self, other: "_Survey") -> "_Survey":
        first = {
            key: sorted(self.first.get(key, []) + other.first.get(key, []))[:FIRST_IDS]
            for key in self.first | other.first
        }
        return _Survey(
            self.read + other.read,
            self.rows + other.rows,
            self.sums + other.sums,
            _highest(np.hstack([self.largest, other.largest])),
            self.faults + other.faults,
            first,
        )


def survey(table: Table, layout: Layout) -> tuple[Context, int]:
    """The table's context, and the number of rows that were left out."""
    found = table.fold(layout.core, partial(_summarize, layout), _Survey.merge)
    if found.faults:
        if layout.key:  # ids are read only when there is something to point at
            found = table.fold([*layout.core, *layout.key], partial(_summarize, layout), _Survey.merge)
        raise _refusal(table.name, found)
    if found.rows == 0:
        left = f": all {found.read:,} have no target or no weight" if found.read else ""
        raise GateError(f"{table.name} has no rows to judge{left}.")
    weight, loss, last, target, rise, plain, fall = map(float, found.sums)
    context = Context(
        rows=found.rows,
        loss=loss / weight,
        baseline_loss=last / weight if layout.models == 2 else None,
        target=target / weight,
        weight=weight,
        typical_loss=last / weight * _share_without_outliers(plain, found.largest[0], found.rows),
        rise_rms=math.sqrt(rise / found.rows),
        fall_rms=math.sqrt(fall / found.rows * _share_without_outliers(fall, found.largest[1], found.rows)),
    )
    return context, found.read - found.rows


def _summarize(layout: Layout, batch: pl.DataFrame) -> _Survey:
    frame = layout.judged(batch)
    found = _Survey(len(batch), len(frame))
    for fault in layout.faults(frame):
        if count := int(np.count_nonzero(fault.rows)):
            found.faults[fault.what, fault.advice] = count
            found.first[fault.what, fault.advice] = _places(frame.filter(fault.rows), layout.key)
    if found.faults or frame.is_empty():
        return found
    objects = layout.objects(frame)
    weight = np.ones(len(frame)) if objects.weight is None else objects.weight
    losses = [model["loss"] for model in objects.models]
    rise = np.zeros(len(frame)) if objects.baseline is None else objects.rise
    extremes = np.stack([losses[-1], rise * np.minimum(rise, 0)])
    target = objects.shared["target"] @ weight if "target" in objects.shared else 0
    found.sums = np.array(
        [weight.sum(), losses[0] @ weight, losses[-1] @ weight, target, rise @ rise, *extremes.sum(axis=1)]
    )
    found.largest = _highest(extremes)
    return found


def _highest(values: Array) -> Array:
    return values if values.shape[1] <= _OUTLIERS else np.partition(values, -_OUTLIERS)[:, -_OUTLIERS:].copy()


def _share_without_outliers(total: float, highest: Array, rows: int) -> float:
    """The part of a total to keep: at most twice what it would be with its highest 0.2% capped at the next value.

    One sentinel such as 99999 would otherwise raise every floor that is a share of the typical loss.
    """
    capped = np.sort(highest)[-max(rows // 500, 1) - 1 :]
    rest = total - float((capped - capped[0]).sum())
    return min(2 * rest / total, 1.0) if capped[0] > 0 and rest > 0 else 1.0


def _places(rows: pl.DataFrame, key: Sequence[str]) -> list[tuple[int, str]]:
    """The number and the id of the first rows. A table may lack either an order or a key."""
    parts = [texts(rows[name]).fill_null("") for name in key if name in rows]
    ids = pl.select(pl.concat_str(parts, separator=" / ")).to_series() if parts else pl.Series([""] * len(rows))
    if ROW not in rows:
        return [(0, name) for name in ids.sort()[:FIRST_IDS]]
    return list(zip(rows[ROW][:FIRST_IDS], ids, strict=False))


def _refusal(table: str, found: _Survey) -> GateError:
    problems, private = [], []
    for what, advice in sorted(found.faults)[:_MOST_FAULTS]:
        count, first = found.faults[what, advice], found.first[what, advice]
        rows = [f"row {row}" for row, _ in first if row]
        places = f": {listing(rows)}{', ...' if count > len(rows) else ''}" if rows else ""
        problems.append(f"{table}: {what} in {counted(count, 'row')}{places}. {advice}")
        private += [f"{what}: the ids {listing(ids)}" for ids in [[name for _, name in first if name]] if ids]
    return GateError(*problems, private=private)
