"""Asks the models themselves which features they respond to, by shuffling one feature at a time."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl

from gate.core.objects import Array
from gate.core.wording import figure, listing, shorten
from gate.explain.diagnosis.causes import Suspect

_ROWS, _FEWEST_ROWS, _CALLED_ROWS = 300, 30, 6_000
_MATTERS = 0.03  # of a model's response to all features
_TIMES = 3


def sensitivities(outputs: Callable[[Any], Any], frame: pl.DataFrame, names: Sequence[str]) -> Array:
    """How far a model's outputs move, on average, when each feature comes from another row. It is called once."""
    rows = frame[: max(min(_ROWS, _CALLED_ROWS // (len(names) + 1)), _FEWEST_ROWS)]
    others = np.roll(np.arange(len(rows)), 1)
    stacked = pl.concat([rows, *(rows.with_columns(rows[name].gather(others)) for name in names)])
    found = np.asarray(outputs(stacked.to_pandas())).reshape(len(names) + 1, -1)
    moved: Array = (np.abs(found[1:] - found[0]) if found.dtype.kind == "f" else found[1:] != found[0]).mean(axis=1)
    return np.nan_to_num(moved, posinf=0)


def responds_to(moved: Array, names: Sequence[str]) -> str:
    leading = [place for place in np.argsort(-moved, kind="stable") if moved[place] > _MATTERS * moved.sum()]
    return (
        listing([f"{shorten(names[place], 50)} ({moved[place] / moved.sum():.0%})" for place in leading], 5)
        or "nothing"
    )


def changed_responses(new: Array, old: Array, names: Sequence[str]) -> list[Suspect]:
    """The features whose response grew or shrank several times more than the others' did."""
    matters = (new > _MATTERS * new.sum()) | (old > _MATTERS * old.sum())
    found = []
    for place in np.flatnonzero(matters).tolist():
        ratio, name = new[place] / old[place], shorten(names[place])
        others = np.delete(new / old, place)[np.delete(old, place) > 0]
        relative = ratio / (np.median(others) if len(others) else 1)
        if ratio == 0:
            found.append(Suspect(names[place], f"Shuffling {name} moves the baseline, and never the candidate."))
        elif np.isinf(ratio):
            found.append(Suspect(names[place], f"Shuffling {name} moves the candidate, and never the baseline."))
        elif max(ratio, relative) < 1 / _TIMES or min(ratio, relative) > _TIMES:
            evidence = f"Shuffling {name} moves the candidate {figure(ratio, 2)} times as far as the baseline."
            found.append(Suspect(names[place], evidence))
    return found
