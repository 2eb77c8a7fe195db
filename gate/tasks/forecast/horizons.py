"""How many steps ahead each forecast looks."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from gate.core.objects import Array

_DAY = 86_400e6
_UNEVEN = 0.15  # months differ in length by a tenth


@dataclass(frozen=True)
class Clock:
    """Times are numbers, as `data.values.numbers` gives them."""

    step: float
    skips_weekends: bool

    def steps(self, start: Array, end: Array) -> Array:
        """A cutoff that lies between two times is one step before the later."""
        if self.skips_weekends:
            first, last = (np.nan_to_num(times // _DAY + 1).astype("datetime64[D]") for times in (start, end))
            return np.busday_count(first, last)
        steps: Array = np.ceil(np.nan_to_num(end - start) / self.step - 2 * _UNEVEN)
        return steps.clip(-(2**31), 2**31 - 1)


def clock_of(pairs: pl.DataFrame, *, dated: bool) -> Clock:
    """From the table's distinct pairs of a `cutoff` and a `time`. The step is the usual gap between times."""
    pairs = pairs.drop_nans("time").sort("cutoff", "time")
    times = np.unique(pairs["time"].to_numpy())
    within = pairs.select(pl.col("time").diff().over("cutoff")).to_series().drop_nulls().to_numpy()
    leads = (pairs["time"] - pairs["cutoff"]).to_numpy()
    gaps = next((found for found in (within, np.diff(times), leads[leads > 0]) if len(found)), np.ones(1))
    usual = np.quantile(gaps, 0.5, method="lower")
    step = float(gaps[np.abs(gaps / usual - 1) <= _UNEVEN].mean())
    daily = dated and abs(step / _DAY - 1) < _UNEVEN
    return Clock(step, daily and bool(np.is_busday((times // _DAY).astype("datetime64[D]")).all()))
