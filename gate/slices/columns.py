"""The columns that may explain something, cut into bins."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from gate.core.objects import Array, Objects
from gate.data.table import in_parallel
from gate.data.values import numbers
from gate.policy.where import describe
from gate.slices.calendar import calendar_features
from gate.slices.features import Feature, binned
from gate.slices.leakage import honest_features

_CATEGORY_ROWS = 10
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|key|index|row|number|no))$|[a-z]I[dD]$")
_FEWEST_TO_TELL = 30
_THREADED_ROWS = 30_000


def make_features(frame: pl.DataFrame, names: Sequence[str], min_rows: int) -> list[Feature]:
    """All that a search may slice these columns by. A category with fewer than `min_rows` rows is no slice."""

    def features(column: pl.Series) -> list[Feature]:
        return [*binned(column, min_rows), *(calendar_features(column, min_rows) if column.dtype.is_temporal() else ())]

    # On short columns, threads would only wait for each other.
    made = (in_parallel if len(frame) > _THREADED_ROWS else map)(features, frame[list(names)])
    return [feature for own in made for feature in own]


def cut(frame: pl.DataFrame, names: Sequence[str]) -> list[Feature]:
    """Without ids. Text that differs in every row has no category large enough, and so drops out too."""
    return make_features(frame, [name for name in names if not _is_id(frame[name])], _CATEGORY_ROWS)


def explanatory(frame: pl.DataFrame, names: Sequence[str], objects: Objects) -> list[Feature]:
    """Also without the columns that give the answer away: copies of an error, and functions of the target."""
    features = cut(frame, honest_features(frame, names, objects))
    if "target" not in objects.shared or len(frame) < _FEWEST_TO_TELL:
        return features
    order = np.argsort(objects.shared["target"], kind="stable")
    leaks = {feature.name for feature in features if not feature.part and _follows(feature.codes[order])}
    return [feature for feature in features if feature.name not in leaks]


def _is_id(column: pl.Series) -> bool:
    """Whole numbers that never repeat, and either count the rows or are named like an id."""
    if not column.dtype.is_numeric() or len(column) < _FEWEST_TO_TELL:
        return False
    values = numbers(column)
    if not (np.isfinite(values) & (np.floor(values) == values)).all() or column.n_unique() < len(column):
        return False
    return bool(np.ptp(values) < 2 * len(values) or _ID_NAME.search(column.name))


def _follows(codes: Array) -> bool:
    """Whether each bin is one unbroken run. In the target's order that holds for its logarithm, bands or names."""
    present = codes[codes > 0]
    bins = np.count_nonzero(np.bincount(present))
    return bool(bins > 1 and np.count_nonzero(present[1:] != present[:-1]) == bins - 1)


def span_sums(feature: Feature, rows: Array | slice, values: Array | None = None) -> Array:
    """For each run of bins in `feature.scan`, the number of these rows in it, or the sum of their values."""
    below = np.append(0, np.cumsum(feature.sums(rows, np.ones(len(feature.codes[rows])) if values is None else values)))
    sums: Array = below[feature.scan.high] - below[feature.scan.low]
    return sums


def span_bins(feature: Feature, span: int) -> list[int]:
    return list(range(feature.scan.low[span], feature.scan.high[span]))


def in_words(feature: Feature, bins: Sequence[int]) -> str:
    return describe({feature.name: feature.condition(bins)})
