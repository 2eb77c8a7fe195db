"""The best condition on one feature. Sums are complex: x in the real part, and x^2 in the imaginary one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gate.core.objects import Array
from gate.slices.features import Feature, Spans

SURE_PART = 3.0  # the z at which a category, or a further range, joins a group
_MOST_JOINED = 20


@dataclass(frozen=True, order=True)
class Condition:
    feature: int
    bins: tuple[int, ...]
    cost: float


def evidence_of(sums: Any, squares: Any) -> Any:
    return np.maximum(sums, 0) ** 2 / (2 * squares + 1e-12)


def condition_of(feature: int, spans: Spans, index: int) -> Condition:
    return Condition(feature, tuple(range(spans.low[index], spans.high[index])), float(spans.cost[index]))


class Block:
    """Some ordered features whose runs of bins are scored together: on a wide table, calls cost more than sums."""

    def __init__(self, features: Sequence[Feature], indexes: list[int]) -> None:
        self.indexes, self.features = indexes, [features[index] for index in indexes]
        self.bins = max(len(feature.counts) for feature in self.features) + 1
        shape = len(indexes), max(len(feature.scan.low) for feature in self.features)
        self.low, self.high, self.cost = np.zeros(shape, np.intp), np.zeros(shape, np.intp), np.full(shape, np.inf)
        for place, feature in enumerate(self.features):
            spans, own = feature.scan, np.s_[place, : len(feature.scan.low)]
            self.low[own], self.high[own] = spans.low + place * self.bins, spans.high + place * self.bins
            self.cost[own] = spans.cost

    def scores(self, rows: Array | slice, terms: Array) -> Array:
        """For each feature, the evidence of its best run less that run's cost."""
        totals = np.zeros((len(self.features), self.bins), complex)
        for own, feature in zip(totals[:, 1:], self.features, strict=True):
            np.add.at(own, feature.codes[rows], terms)
        np.cumsum(totals, axis=1, out=totals)
        scores: Array = (evidence_of_spans(totals, self.low, self.high, totals[0, -1]) - self.cost).max(axis=1)
        return scores


def evidence_of_spans(totals: Array, low: Array, high: Array, whole: complex) -> Array:
    """From running totals. A difference of two is only as exact as the whole is."""
    inside = totals.take(high) - totals.take(low)
    evidence: Array = evidence_of(inside.real, np.maximum(inside.imag, 1e-10 * whole.imag))
    return evidence


def best_categories(index: int, feature: Feature, rows: Array | slice, terms: Array) -> tuple[Condition, float]:
    """Categories that each stand out may form one group."""
    sums = feature.sums(rows, terms)[:-1]
    alone = evidence_of(sums.real, sums.imag)
    if feature.members is not None:
        alone[0] = -1  # its bin of missing values is empty
    sure = np.flatnonzero(alone > SURE_PART**2 / 2)
    order = (
        sure[np.argsort(-alone[sure], kind="stable")][:_MOST_JOINED] if len(sure) > 1 else alone.argmax(keepdims=True)
    )
    added = sums[order]
    if feature.members is not None and len(order) > 1:
        order, added = _without_overlap(feature.members[rows][:, order], order, terms)
    totals = np.cumsum(added)
    evidence = evidence_of(totals.real, totals.imag)
    costs = [math.log(2**size * max(math.comb(feature.categories, size + 1), 1)) for size in range(len(order))]
    best = int((evidence - costs).argmax())
    return Condition(index, tuple(sorted(order[: best + 1].tolist())), costs[best]), float(evidence[best])


def _without_overlap(members: Any, bins: Array, terms: Array) -> tuple[Array, Array]:
    """Bins that share rows, each next the one that adds most to those before it; and the sum that each adds."""
    members, left = members.T.tocsr(), terms.copy()
    chosen: list[int] = []
    added: list[complex] = []
    for _ in bins:
        sums = members @ left
        best = int(evidence_of(sums.real, sums.imag).argmax())
        if chosen and evidence_of(sums[best].real, sums[best].imag) <= SURE_PART**2 / 2:
            break
        chosen.append(best)
        added.append(sums[best])
        left[members.indices[members.indptr[best] : members.indptr[best + 1]]] = 0
    return bins[chosen], np.array(added)
