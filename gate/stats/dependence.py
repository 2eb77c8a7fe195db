"""Whether the rows of a group move together."""

import math
from dataclasses import dataclass

import numpy as np

from gate.core.objects import Array

_CAPPED = 10


@dataclass(frozen=True)
class Intraclass:
    correlation: float
    pairs: float
    """How many pairs of rows share a group."""
    of_neighbours: float
    """The same for pairs from one group and the next. A trend shows there too; a group's own effect does not."""
    breadth: float
    """The groups' own products u, as sum(u) / sqrt(sum(u^2)). One odd group cannot take it above 1."""

    @property
    def z(self) -> float:
        """About standard normal, for independent rows."""
        return self.correlation * math.sqrt(self.pairs)


def rank_scores(values: Array) -> Array:
    """Mid-ranks with a mean of 0 and a variance of 1, so that no outlier counts for more than any other row."""
    _, place, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - counts / 2)[place] - len(values) / 2
    scores: Array = ranks / (ranks.std() or 1)
    return scores


def standard_scores(values: Array) -> Array:
    """With a mean of 0 and a variance of 1. The ten furthest out are capped, so that no single row decides.

    Unlike ranks, they show that a rare event's residuals cancel within a group whose predictions are alike.
    """
    centred = values - np.median(values)
    cap = np.sort(np.abs(centred))[-_CAPPED:][0]
    capped = np.clip(centred, -cap, cap)
    scores: Array = (capped - capped.mean()) / (capped.std() or 1)
    return scores


def intraclass(scores: Array, group: Array) -> Intraclass:
    """Fisher's (1925) intraclass correlation: the mean product over all pairs of rows within a group.

    The scores have a mean of 0 and a variance of 1, and the groups are numbered from 0.
    """
    sizes, sums = np.bincount(group), np.bincount(group, scores)
    pairs = float(sizes @ (sizes - 1)) / 2
    products = sums**2 - np.bincount(group, scores**2)
    per_row = products / np.maximum(sizes, 1)
    return Intraclass(
        float(products.sum()) / (2 * pairs or math.inf),
        pairs,
        float(sums[1:] @ sums[:-1]) / (float(sizes[1:] @ sizes[:-1]) or math.inf),
        float(per_row.sum()) / (float(np.linalg.norm(per_row)) or math.inf),
    )
