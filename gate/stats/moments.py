"""Sums that give the weighted means of per-object terms, and the covariance of those means.

The independent units are the objects or, with groups, buckets of whole groups. Either way the sums only add, so they
do not depend on row order and they merge across batches and machines.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gate.core.objects import Array, Objects


@dataclass(frozen=True)
class Moments:
    rows: int
    mean: Array
    covariance: Array
    units: float
    """The effective number of independent units (Kish): the rows, when nothing is grouped or weighted."""
    weight: float


@dataclass(frozen=True)
class Sums:
    """For each of several segments, sums of (weight, weight * term, ...)."""

    rows: Array
    total: Array
    spread: Array
    """Without groups the sums of products, segments x terms x terms; with them segments x buckets x terms."""
    grouped: bool

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(self.rows + other.rows, self.total + other.total, self.spread + other.spread, self.grouped)

    def moments(self, segment: int = 0) -> Moments:
        """The linearised (sandwich) covariance; with groups, the jackknife over buckets."""
        total, spread = self.total[segment], self.spread[segment]
        weight, mean = total[0], total[1:] / total[0]
        if self.grouped:
            buckets = spread[spread[:, 0] > 0]
            count, units = len(buckets), weight**2 / (buckets[:, 0] @ buckets[:, 0])
            rest = weight - buckets[:, :1]
            shifts = (buckets[:, 1:] - buckets[:, :1] * mean) / np.where(rest > 0, rest, np.nan)  # one group: no answer
            covariance = shifts.T @ shifts * (count - 1) / count
        else:
            count, units = int(self.rows[segment]), weight**2 / spread[0, 0]
            centre = np.column_stack([-mean, np.eye(len(mean))])
            covariance = centre @ spread @ centre.T / weight**2 * (count / (count - 1) if count > 1 else np.nan)
        return Moments(int(self.rows[segment]), mean, covariance, float(units), float(weight))


def add_up(terms: Sequence[Array], objects: Objects, segment: Array | None = None, segments: int = 1) -> Sums:
    """`segment` gives each object's segment, where there are several."""
    table = np.empty((len(terms) + 1, len(objects)))
    table[0] = 1
    for row, term in zip(table[1:], terms, strict=True):
        row[:] = term
    if objects.weight is not None:
        table *= objects.weight
    rows = np.array([len(objects)]) if segment is None else np.bincount(segment, minlength=segments)
    if objects.group is not None:
        buckets = int(np.clip(2**20 // segments, 64, 8192))
        cell = (objects.group % np.uint64(buckets)).astype(np.intp) + (0 if segment is None else segment * buckets)
        cells = np.stack([np.bincount(cell, row, segments * buckets) for row in table], axis=-1)
        cells = cells.reshape(segments, buckets, -1)
        return Sums(rows, cells.sum(axis=1), cells, grouped=True)
    products = np.empty((segments, len(table), len(table)))
    for i, j in zip(*np.triu_indices(len(table)), strict=True):
        summed = table[i] @ table[j] if segment is None else np.bincount(segment, table[i] * table[j], segments)
        products[:, i, j] = products[:, j, i] = summed
    if objects.weight is None:
        return Sums(rows, products[:, 0], products, grouped=False)
    sums = [row.sum(keepdims=True) if segment is None else np.bincount(segment, row, segments) for row in table]
    return Sums(rows, np.stack(sums, axis=-1), products, grouped=False)


def moments_of(terms: Sequence[Array], objects: Objects) -> Moments:
    return add_up(terms, objects).moments()
