"""Numbers the series of a frame, and puts its rows in the order of time."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from gate.core.objects import Array
from gate.data.values import texts


def numbered_series(frame: pl.DataFrame, series: Sequence[str]) -> tuple[Array, pl.Series]:
    """Each row's series as a number from 0, and the name of each number. Rows of a series mostly come in runs."""
    if not series or frame.is_empty():
        return np.zeros(len(frame), np.int64), pl.Series("name", [""][: len(frame)], pl.String)
    changes = pl.any_horizontal(pl.col(name).ne_missing(pl.col(name).shift()) for name in _plain(series))
    parts = frame[list(series)]
    parts.columns = _plain(series)
    starts = np.flatnonzero(parts.select(changes).to_series().scatter(0, True).to_numpy())
    heads = pl.DataFrame([texts(part).fill_null("") for part in parts[starts]])
    runs = heads.select(name=pl.concat_str(pl.all(), separator=" / ")).to_series()
    names = runs.unique().sort()
    codes = runs.cast(pl.Enum(names)).to_physical().to_numpy().astype(np.int64)
    return np.repeat(codes, np.diff(starts, append=len(frame))), names


def _plain(names: Sequence[str]) -> list[str]:
    """Polars would take a name such as ^a$ for a pattern."""
    return [f"part {place}" for place in range(len(names))]


def numbered(values: Array) -> tuple[Array, Array]:
    """Each value's place among the distinct ones, and those. Quick where they are few."""
    distinct = pl.Series(values).unique().sort().to_numpy()
    return np.searchsorted(distinct, values), distinct


def in_order(keys: Array) -> Array | slice:
    """What sorts the keys. Most tables are sorted already."""
    return slice(None) if (keys[1:] >= keys[:-1]).all() else np.argsort(keys, kind="stable")


def is_first(ordered: Array) -> Array:
    """Whether each is the first of its value."""
    first = np.ones(len(ordered), bool)
    first[1:] = ordered[1:] != ordered[:-1]
    return first
