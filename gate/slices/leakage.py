"""Columns that were computed from a model's output, such as an error or a confidence.

Rows picked by such a column are picked by that model's noise, so even equal models would differ there.
"""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from gate.core.objects import Array, Objects, signed_error
from gate.data.values import TEXT, hashes, is_ordered, numbers
from gate.stats.dependence import rank_scores

_ROWS, _ASKED_ROWS, _FEWEST_ROWS = 1500, 300, 100
_FEW_VALUES = 20
_SURENESS = {"confidence", "conf", "probability", "proba", "prob", "logit", "logprob", "entropy", "uncertainty"}


def honest_features(
    frame: pl.DataFrame, names: Sequence[str], objects: Objects, model_columns: Sequence[str] = ()
) -> list[str]:
    """In name order. `model_columns` names the candidate's and the baseline's column, where each has just one."""
    head, columns = objects.take(slice(_ROWS)), _columns(frame, names)
    leaks = {
        *_copies(columns, head),
        *_functions(columns, head),
        *_winners(columns, head),
        *_twins(columns, head, model_columns),
    }
    return sorted(set(names) - leaks)


def copies(frame: pl.DataFrame, names: Sequence[str], objects: Objects) -> set[str]:
    """Only the columns that are plainly the target, a prediction or an error."""
    return set(_copies(_columns(frame, names), objects.take(slice(_ROWS))))


def _columns(frame: pl.DataFrame, names: Sequence[str]) -> dict[str, Array]:
    return {
        column.name: values
        for column in frame[:_ROWS].select(pl.selectors.by_name(names))
        if (values := _as_numbers(column)) is not None
    }


def _as_numbers(column: pl.Series) -> Array | None:
    if is_ordered(column.dtype) or column.dtype == pl.Boolean:
        return numbers(column)
    return hashes(column).astype(float) if column.dtype in TEXT and column.n_unique() <= _FEW_VALUES else None


def _copies(columns: dict[str, Array], objects: Objects) -> Iterator[str]:
    """Of the target, a prediction, an error, or the difference between the models."""
    answers = [objects.shared["target"]] if "target" in objects.shared else []
    for model in objects.models:
        answers += [model[name] for name in ("prediction", "loss", "error") if name in model]
        answers += [model["error"] ** 2] if "error" in model else []
    if objects.baseline is not None:
        answers += [objects.rise, signed_error(objects.candidate) - signed_error(objects.baseline)]
    names, values = list(columns), np.abs(list(columns.values())).reshape(len(columns), len(objects))
    for answer in (np.abs(answer, dtype=float) for answer in answers if answer.ndim == 1):
        likely = np.flatnonzero(np.isclose(values[:, :8], answer[:8], 1e-4, 0).all(axis=1))
        yield from (names[i] for i in likely if np.ptp(answer) > 0 and np.allclose(values[i], answer, 1e-4, 0))


def _functions(columns: dict[str, Array], objects: Objects) -> Iterator[str]:
    """Columns that one model's target and error all but fix, and the other's do not.

    Such a column is nearly the same in the row whose target and error are nearest. A group that the candidate broke
    looks like that too. But there the baseline has no errors of that kind, so it would not give the same column.
    """
    if objects.baseline is None or len(objects) < _FEWEST_ROWS or not columns:
        return
    target = objects.shared.get("target", np.zeros(len(objects)))
    errors = rank_scores(np.concatenate([signed_error(model) for model in objects.models])).reshape(2, -1)
    points = [rank_scores(target) + 1j * error for error in errors]
    own = [_nearest(place, place) for place in points]
    crossed = [_nearest(place, other) for place, other in zip(points[::-1], points, strict=True)]
    for name, values in columns.items():
        ranks = rank_scores(values)
        asked = ranks[: len(own[0])]
        gaps = [np.abs(asked - ranks[nearest]).mean() for nearest in own]
        model = int(np.argmin(gaps))
        is_fixed = gaps[model] < min(0.15 * np.abs(asked - np.roll(asked, 1)).mean(), gaps[1 - model] / 3)
        if is_fixed and 0.5 < ranks[crossed[model]].var() / asked.var() < 2:
            yield name


def _winners(columns: dict[str, Array], objects: Objects) -> Iterator[str]:
    """Columns that say without one exception which model won the row, where each wins about half, as equal ones do."""
    if objects.baseline is None or len(objects) < _FEWEST_ROWS:
        return
    worse, better = objects.rise > 0, objects.rise < 0
    if min(worse.sum(), better.sum()) > 0.4 * len(objects):
        for name, values in columns.items():
            if values[worse].min() > values[better].max() or values[worse].max() < values[better].min():
                yield name


def _nearest(asked: Array, among: Array) -> Array:
    """For the first few points, the nearest one of another row. A point is a complex number."""
    distance = np.abs(asked[:_ASKED_ROWS, None].astype(np.complex64) - among.astype(np.complex64))
    np.fill_diagonal(distance, np.inf)
    if len(np.unique(among.imag)) > _FEW_VALUES:  # rows with the very same output share a tree's leaf, and its features
        distance[distance == 0] = np.inf
    nearest: Array = distance.argmin(axis=1)
    return nearest


def _twins(columns: dict[str, Array], objects: Objects, model_columns: Sequence[str]) -> Iterator[str]:
    """Outputs that cannot be told from the prediction, as a label's confidence cannot. Only their names show them.

    Either the name is a model's with a word for sureness, or each model has such a column and the two differ as the
    models' losses do.
    """
    words = {name: set(_words(name)) for name in columns}
    models = [set(_words(column)) for column in model_columns]
    yield from (name for name, own in words.items() if any(own - model <= _SURENESS for model in models))
    if len(models) == 2:
        new, old = models[0] - models[1], models[1] - models[0]
        by_words, rise = {frozenset(own): name for name, own in words.items()}, rank_scores(objects.rise)
        for name, own in words.items():
            if new and new <= own and (twin := by_words.get(frozenset(own - new | old))):
                agreement = rank_scores(columns[name] - columns[twin]) @ rise
                yield from (name, twin) if abs(agreement) > 3 * np.sqrt(len(rise)) else ()


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.casefold()) or [name]
