"""The rows that the report's explorer works from: the whole table where it fits, and otherwise a weighted sample."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from pydantic_core import to_json

from gate.core.objects import Array, Objects
from gate.core.result import Result, Words
from gate.data.sample import KEY, Sample
from gate.data.select import Selector
from gate.data.values import texts
from gate.engine.measuring import Measured
from gate.explain.aggregates import Bins, Drivers, Explorer
from gate.explain.residual_plots import error_label
from gate.explain.samples import leading, with_features
from gate.policy.where import BOUNDS, describe
from gate.slices.columns import cut, in_words
from gate.slices.features import Feature
from gate.tasks.layout import Layout

# These keep the page under 2 MB, whatever the table.
_FIGURE_BYTES, _CELL_BYTES, _LABEL_BYTES = 560_000, 560_000, 450_000
_BYTES_OF_A_ROW = 44  # besides a letter for each feature
_MOST_FEATURES, _MOST_COLUMNS, _LIST_ROWS = 600, 30, 200
_LONG_CELL, _CELL_LENGTH, _OUTPUT_LENGTH = 32, 200, 1_000
_OUTPUTS = {"ranking": "ranking", "text": "difference"}
_FIRST_CLASSES, _CLASS_ROWS = 12, 15
_LISTED = 50  # for each row that the policy's `samples` ask for
_RANGES, _MOST_VALUES = 10, 25


def explorer(
    measured: Measured, result: Result, extremes: Mapping[str, pl.DataFrame], drivers: Mapping[str, Drivers]
) -> Explorer:
    sample, layout, sizes = measured.sample, measured.scan.layout, measured.scan.samples
    assert sample is not None
    assert sizes is not None
    names = telling_first(layout, result, drivers)[:_MOST_FEATURES]
    room = _FIGURE_BYTES // (_BYTES_OF_A_ROW + len(names))
    drawn, stands_for = _drawn(sample.uniform(), room, result.rows)
    lists = {name: frame[:_LIST_ROWS][drawn.columns] for name, frame in extremes.items()}
    frame, keys = _lists_first(drawn, [*lists.values(), *_of_classes(sample, layout, result)])
    objects = layout.objects(frame)
    counted = np.zeros(len(frame))  # a row that is here only to be listed counts for nothing
    counted[_places(keys, drawn)] = stands_for
    complete = len(drawn) == result.rows

    most = _LISTED * max(sizes.worst, sizes.best, sizes.regressed)
    table, harm = _table(frame[:most], objects.take(slice(most)), layout, result.words, names)
    cells = _fitting(map(list, table.iter_rows()), _CELL_BYTES)
    places = {name: _places(keys, rows) for name, rows in lists.items()}
    bins = _pickable(frame, names, layout, result, Selector(frame, measured.scan.percentiles))
    return Explorer(
        complete=complete,
        features=bins[: len(_fitting((feature.labels for feature in bins), _LABEL_BYTES))],
        figures=_figures(objects, layout)
        | ({} if complete else {"stands_for": _rounded(pl.Series(counted), 3).to_list()}),
        error_label=error_label(layout, objects),
        columns=table.columns,
        cells=cells,
        classes=_class_places(objects, layout, result)[: len(cells)].tolist() if result.classes else [],
        harm_column=harm,
        output_column=_OUTPUTS.get(layout.task.name),
        lists={name: rows[rows < len(cells)].tolist() for name, rows in places.items()},
    )


def telling_first(layout: Layout, result: Result, drivers: Mapping[str, Drivers]) -> list[str]:
    regressed = [name for piece in result.slices if piece.kind == "regressed" for name in piece.where]
    driving = [driver.name for key in ("worst", "regressed") if key in drivers for driver in drivers[key].features]
    others = [name for piece in result.slices for name in piece.where]
    known = set(layout.features)
    return [name for name in dict.fromkeys([*regressed, *driving, *others, *layout.features]) if name in known]


def _drawn(sample: Sample, room: int, rows: int) -> tuple[pl.DataFrame, Array]:
    """Priority sampling (Duffield, Lund and Thorup, 2007), and how many of the table's rows each row stands for.

    It favours rows whose loss is large or changed much, since they decide a mean, and weights them down to match.
    """
    objects = sample.objects
    sizes = [objects.candidate["loss"], *([] if objects.baseline is None else [np.abs(objects.rise)])]
    size = 1 + sum(values / (values.mean() or 1) for values in sizes) * np.ones(len(objects))
    priority = size / ((objects.shared["key"] + 1.0) / (sample.rate * 2.0**64))
    order = np.argsort(-priority)
    chance = np.minimum(size / priority[order[room]], 1) if len(order) > room else np.ones(len(order))
    return sample.frame[order[:room]], rows / len(order) / chance[order[:room]]


def _class_places(objects: Objects, layout: Layout, result: Result) -> Array:
    """The place of each row's class in `result.classes`, or -1."""
    listed = {found.label: place for place, found in enumerate(result.classes)}
    places: Array = np.array([listed.get(name, -1) for name in layout.task.classes])[objects.shared["target"]]
    return places


