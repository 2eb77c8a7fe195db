"""The rows with the highest scores. Ties go by key, so row order does not matter."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from gate.core.objects import Array
from gate.data.sample import KEY, rows_of

_SCORE = "__gate_score"
SEGMENT = "__gate_segment"


@dataclass(frozen=True)
class Top:
    size: int
    """For each segment."""
    frame: pl.DataFrame

    def __add__(self, other: "Top") -> "Top":
        both = pl.concat([self.frame, other.frame])
        return Top(
            self.size, both[_ranked(both[_SCORE].to_numpy(), both[KEY].to_numpy(), both[SEGMENT].to_numpy(), self.size)]
        )


def top(
    size: int, frame: pl.DataFrame, rows: Array | None, score: Array, key: Array, segment: Array | None = None
) -> Top:
    """`rows` says which rows of the frame the other arrays are about."""
    if segment is None:
        near = _highest(score, key, size)
        segment = np.zeros(len(score), np.intp)
        best = near[_ranked(score[near], key[near], segment[near], size)]
    else:
        best = _ranked(score, key, segment, size)
    picked = rows_of(frame, best if rows is None else rows[best])
    return Top(size, picked.hstack([pl.Series(_SCORE, score[best]), pl.Series(SEGMENT, segment[best])]))


def _highest(score: Array, key: Array, size: int) -> Array:
    if not 0 < size < len(score):
        return np.arange(min(size, len(score)))
    cut = np.partition(score, -size)[-size]
    above, tied = np.flatnonzero(score > cut), np.flatnonzero(score == cut)
    room = size - len(above)
    return np.concatenate([above, tied[np.argpartition(key[tied], room - 1)[:room]]])


def _ranked(score: Array, key: Array, segment: Array, size: int) -> Array:
    order = np.lexsort((key, -score, segment))
    ordered = segment[order]
    return order[np.arange(len(order)) - np.searchsorted(ordered, ordered) < size]
