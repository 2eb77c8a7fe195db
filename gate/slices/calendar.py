"""The hour, the weekday and the month of a timestamp, as features."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from gate.data.select import as_time, part_of
from gate.data.values import numbers
from gate.slices.binning import as_categories, as_ranges
from gate.slices.features import Feature

_DAYS = {"hour": 1, "weekday": 7, "month": 366}


def calendar_features(column: pl.Series, min_rows: int) -> Iterator[Feature]:
    """Each part whose cycle the table goes through more than once; within one cycle, a range of times says the same.

    A part is searched as ranges, such as 9 to 17, and as categories, since a night or a winter wraps round.
    """
    if not (column := as_time(column)).dtype.is_temporal():
        return
    times = numbers(column)
    times = times[~np.isnan(times)]
    days = np.ptp(times) / 86_400e6 if len(times) else 0
    for part, cycle in _DAYS.items():
        if days >= cycle and (part != "hour" or column.dtype == pl.Datetime):
            values = part_of(column, part)
            for feature in (*as_ranges(values), *as_categories(values, min_rows)):
                yield replace(feature, part=part)
