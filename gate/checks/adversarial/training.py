"""Sets a training table against the evaluation rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from operator import add
from typing import Any

import numpy as np
import polars as pl

from gate.checks.adversarial.classifier import Classifier, Dataset, fit, subsample
from gate.checks.base import UndefinedError
from gate.core import limits
from gate.core.objects import Objects
from gate.core.wording import listing
from gate.data.names import Finder, folded
from gate.data.read import open_table
from gate.data.sample import KEY, Sample, keys
from gate.data.table import ROW
from gate.data.top import Top, top
from gate.data.unwrap import as_written, unwrapped
from gate.data.values import TEXT, hashes, is_plain, numbers, texts
from gate.slices.columns import cut
from gate.tasks.layout import Layout


@dataclass(frozen=True)
class Shift:
    classifier: Classifier
    """The evaluation rows are the marked ones."""
    alike: pl.DataFrame
    """The training rows that are most like them, the likest first."""
    absent: list[str]
    """Features that the training table lacks."""


def compare(
    train: Any, engine: str | None, sample: Sample, layout: Layout, features: Sequence[str], export: float
) -> Shift:
    training = training_sample(train, engine, sample.frame.schema, layout)
    names = sorted(name for name in features if name in training)
    if not names:
        raise UndefinedError(f"the training table has none of the features {listing(features)}")
    both = pl.DataFrame([_stacked(training[name], sample.frame[name]) for name in names])
    marked = np.arange(len(both)) >= len(training)
    shared = {}
    if layout.group:  # a training table without the column is taken to have independent rows
        own = hashes(training[layout.group], as_text=True) if layout.group in training else training[KEY].to_numpy()
        shared["group"] = np.concatenate([own, sample.objects.shared["group"]])
    classifier = fit(Dataset(cut(both, names), marked, shared, subsample(marked, len(names))))
    scores = classifier.scores[~marked]
    count = max(round(export * len(training) if export < 1 else export), 1)
    hidden = set(sample.frame.columns) - set(as_written(sample.frame).columns)
    alike = training[np.argsort(-scores, kind="stable")[:count]].drop(KEY, *hidden, strict=False)
    if "row" not in alike:
        alike = alike.rename({ROW: "row"}, strict=False)
    return Shift(classifier, alike.drop(ROW, strict=False), [name for name in features if name not in training])


def training_sample(train: Any, engine: str | None, schema: Mapping[str, pl.DataType], layout: Layout) -> pl.DataFrame:
    """Random rows in random order. Only the evaluation table's columns are kept, so excluded ones stay out."""
    wanted = [*layout.key, *filter(None, (layout.task.target, layout.group, layout.weight)), *layout.features]
    table = open_table(train, text=[name for name in wanted if schema[name] in TEXT], engine=engine)
    values = {folded(name) for name in layout.features if schema[name] not in TEXT}
    alike = [name for name in table.schema if folded(name) in values]
    table = unwrapped(table, alike, ordered=alike)
    finder = Finder(table.name, [name for name, dtype in table.schema.items() if is_plain(dtype)])
    spelt = {name if name in finder.columns else finder.first([folded(name)]): name for name in wanted}
    names = {theirs: ours for theirs, ours in spelt.items() if theirs}
    if not names:
        return pl.DataFrame()
    size = min(
        limits.SEARCH_OBJECTS,
        limits.SEARCH_CELLS // (2 * len(names)),
        limits.SEARCH_BYTES // table.row_bytes(list(names)),
    )
    frame = table.fold(list(names), partial(_random_rows, names, size), add).frame
    if frame.is_empty():
        raise UndefinedError("the training table has no rows")
    return pl.DataFrame([frame[name] for name in (ROW, *names.values(), KEY) if name in frame])


def _random_rows(names: Mapping[str, str], size: int, batch: pl.DataFrame) -> Top:
    frame, identity = batch.rename(dict(names)), np.zeros(len(batch), np.uint64)
    for name in sorted(names.values()):
        identity = identity * np.uint64(31) + hashes(frame[name])
    key = keys(identity, Objects({"residual": np.zeros(len(frame))}, None, {}))
    return top(size, frame.with_columns(pl.Series(KEY, key)), None, np.zeros(len(frame)), key)


def _stacked(*columns: pl.Series) -> pl.Series:
    """In one type, so that how each table was stored is no difference between them."""
    dtypes = [column.dtype for column in columns]
    if all(dtype.is_temporal() for dtype in dtypes):
        return pl.concat([column.cast(pl.Datetime("us")) for column in columns])
    if dtypes == [pl.Boolean] * 2:
        return pl.concat(columns)
    if any(dtype in TEXT for dtype in dtypes):
        return pl.concat([texts(column) for column in columns])
    joined = pl.Series(columns[0].name, np.concatenate([numbers(column) for column in columns]))
    return joined.cast(pl.Float32) if pl.Float32 in dtypes else joined
