"""Each series' scale: how far off the naive forecast, the value of one season before, is on its history.

That is the denominator of MASE (Hyndman and Koehler, 2006) and, squared, of RMSSE.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import polars as pl

from gate.core.objects import Array
from gate.data.values import numbers
from gate.inputs.series import Axes
from gate.tasks.forecast.rows import in_order, is_first, numbered, numbered_series

_ROUNDING = 1e-7  # a change below this share of the level is none
_FEWEST_OWN_CHANGES = 2  # one alone is too often nearly zero


class Basis(IntEnum):
    """What a scale was taken from, best first."""

    SEASON = 0
    STEP = 1
    """The history is no longer than a season, or repeats exactly, so the naive forecast is the value before."""
    NEW = 2
    """The training table gives none, so the table's own targets do."""
    LEVEL = 3
    """The series is constant or too short. The columns hold its level, which stands in."""
    ZERO = 4


@dataclass(frozen=True)
class History:
    """Known values, in the order of series and time."""

    series: Array
    values: Array
    part: Array
    """Which of the summaries each value first counts in. It also counts in the later ones of its series."""
    owners: Array
    """The series of each summary, in order."""

    def summaries(self, season: int, fewest: int = 1) -> pl.DataFrame:
        """The `level`, the share of `zeros`, the `scale`, the `squared` scale and their `basis`."""
        sums = {
            "rows": self._sum(None),
            "level": self._sum(np.abs(self.values)),
            "zeros": self._sum(self.values == 0),
        }
        for lag in {season, 1}:
            known, change = np.zeros(len(self.values), bool), np.zeros(len(self.values))
            known[lag:] = self.series[lag:] == self.series[:-lag]
            np.subtract(self.values[lag:], self.values[:-lag], out=change[lag:], where=known[lag:])
            sums[f"count {lag}"] = self._sum(known)
            sums[f"scale {lag}"] = self._sum(np.abs(change, out=change))
            sums[f"squared {lag}"] = self._sum(np.square(change, out=change))
        totals = pl.DataFrame(sums | {"owner": self.owners}).select(pl.col(list(sums)).cum_sum().over("owner"))
        level = pl.col("level") / pl.col("rows")

        def best(seasonal: pl.Expr, plain: pl.Expr, other: pl.Expr) -> pl.Expr:
            return pl.when(varies(season)).then(seasonal).when(varies(1)).then(plain).otherwise(other)

        def mean(name: str, lag: int) -> pl.Expr:
            return pl.col(f"{name} {lag}") / pl.col(f"count {lag}")

        def varies(lag: int) -> pl.Expr:
            return (pl.col(f"count {lag}") >= fewest) & (mean("scale", lag) > _ROUNDING * level)

        flat = pl.when(pl.col("level") > 0).then(int(Basis.LEVEL)).otherwise(int(Basis.ZERO))
        return totals.select(
            level=level,
            zeros=pl.col("zeros") / pl.col("rows"),
            scale=best(mean("scale", season), mean("scale", 1), level),
            squared=best(mean("squared", season), mean("squared", 1), level**2),
            basis=best(pl.lit(int(Basis.SEASON)), pl.lit(int(Basis.STEP)), flat).cast(pl.Int8),
        )

    def _sum(self, values: Array | None) -> Array:
        return np.bincount(self.part, values, len(self.owners)).astype(float)


def own_scales(series: Array, count: int, times: Array, targets: Array, season: int) -> pl.DataFrame:
    """A row for each series, from the table's own targets. A time under several cutoffs counts once."""
    rows = _one_for_each_time(series, times, targets)
    history = History(series[rows], targets[rows], series[rows], np.arange(count))
    return history.summaries(season, _FEWEST_OWN_CHANGES)


def trained_scales(windows: pl.DataFrame, axes: Axes, target: str, season: int, train: pl.DataFrame) -> pl.DataFrame:
    """For those of the windows whose series is among these training rows, from the rows up to each one's `end`."""
    series, names = numbered_series(train, axes.series)
    own = windows.join(names.to_frame().with_row_index("series"), on="name").sort("series", "end")
    times, targets, owners = numbers(train[axes.time]), numbers(train[target]), own["series"].to_numpy().astype(int)
    rows = _one_for_each_time(series, times, targets)
    series, (places, ends) = series[rows], numbered(own["end"].to_numpy())
    size = len(ends) + 1
    part = np.searchsorted(owners * size + places, series * size + np.searchsorted(ends, times[rows]))
    seen = np.append(owners, -1)[part] == series
    history = History(series[seen], targets[rows][seen], part[seen], owners)
    return own.select("name", "end").hstack(history.summaries(season))


def _one_for_each_time(series: Array, times: Array, targets: Array) -> Array | slice:
    """The rows with a target, in order. Of a target that was revised between cutoffs, the lowest counts."""
    known = np.isfinite(times) & np.isfinite(targets)
    same = series[1:] == series[:-1]
    if known.all() and ((times[1:] > times[:-1]) | ~same).all() and len(same) - same.sum() == series.max(initial=0):
        return slice(None) if isinstance(in_order(series), slice) else np.argsort(series, kind="stable")
    rows = np.flatnonzero(known)
    places, distinct = numbered(times[rows])
    keys = series[rows] * len(distinct) + places
    order = in_order(keys)
    rows, first = rows[order], is_first(keys[order])
    if (~first[1:] & (np.diff(targets[rows]) != 0)).any():
        rows = rows[np.lexsort((targets[rows], keys[order]))]
    return rows[first]
