"""The few numbers of a row of probabilities that its errors depend on."""

from typing import NamedTuple

import numpy as np

from gate.core.objects import Array


class Digest(NamedTuple):
    total: Array
    """Rows that were rounded do not quite sum to 1."""
    own: Array
    """The true class's probability."""
    lowest: Array
    highest: Array
    label: Array
    """The first class with the highest probability."""
    squares: Array
    ahead: Array
    """How many classes rank above the true one, if that was asked for."""

    def merge(self, later: "Digest", first: int) -> "Digest":
        """With the digest of further classes, which are numbered from `first`."""
        return Digest(
            self.total + later.total,
            self.own + later.own,
            np.minimum(self.lowest, later.lowest),
            np.maximum(self.highest, later.highest),
            np.where(later.highest > self.highest, later.label + first, self.label),
            self.squares + later.squares,
            self.ahead,
        )


def digest_of(scores: Array, target: Array, *, ranks: bool = False) -> Digest:
    """A target outside the matrix's classes has the probability zero. Of equal scores, the first class ranks higher."""
    inside = (target >= 0) & (target < scores.shape[1])
    own = np.where(inside, scores[np.arange(len(scores)), target * inside], 0)
    highest, ahead = scores.max(axis=1), np.zeros(len(scores))
    if ranks:
        earlier = np.arange(scores.shape[1]) < target[:, None]
        ahead = np.count_nonzero((scores > own[:, None]) | ((scores == own[:, None]) & earlier), axis=1)
    return Digest(
        scores.sum(axis=1, dtype=float),
        own.astype(float),
        scores.min(axis=1),
        highest,
        (scores == highest[:, None]).argmax(axis=1),  # argmax across columns would copy them all
        np.einsum("ij,ij->i", scores, scores, dtype=float),
        ahead,
    )
