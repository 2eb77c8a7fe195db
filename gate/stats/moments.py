"""Sums that give the weighted means of per-object terms, and the covariance of those means.

The independent units are the objects or, with groups, buckets of whole groups. Either way the sums only add, so they
do not depend on row order and they merge across batches and machines.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import combinations_with_replacement
from operator import add

import numpy as np

from gate.core.objects import Array, Objects

_BLOCK = 2**15  # objects whose terms fit in the processor's cache
_BUCKETS, _FEWEST_BUCKETS = 8192, 64
FULLY_BUCKETED_SEGMENTS = 128
"""More segments than these get fewer buckets each, which bounds the memory."""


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
    products: Array
    """Segments x terms x terms."""
    buckets: Sequence[Array] = ()
    """For each way in which the rows are grouped, segments x buckets x terms."""

    def __add__(self, other: "Sums") -> "Sums":
        return self._with(np.add, other)

    def __sub__(self, other: "Sums") -> "Sums":
        return self._with(np.subtract, other)

    def _with(self, operation: np.ufunc, other: "Sums") -> "Sums":
        pairs = zip(self.buckets, other.buckets, strict=True)
        return Sums(
            operation(self.rows, other.rows),
            operation(self.total, other.total),
            operation(self.products, other.products),
            [operation(*pair) for pair in pairs],
        )

    def of_independent_rows(self, segment: int = 0) -> Moments:
        """As if there were no groups."""
        mean, covariance = self._sandwich
        weight, squares = float(self.total[segment, 0]), float(self.products[segment, 0, 0])
        return Moments(int(self.rows[segment]), mean[segment], covariance[segment], weight**2 / squares, weight)

    @cached_property
    @np.errstate(divide="ignore", invalid="ignore")  # a segment may be empty
    def _sandwich(self) -> tuple[Array, Array]:
        """The means and their linearised covariance, for all the segments at once."""
        (segments, size), weight = self.total.shape, self.total[:, :1]
        mean, centre = self.total[:, 1:] / weight, np.empty((segments, size - 1, size))
        centre[:, :, 0], centre[:, :, 1:] = -mean, np.eye(size - 1)
        bessel = np.where(self.rows > 1, self.rows / (self.rows - 1), np.nan)
        return mean, centre @ self.products @ centre.mT / weight[:, None] ** 2 * bessel[:, None, None]

    def moments(self, segment: int = 0) -> Moments:
        """With groups, the jackknife over buckets. Each further grouping adds what it shows beyond independent rows.

        That is the two-way covariance of Cameron, Gelbach and Miller (2011), kept positive.
        """
        plain = self.of_independent_rows(segment)
        if not self.buckets:
            return plain
        (first, *others), units = zip(*(_jackknife(cells[segment], plain) for cells in self.buckets), strict=True)
        covariance = first + sum(_positive_part(other - plain.covariance) for other in others)
        return replace(plain, covariance=covariance, units=min(units))


def _jackknife(cells: Array, plain: Moments) -> tuple[Array, float]:
    buckets = cells[cells[:, 0] > 1e-12 * plain.weight]
    count, rest = len(buckets), plain.weight - buckets[:, :1]
    shifts = (buckets[:, 1:] - buckets[:, :1] * plain.mean) / (rest if count > 1 else np.nan)
    return shifts.T @ shifts * (count - 1) / count, plain.weight**2 / float(buckets[:, 0] @ buckets[:, 0])


def _positive_part(matrix: Array) -> Array:
    """Without its negative eigenvalues. Terms are scaled first, so that their units do not matter."""
    if not np.isfinite(matrix).all():
        return matrix
    scale = np.sqrt(np.abs(matrix.diagonal()))
    scales = np.outer(*[np.where(scale > 0, scale, 1)] * 2)
    sizes, axes = np.linalg.eigh(matrix / scales)
    positive: Array = (axes * np.maximum(sizes, 0)) @ axes.T * scales
    return positive


def add_up(terms: Sequence[Array], objects: Objects, segment: Array | None = None, segments: int = 1) -> Sums:
    """`segment` gives each object's segment, where there are several."""
    step = _BLOCK * segments
    blocks = (slice(start, start + step) for start in range(0, max(len(objects), 1), step))
    return reduce(
        add,
        (
            _block_sums(
                [term[own] for term in terms], objects.take(own), None if segment is None else segment[own], segments
            )
            for own in blocks
        ),
    )


def _block_sums(terms: Sequence[Array], objects: Objects, segment: Array | None, segments: int) -> Sums:
    table = np.empty((len(terms) + 1, len(objects)))
    table[0] = 1
    for row, term in zip(table[1:], terms, strict=True):
        row[:] = term
    if objects.weight is not None:
        table *= objects.weight
    rows = np.array([len(objects)]) if segment is None else np.bincount(segment, minlength=segments)
    products = np.empty((segments, len(table), len(table)))
    for i, j in combinations_with_replacement(range(len(table)), 2):
        summed = table[i] @ table[j] if segment is None else np.bincount(segment, table[i] * table[j], segments)
        products[:, i, j] = products[:, j, i] = summed
    buckets = [_by_bucket(table, group, segment, segments) for group in objects.groupings]
    if objects.weight is None:
        return Sums(rows, products[:, 0], products, buckets)
    sums = [row.sum(keepdims=True) if segment is None else np.bincount(segment, row, segments) for row in table]
    return Sums(rows, np.stack(sums, axis=-1), products, buckets)


def _by_bucket(table: Array, group: Array, segment: Array | None, segments: int) -> Array:
    buckets = int(np.clip(FULLY_BUCKETED_SEGMENTS * _BUCKETS // segments, _FEWEST_BUCKETS, _BUCKETS))
    cell = (group % np.uint64(buckets)).astype(np.intp) + (0 if segment is None else segment * buckets)
    return np.stack([np.bincount(cell, row, segments * buckets) for row in table], -1).reshape(segments, buckets, -1)


def moments_of(terms: Sequence[Array], objects: Objects) -> Moments:
    return add_up(terms, objects).moments()