def _of_classes(sample: Sample, layout: Layout, result: Result) -> Iterator[pl.DataFrame]:
    """The most harmed rows of the first classes, which may be too rare to be drawn."""
    if result.classes:
        objects, places = sample.objects, _class_places(sample.objects, layout, result)
        harm = objects.candidate["loss"] if objects.baseline is None else objects.rise
        for place in range(min(len(result.classes), _FIRST_CLASSES)):
            rows = np.flatnonzero(places == place)
            yield sample.frame[rows[np.argsort(-harm[rows], kind="stable")[:_CLASS_ROWS]]]


def _lists_first(drawn: pl.DataFrame, lists: Sequence[pl.DataFrame]) -> tuple[pl.DataFrame, Array]:
    """Each row once. The heads of all the lists come first, so that a cut takes only their ends."""
    rank = np.concatenate([np.arange(len(rows)) for rows in lists])
    frame = pl.concat([pl.concat(lists)[np.argsort(rank, kind="stable")], drawn])
    frame = frame.filter(pl.col(KEY).is_first_distinct())
    return frame, frame[KEY].to_numpy()


def _places(keys: Array, rows: pl.DataFrame) -> Array:
    order = np.argsort(keys)
    places: Array = order[np.searchsorted(keys[order], rows[KEY].to_numpy())]
    return places


def _figures(objects: Objects, layout: Layout) -> dict[str, list[Any]]:
    arrays = {
        prefix + name: model[name]
        for prefix, model in zip(("", "baseline_"), objects.models, strict=False)
        for name in (["loss"] if layout.task.kind == "labels" else ["loss", "error"])
        if name in model
    }
    if objects.weight is not None:
        arrays["weight"] = objects.weight
    figures = {name: _rounded(pl.Series(values, dtype=pl.Float64), 5).to_list() for name, values in arrays.items()}
    if objects.group is not None:
        figures["group"] = np.unique(objects.group, return_inverse=True)[1].tolist()
    return figures


def _pickable(
    frame: pl.DataFrame, names: Sequence[str], layout: Layout, result: Result, selector: Selector
) -> list[Bins]:
    """The explorer opens on the first: what a slice regressed on, or else the true class if there are several."""
    regressed = [piece.where for piece in result.slices if piece.kind == "regressed"]
    classes = [layout.task.target] if layout.task.classes and layout.task.target else []
    features: dict[tuple[str, str], Feature] = {}
    for feature in cut(frame, [*names, *classes] if regressed or len(layout.task.classes) < 3 else [*classes, *names]):
        features.setdefault((feature.name, feature.part), feature)  # whole numbers as ranges, and not again as codes
    # A slice on words or on a weekday cannot be read off its columns' own values, so each is a feature too.
    bins = [
        Bins(
            f"slice {place}",
            [describe(where), f"all other {result.words.objects}"],
            np.where(selector.rows(where), b"A", b"B").tobytes().decode(),
            ordered=True,
        )
        for place, where in enumerate(regressed, 1)
    ]
    plain = all(
        (name, "") in features and not (isinstance(condition, dict) and condition.keys() - BOUNDS.keys())
        for where in regressed[:1]
        for name, condition in where.items()
    )
    own = [*map(_bins, features.values())]
    return [*own[:1], *bins, *own[1:]] if plain else [*bins, *own]


