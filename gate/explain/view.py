"""The rows that the report describes: a random sample, and with it the extreme rows of the whole table."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from gate.core.objects import Array, Objects
from gate.data.sample import KEY
from gate.engine.measuring import Measured
from gate.tasks.layout import Layout

_ROWS, _CELLS, _FEWEST_ROWS = 20_000, 2_000_000, 2_000
_EXTREME_ROWS = 100
_MOST_IMPROVED = 10


@dataclass(frozen=True)
class View:
    layout: Layout
    frame: pl.DataFrame
    objects: Objects
    stands_for: Array
    """How many rows of the table each row represents. An extreme row is only itself."""
    random: int
    """The rows up to here are the random sample."""
    extremes: dict[str, Array]
    """Where the `worst`, `best` and `regressed` rows are, the most extreme first."""

    @property
    def mass(self) -> Array:
        return self.stands_for if self.objects.weight is None else self.stands_for * self.objects.weight


def view_of(measured: Measured) -> View:
    sample, layout, rows = measured.sample, measured.scan.layout, measured.scan.context.rows
    assert sample is not None
    plain = sample.uniform(max(min(_ROWS, _CELLS // len(layout.everything)), _FEWEST_ROWS)).frame
    tops = {name: top.frame[:_EXTREME_ROWS] for name, top in measured.summary.tops.items() if isinstance(name, str)}
    parts = [top[plain.columns] for top in tops.values()]
    if sample.objects.baseline is not None:  # the baseline's own extremes, which the sample favours
        rise = sample.objects.rise
        count = min(_MOST_IMPROVED, len(rise))
        cut = min(np.partition(rise, count - 1)[count - 1], -np.finfo(float).tiny)
        parts.append(sample.frame[np.flatnonzero(rise <= cut)[:count]])
    special = pl.concat(parts).unique(KEY, maintain_order=True)
    frame = pl.concat([plain, special.filter(~np.isin(special[KEY].to_numpy(), plain[KEY].to_numpy()))], rechunk=True)
    key = frame[KEY].to_numpy()
    is_special = np.isin(key, special[KEY].to_numpy())
    stands_for = np.where(is_special, 1.0, (rows - len(special)) / max(len(frame) - len(special), 1))
    order = np.argsort(key)
    extremes = {name: order[np.searchsorted(key[order], top[KEY].to_numpy())] for name, top in tops.items()}
    return View(layout, frame, layout.objects(frame), stands_for, len(plain), extremes)
