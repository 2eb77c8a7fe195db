"""Adds what depends on a whole series to each of its rows: the scales, the horizon, the level and the zeros."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from gate.core.objects import Array
from gate.data.sample import bits, mixed_bits
from gate.data.values import hashes, numbers
from gate.inputs.series import Axes
from gate.tasks.forecast.horizons import Clock
from gate.tasks.forecast.rows import in_order, is_first, numbered, numbered_series
from gate.tasks.forecast.scales import Basis, own_scales
from gate.tasks.scored import computed

SCALE, SQUARED_SCALE, BASIS, WINDOW, FLAW = map(computed, ("scale", "squared scale", "basis", "window", "flaw"))
SIZE = computed("size")
"""The mean size of the series' targets in this table; zero where it is constant or very short."""
UNPLACED, REPEATED, PAST = 1, 2, 3
"""The values of `FLAW`: a row lacks its series, time or cutoff; repeats another; or lies before its cutoff."""


@dataclass(frozen=True)
class Derive:
    """Is given all the rows of a series at once. A window is the forecasts of one series from one cutoff."""

    axes: Axes
    target: str
    season: int
    clock: Clock
    trained: pl.DataFrame | None
    """The training table's scales, by each window's `name` and `end`."""
    names: Mapping[str, str]
    """The column for each of `series`, `horizon`, `level` and `zeros` that is to be added."""

    def __call__(self, frame: pl.DataFrame) -> pl.DataFrame:
        axes = self.axes
        (series, names), times = numbered_series(frame, axes.series), numbers(frame[axes.time])
        cutoffs = numbers(frame[axes.cutoff]) if axes.cutoff else self._before_the_first(series, len(names), times)
        places, distinct = numbered(cutoffs)
        window, keys = _numbered_windows(series * len(distinct) + places)
        owners, ends = keys // max(len(distinct), 1), distinct[keys % max(len(distinct), 1)]
        scales = own_scales(series, len(names), times, numbers(frame[self.target]), self.season)[owners]
        size = (scales["level"] * (scales["basis"] < Basis.LEVEL)).fill_nan(0)
        if self.trained is not None:
            scales = _trained_first(pl.DataFrame({"name": names[owners], "end": ends}), self.trained, scales)
        made = {
            "series": lambda: names[series],
            "horizon": lambda: pl.Series(self.clock.steps(cutoffs, times).astype(np.int32)),
            "level": lambda: scales["level"].fill_nan(None)[window],
            "zeros": lambda: scales["zeros"].fill_nan(None)[window],
        }
        added = frame.hstack(
            [
                *(made[role]().alias(name) for role, name in self.names.items()),
                scales["scale"].fill_nan(0)[window].alias(SCALE),
                scales["squared"].fill_nan(0)[window].alias(SQUARED_SCALE),
                size[window].alias(SIZE),
                scales["basis"][window].alias(BASIS),
                pl.Series(WINDOW, mixed_bits(hashes(names)[owners] + bits(ends)).view(np.int64)[window]),
                pl.Series(FLAW, self._flaws(frame, window, times, cutoffs)),
            ]
        )
        first = [self.names["horizon"]] if "horizon" in self.names else []  # which is where the report then opens
        return added[list(dict.fromkeys([*first, *added.columns]))]

    def _before_the_first(self, series: Array, count: int, times: Array) -> Array:
        """Without a column of cutoffs, each series is taken to be forecast once."""
        first = np.full(count, np.nan)
        np.fmin.at(first, series, times)
        cutoffs: Array = (first - self.clock.step)[series]
        return cutoffs

    def _flaws(self, frame: pl.DataFrame, window: Array, times: Array, cutoffs: Array) -> Array:
        flaws, keys = np.zeros(len(frame), np.int8), window
        own = self.axes.horizon if self.axes.cutoff is None else None
        for values in (times, *([hashes(frame[own])] if own else [])):
            places, distinct = numbered(values)
            keys = keys * len(distinct) + places
        order = in_order(keys)
        flaws[order] = REPEATED * ~is_first(keys[order])
        flaws[times < cutoffs] = PAST
        flaws[~np.isfinite(times + cutoffs)] = UNPLACED
        for name in (name for name in self.axes.series if frame[name].has_nulls()):
            flaws[frame[name].is_null().to_numpy()] = UNPLACED
        return flaws


def _numbered_windows(keys: Array) -> tuple[Array, Array]:
    starts = np.flatnonzero(is_first(keys))
    distinct, runs = np.unique(keys[starts], return_inverse=True)
    return np.repeat(runs, np.diff(starts, append=len(keys))), distinct


def _trained_first(windows: pl.DataFrame, trained: pl.DataFrame, own: pl.DataFrame) -> pl.DataFrame:
    found = windows.join(trained, on=["name", "end"], how="left", maintain_order="left").fill_nan(None)
    usable = (found["basis"] <= Basis.STEP).fill_null(False)
    own = own.with_columns(basis=pl.col("basis").clip(int(Basis.NEW)))
    return pl.DataFrame(
        [
            *(found[name].fill_null(own[name]) for name in ("level", "zeros")),
            *(found[name].zip_with(usable, own[name]) for name in ("scale", "squared", "basis")),
        ]
    )