def _bins(feature: Feature) -> Bins:
    """Ranges that hold about equal shares of the rows, or the commonest categories."""
    size, counts = len(feature.counts), feature.counts
    if not feature.ordered:
        joined = np.minimum(np.arange(size), min(_MOST_VALUES + 1, size - 1))
    elif size <= _MOST_VALUES:
        joined = np.arange(size)
    else:
        joined = np.append(0, 1 + (np.cumsum(counts[1:]) - counts[1:] // 2 - 1) * _RANGES // counts[1:].sum())
    used = np.unique(joined[counts > 0])
    labels = [
        in_words(feature, np.flatnonzero(joined == place).tolist())
        if feature.ordered or place < joined[-1]
        else "all other values"
        for place in used
    ]
    codes = (np.searchsorted(used, joined) + ord("A")).astype(np.uint8)[feature.codes]
    name = f"{feature.name}: {feature.part}" if feature.part else feature.name
    return Bins(name, labels, codes.tobytes().decode(), feature.ordered)


def _table(
    frame: pl.DataFrame, objects: Objects, layout: Layout, words: Words, features: Sequence[str]
) -> tuple[pl.DataFrame, str | None]:
    """The listed rows, with long text last so that it hides no figure, and the name of the last column of errors."""
    first, errors = leading(frame, objects, layout), _errors(objects, words)
    table = with_features([*first, *errors], frame, layout, features[:_MOST_COLUMNS])
    columns = [_cells(c, _OUTPUT_LENGTH if place < len(first) else _CELL_LENGTH) for place, c in enumerate(table)]
    harm = columns[len(first) + len(errors) - 1].name if errors else None
    columns[1:] = sorted(columns[1:], key=lambda c: c.dtype == pl.String and (c.str.len_chars() > _LONG_CELL).any())
    return pl.DataFrame(columns), harm


def _errors(objects: Objects, words: Words) -> list[pl.Series]:
    """The last of them says how much harm each row took. A task with a score of its own already shows the scores."""
    if objects.baseline is None:
        return [] if words.score else [pl.Series("loss", objects.candidate["loss"])]
    if words.score:
        return [pl.Series("change", -objects.rise if words.higher_is_better else objects.rise)]
    losses = {"loss": objects.candidate["loss"], "baseline_loss": objects.baseline["loss"], "loss_change": objects.rise}
    return [pl.Series(name, values) for name, values in losses.items()]


def _cells(column: pl.Series, length: int) -> pl.Series:
    if column.dtype.is_float():
        return _rounded(column, 5)
    # JavaScript would round a larger whole number.
    if column.dtype.is_integer() and not (column.cast(pl.Float64).abs() > 2**53).any():
        return column
    return texts(column).str.slice(0, length)


def _rounded(column: pl.Series, digits: int) -> pl.Series:
    """Whole digits are all kept. What is not finite becomes null."""
    values = column.cast(pl.Float64)
    short = values.round(0).zip_with(values.abs() >= 10**digits, values.round_sig_figs(digits))
    return short.set(~short.is_finite().fill_null(True), None)


def _fitting(items: Iterable[list[Any]], room: int) -> list[list[Any]]:
    """The first items, as many as fit in so many bytes of a page, which writes < as six letters."""
    kept = []
    for item in items:
        text = to_json(item)
        if (room := room - len(text) - 5 * text.count(b"<")) < 0:
            break
        kept.append(item)
    return kept
