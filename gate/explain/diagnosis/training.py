"""Features whose values are unlike any in the training table. Ordinary drift is left to the `shift` check."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from gate.core.objects import Array
from gate.core.wording import figure, percent, shorten
from gate.data.values import TEXT, is_plain, numbers, texts
from gate.explain.diagnosis.causes import Suspect
from gate.explain.diagnosis.rows import Rows

_FEWEST_ROWS = 10
_TIMES = 8  # no drift multiplies a feature's size, or its share of missing or new values, by this much


def unusual_inputs(training: pl.DataFrame, frame: pl.DataFrame, rows: Rows, names: Sequence[str]) -> list[Suspect]:
    """At most one finding for each feature. `frame` holds the features of `rows`."""
    shared = [name for name in names if name in training and is_plain(frame.schema[name])]
    found = (next(_findings(training[name], frame[name], rows), None) for name in shared)
    return [suspect for suspect in found if suspect]


def _findings(before: pl.Series, now: pl.Series, rows: Rows) -> Iterator[Suspect]:
    name, is_text = shorten(now.name), before.dtype in TEXT or now.dtype in TEXT
    old, new = (texts(one) if is_text else pl.Series(numbers(one)).fill_nan(None) for one in (before, now))

    def among(affected: Array, usual: float, words: str) -> Iterator[Suspect]:
        share = rows.mean(affected)
        if affected.all() and usual < 0.5:
            yield Suspect(now.name, f"{name} {words.format('every row')}.")
        elif affected.sum() >= _FEWEST_ROWS and share > _TIMES * (usual + 1 / len(old)):
            evidence = f"{name} {words.format(percent(share) + ' of the rows')}. {_damage(rows, affected)}"
            yield Suspect(now.name, evidence, affected)

    missing = old.null_count() / len(old)
    yield from among(new.is_null().to_numpy(), missing, f"is missing in {{}}, against {percent(missing)} in training")
    old, known = old.drop_nulls(), new.drop_nulls()
    if min(len(old), len(known)) < _FEWEST_ROWS or before.dtype.is_temporal() or now.dtype.is_temporal():
        return
    counts = old.unique_counts().to_numpy()
    if is_text:
        # Good and Turing: new values turn up about as often as values that training saw once.
        unseen = (~new.is_in(old.unique().implode())).fill_null(False).to_numpy()
        yield from among(unseen, (counts == 1).sum() / len(old), "has values that training never saw in {}")
    else:
        sizes = [np.abs(one.to_numpy()) for one in (old, known)]
        ratio = np.median(sizes[1][sizes[1] > 0]) / np.median(sizes[0][sizes[0] > 0]) if all(map(np.any, sizes)) else 1
        if not 1 / _TIMES < ratio < _TIMES:
            yield Suspect(now.name, f"{name} is {figure(float(ratio), 3)} times its size in training.")
        beyond = np.abs(new.to_numpy()) > _TIMES * sizes[0].max()
        yield from among(beyond, 0, f"is over {_TIMES} times its largest value in training in {{}}")
    # The latest year or period fills any table that was split off by time.
    is_latest = not is_text and known[0] >= old.max() and len(counts) > 2 and known[0] % 1 == 0
    if known.n_unique() == 1 and counts.max() < 0.9 * len(old) and not is_latest:
        yield Suspect(now.name, f"{name} has one value in every row, and varied in training.")


def _damage(rows: Rows, affected: Array) -> str:
    inside, outside = (rows.mean(rows.loss * part) / rows.mean(part) for part in (affected, ~affected))
    if outside == 0:
        return "The other rows have no loss."
    return f"Those rows have {figure(inside / outside, 2)} times the loss of the others."
