"""Cuts a column into bins: ranges of its values, or its categories."""

from collections.abc import Iterator
from decimal import Decimal

import numpy as np
import polars as pl

from gate.core.objects import Array
from gate.data.unwrap import as_whole_numbers
from gate.data.values import TEXT, is_ordered, numbers, texts
from gate.slices.features import Feature

_BINS = 200


def binned(column: pl.Series, min_rows: int) -> Iterator[Feature]:
    """Whole numbers with many values may be codes, so they are searched both as ordered and as categories."""
    # Integers beyond 2^53 are codes, and as floats they would merge.
    if not is_ordered(column.dtype) or (column.dtype.is_integer() and (np.abs(numbers(column)) > 2**53).any()):
        yield from as_categories(column, min_rows)
        if column.dtype in TEXT and (whole := as_whole_numbers(column)) is not None:
            yield from as_ranges(whole)
        return
    for feature in as_ranges(column):
        yield feature
        if feature.labels != feature.tops and column.dtype.is_numeric() and _are_whole(numbers(column)):
            yield from as_categories(column, min_rows)


def as_ranges(column: pl.Series) -> list[Feature]:
    """One feature, or none where the column does not vary."""
    feature = _ordered(column, numbers(column))
    return [feature] if np.count_nonzero(feature.counts) > 1 else []


def as_categories(column: pl.Series, min_rows: int) -> list[Feature]:
    """One feature, or none where the column does not vary or no value is common."""
    feature = _categorical(column, min_rows)
    return [feature] if np.count_nonzero(feature.counts) > 1 else []


def _are_whole(values: Array) -> bool:
    return not any(((np.floor(part) < part) | (np.abs(part) > 2**53)).any() for part in (values[:100], values))


def _ordered(column: pl.Series, values: Array) -> Feature:
    missing = np.isnan(values)
    order = np.argsort(np.where(missing, np.inf, values) if missing.any() else values)  # NaN makes NumPy sort slowly
    order = order[~missing[order]] if missing.any() else order
    ordered = values[order]
    starts = np.flatnonzero(np.append(len(ordered) > 0, ordered[1:] != ordered[:-1]))
    if len(starts) > _BINS:
        # Both ends of the run of ties at a quantile are cuts too, so a common value gets a bin of its own.
        marks = ordered[np.arange(_BINS) * len(ordered) // _BINS]
        left, right = np.searchsorted(ordered, marks), np.searchsorted(ordered, marks, "right")
        common = right - left > len(ordered) / _BINS
        starts = np.searchsorted(ordered, _round_numbers(marks))
        starts = _distinct(np.sort(np.concatenate([[0], starts, left[common], right[common]])))
        starts = starts[starts < len(ordered)]
    sizes = np.diff(starts, append=len(ordered))
    codes = np.zeros(len(values), np.uint16)
    codes[order] = np.repeat(np.arange(1, len(starts) + 1, dtype=np.uint16), sizes)
    counts = np.append(missing.sum(), sizes)
    lows, tops = ordered[starts].tolist(), ordered[starts + sizes - 1].tolist()
    return Feature(column.name, codes, counts, True, lows, tops, column.dtype)


def _distinct(ordered: Array) -> Array:
    found: Array = np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])
    return found


def _round_numbers(marks: Array) -> Array:
    """The roundest number near each mark: real faults start at round numbers, and those make readable rules."""
    marks = _distinct(marks[np.abs(marks) < 1e300])
    middles = (marks[1:] + marks[:-1]) / 2
    low, high = middles[:-1], middles[1:]
    found: Array = high
    unit = 10 ** np.floor(np.log10(np.maximum(high - low, 1e-300)))
    for step in (unit, 5 * unit, 10 * unit, 50 * unit, 100 * unit):
        rounded = np.floor(high / step) * step
        found = np.where(rounded > low, rounded - unit * 1e-6, found)  # just below, whichever way the product rounded
    return found


def _categorical(column: pl.Series, min_rows: int) -> Feature:
    values = (column if column.dtype == pl.Boolean else texts(column)).alias("value")
    common = values.drop_nulls().value_counts().filter(pl.col("count") >= min_rows)
    labels = common.sort(["count", "value"], descending=[True, False])["value"][:60_000]
    coded = values.replace_strict(labels, pl.int_range(1, len(labels) + 1, eager=True), default=len(labels) + 1)
    codes = np.where(values.is_null().to_numpy(), 0, coded.to_numpy()).astype(np.uint16)
    shown = [int(Decimal(label)) for label in labels] if column.dtype.is_numeric() else labels.to_list()
    return Feature(column.name, codes, np.bincount(codes, minlength=len(labels) + 2), False, shown)
