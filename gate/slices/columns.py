"""The columns that may explain something, cut into bins."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from gate.core.objects import Array, Objects
from gate.data.sample import Sample
from gate.data.table import in_parallel
from gate.data.values import numbers
from gate.policy.where import describe
from gate.slices.binning import binned
from gate.slices.calendar import calendar_features
from gate.slices.derived import derived_features
from gate.slices.features import Feature
from gate.slices.leakage import copies, honest_features
from gate.tasks.layout import Layout

_CATEGORY_ROWS = 10
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|key|index|row|number|no))$|[a-z]I[dD]$")
_FEWEST_TO_TELL = 30
_THREADED_ROWS = 30_000


def searchable(sample: Sample, layout: Layout) -> list[str]:
    """The features that are no model's output. Of those that the policy lists, only plain copies are left out."""
    if "searchable" not in sample.cache:
        models = [layout.task.models[name] for name in layout.comparison.names[: layout.models]]
        given = sample.frame, layout.features, sample.objects
        sample.cache["searchable"] = (
            sorted(set(layout.features) - copies(*given))
            if layout.features_are_stated
            else honest_features(*given, [own[0] for own in models if len(own) == 1])
        )
    return list(sample.cache["searchable"])


def features_of(sample: Sample, layout: Layout, names: Collection[str], min_rows: int) -> list[Feature]:
    """All that a search may slice the sample by: these columns, what is derived from them, and the embeddings.

    They are made once for each sample. A category with fewer than `min_rows` rows is no slice.
    """
    if "features" not in sample.cache:
        stated = {column for one in layout.embeddings.values() if not one.guessed for column in one.columns}
        plain = sorted(set(layout.features) - stated)
        sample.cache["features"] = make_features(sample.frame, plain, 2) + derived_features(sample, layout)
    left_out = set(layout.features) - set(names)
    left_out |= {name for name, embedding in layout.embeddings.items() if not left_out.isdisjoint(embedding.columns)}
    wanted = (feature for feature in sample.cache["features"] if feature.name not in left_out)
    return [kept for feature in wanted if (kept := feature.without_rare(min_rows))]


def make_features(frame: pl.DataFrame, names: Sequence[str], min_rows: int) -> list[Feature]:
    """The columns' own values, and the calendar of each timestamp."""

    def features(column: pl.Series) -> list[Feature]:
        return [*binned(column, min_rows), *calendar_features(column, min_rows)]

    # On short columns, threads would only wait for each other.
    made = (in_parallel if len(frame) > _THREADED_ROWS else map)(features, map(frame.get_column, names))
    return [feature for own in made for feature in own]


def cut(frame: pl.DataFrame, names: Sequence[str]) -> list[Feature]:
    """Without ids. Text that differs in every row has no category large enough, and so drops out too."""
    return make_features(frame, [name for name in names if not _is_id(frame[name])], _CATEGORY_ROWS)


def explanatory(rows: Sample, layout: Layout, names: Sequence[str], searched: Sample) -> list[Feature]:
    """Without ids, and the columns that give the answer away: models' outputs, and functions of the target.

    If the sample that was `searched` has all the rows, its features serve again.
    """
    frame, keys, known = rows.frame, rows.objects.shared["key"], searched.objects.shared["key"]
    honest = [name for name in sorted(set(names) & set(searchable(searched, layout))) if not _is_id(frame[name])]
    places = np.searchsorted(known[:-1], keys)
    if not np.array_equal(known[places], keys):
        # Clusters would come out differently on other rows, and then one name would mean two things.
        derived = derived_features(rows, replace(layout, features=honest, embeddings={}))
        return _without_leaks(cut(frame, honest) + [one for one in derived if one.part != "near"], rows.objects)
    taken = (feature.take(places).without_rare(_CATEGORY_ROWS) for feature in features_of(searched, layout, honest, 2))
    return _without_leaks(list(filter(None, taken)), rows.objects)


def _without_leaks(features: list[Feature], objects: Objects) -> list[Feature]:
    if "target" not in objects.shared or len(objects) < _FEWEST_TO_TELL:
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
    below = np.zeros(len(feature.counts) + 1)
    feature.sums(rows, np.ones(len(feature.codes[rows])) if values is None else values).cumsum(out=below[1:])
    sums: Array = below[feature.scan.high] - below[feature.scan.low]
    return sums


def span_bins(feature: Feature, span: int) -> list[int]:
    return list(range(feature.scan.low[span], feature.scan.high[span]))


def in_words(feature: Feature, bins: Sequence[int]) -> str:
    return describe({feature.name: feature.condition(bins)})
