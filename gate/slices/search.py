"""Finds the groups of rows in which a per-row number is most surely above zero.

A group's evidence is z = sum(x) / sqrt(sum(x^2)), which no single outlier can push above 1. Its score is z^2 / 2 less
the log of the number of rival rules of the same form: about minus the log of its corrected p-value. So a longer rule
wins only where it fits that much better.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import combinations
from typing import Any

import numpy as np

from gate.core.objects import Array
from gate.slices.features import Feature, Spans

_SEEDS = 4
_MOST_CONDITIONS = 3
_PAIRED_FEATURES = 32
_PAIRED_ROWS = 30_000
_SURE_CATEGORY = 3.0
_SURE_DROP = 1.0
SURE = 5.0  # a score whose corrected p-value is below 0.001
_WORTH_CONFIRMING = -3.0


@dataclass(frozen=True)
class Condition:
    feature: int
    bins: tuple[int, ...]
    cost: float


@dataclass(frozen=True)
class Found:
    conditions: tuple[Condition, ...]
    score: float


class Search:
    def __init__(self, features: Sequence[Feature], values: Array) -> None:
        """`values` are for the features' first rows, which may be fewer than all."""
        self.features = features
        self.codes = [feature.codes[: len(values)] for feature in features]
        self.x = values / (np.abs(values).max(initial=0) or 1)
        # Climbs from different seeds soon meet, and then ask the same questions.
        self._rows = lru_cache(32)(self._find_rows)
        self._best_extension = cache(self._find_best_extension)

    def distinct(self, most: int, *, every_pair: bool) -> Iterator[Found]:
        """The best group, then the best among the rows that are left, and so on."""
        for _ in range(most if self.features else 0):
            singles = sorted(self._extensions((), range(len(self.features))), key=lambda found: -found.score)
            ranked = [found.conditions[0].feature for found in singles]
            seeds = singles[:_SEEDS] + (self._pairs(ranked[:_PAIRED_FEATURES]) if every_pair else [])
            best = max(map(self._climb, seeds), key=lambda found: found.score, default=None)
            if best is None or best.score < max(_WORTH_CONFIRMING, 1 - self.cost(best.conditions)):
                return
            best = self._widened(self._sharpened(best))
            yield best
            self.x[self._rows(best.conditions)] = 0
            self._best_extension.cache_clear()

    def cost(self, conditions: Sequence[Condition]) -> float:
        """Rules of one, two and three conditions share the error rate as 1/2, 1/4 and 1/8."""
        return self._form_cost(len(conditions)) + sum(condition.cost for condition in conditions)

    def where(self, found: Found) -> dict[str, Any]:
        features = [(self.features[condition.feature], condition.bins) for condition in found.conditions]
        return {feature.name: feature.condition(bins) for feature, bins in sorted(features, key=lambda f: f[0].name)}

    def _form_cost(self, size: int) -> float:
        return math.log(2**size * max(math.comb(len(self.features), size), 1))

    def _find_rows(self, conditions: tuple[Condition, ...]) -> Any:
        rows: Any = slice(None)
        for condition in conditions:
            member = np.zeros(len(self.features[condition.feature].counts), bool)
            member[list(condition.bins)] = True
            inside = np.flatnonzero(member.take(self.codes[condition.feature][rows]))
            rows = inside if isinstance(rows, slice) else rows[inside]
        return rows

    def _extensions(
        self, kept: tuple[Condition, ...], features: Sequence[int], *, fine: bool = False
    ) -> Iterator[Found]:
        """For each feature, the best rule that adds a condition on it."""
        rows, taken = self._rows(kept), {self.features[condition.feature].name for condition in kept}
        x = self.x[rows]
        squares = x * x
        base = self._form_cost(len(kept) + 1) + sum(condition.cost for condition in kept)
        for index in features:
            feature = self.features[index]
            if feature.name not in taken:
                codes, size = self.codes[index][rows].astype(np.intp), len(feature.counts)
                sums, spread = np.bincount(codes, x, size), np.bincount(codes, squares, size)
                condition, evidence = _best(index, feature, feature.fine if fine else feature.scan, sums, spread)
                yield Found((*kept, condition), evidence - condition.cost - base)

    def _climb(self, found: Found) -> Found:
        """Drops, replaces or adds one condition at a time, while that raises the score."""
        for _ in range(4):
            conditions = found.conditions
            bases = (
                [conditions[:i] + conditions[i + 1 :] for i in range(len(conditions))] if len(conditions) > 1 else []
            )
            options = [self._scored(base) for base in bases]
            bases += [conditions] if len(conditions) < _MOST_CONDITIONS else []
            options += filter(None, map(self._best_extension, bases))
            best = max(options, key=lambda option: option.score, default=found)
            if best.score <= found.score + 1e-9:
                break
            found = best
        return found

    def _find_best_extension(self, base: tuple[Condition, ...]) -> Found | None:
        return max(self._extensions(base, range(len(self.features))), key=lambda found: found.score, default=None)

    def _scored(self, conditions: tuple[Condition, ...]) -> Found:
        x = self.x[self._rows(conditions)]
        return Found(conditions, float(_evidence(x.sum(), x @ x)) - self.cost(conditions))

    def _sharpened(self, found: Found) -> Found:
        """Moves each bound to the finest bins."""
        for _ in range(2 * len(found.conditions) - 1):
            first, *rest = found.conditions
            found = next(self._extensions(tuple(rest), [first.feature], fine=True))
        return found

    def _widened(self, found: Found) -> Found:
        """The surest rule is often the worst corner of a damaged group. This takes in neighbouring rows that are
        surely above zero themselves, as long as the whole stays sure."""
        for _ in range(2 * _MOST_CONDITIONS):
            options = [
                option for place in range(len(found.conditions)) for option in self._wider(found.conditions, place)
            ]
            options = [option for option in options if option.score > SURE]
            if not options:
                break
            found = max(options, key=lambda option: option.score)
        return found

    def _wider(self, conditions: tuple[Condition, ...], place: int) -> Iterator[Found]:
        """Without one condition, or with its bounds moved outwards."""
        own, rest = conditions[place], conditions[:place] + conditions[place + 1 :]
        feature, rows = self.features[own.feature], self._rows(rest)
        x, codes = self.x[rows], self.codes[own.feature][rows]
        sums, squares = (np.bincount(codes, part, len(feature.counts)) for part in (x, x * x))
        sums[list(own.bins)] = squares[list(own.bins)] = 0
        if rest and _evidence(sums.sum(), squares.sum()) > _SURE_DROP**2 / 2:
            yield self._scored(rest)
        elif feature.ordered and own.bins[0] > 0:
            spans = feature.fine
            totals = np.cumsum(np.pad((sums, squares), ((0, 0), (1, 0))), axis=1)
            added = totals[:, spans.high] - totals[:, spans.low]
            evidence = _evidence(*added) * (spans.low <= own.bins[0]) * (spans.high > own.bins[-1])
            if evidence.max() > _SURE_CATEGORY**2 / 2:
                yield self._scored((*rest, _condition(own.feature, spans, int(evidence.argmax()))))

    def _pairs(self, features: Sequence[int]) -> list[Found]:
        """Every pair of coarse conditions, which finds groups that neither feature shows alone.

        It looks at the rows of largest size, since they hold nearly all the evidence.
        """
        size = np.abs(self.x)
        rows = (
            np.flatnonzero(size >= np.partition(size, -_PAIRED_ROWS)[-_PAIRED_ROWS])
            if len(size) > _PAIRED_ROWS
            else slice(None)
        )
        x = self.x[rows]
        squares = x * x
        coarse = {index: self.features[index].coarse for index in features}
        codes = {index: coarse[index][0].take(self.codes[index][rows]) for index in features}
        seeds = []
        for i, j in combinations(sorted(features), 2):
            if self.features[i].name == self.features[j].name:
                continue
            (bins_i, spans_i, holds_i), (bins_j, spans_j, holds_j) = coarse[i], coarse[j]
            shape = (bins_i[-1] + 1, bins_j[-1] + 1)
            cell = codes[i] * shape[1] + codes[j]
            grids = np.stack([np.bincount(cell, part, shape[0] * shape[1]).reshape(shape) for part in (x, squares)])
            grids = grids[:, :-1] if holds_i is None else holds_i @ grids
            grids = grids[:, :, :-1] if holds_j is None else grids @ holds_j.T
            scores = _evidence(grids[0], grids[1]) - spans_i.cost[:, None] - spans_j.cost
            a, b = np.unravel_index(scores.argmax(), scores.shape)
            seeds.append((-scores[a, b], i, j, int(a), int(b)))
        return [
            self._scored((_condition(i, coarse[i][1], a), _condition(j, coarse[j][1], b)))
            for _, i, j, a, b in sorted(seeds)[:_SEEDS]
        ]


def _evidence(sums: Any, squares: Any) -> Any:
    return np.maximum(sums, 0) ** 2 / (2 * squares + 1e-12)


def _condition(feature: int, spans: Spans, index: int) -> Condition:
    return Condition(feature, tuple(range(spans.low[index], spans.high[index])), float(spans.cost[index]))


def _best(index: int, feature: Feature, spans: Spans, sums: Array, squares: Array) -> tuple[Condition, float]:
    if feature.ordered:
        totals = np.zeros((2, len(sums) + 1))
        np.cumsum((sums, squares), axis=1, out=totals[:, 1:])
        inside = totals.take(spans.high, axis=1) - totals.take(spans.low, axis=1)
        evidence = _evidence(inside[0], np.maximum(inside[1], 1e-10 * totals[1, -1]))
        best = int((evidence - spans.cost).argmax())
        return _condition(index, spans, best), float(evidence[best])
    # Categories that each stand out may form one group.
    alone = _evidence(sums[:-1], squares[:-1])
    sure = np.flatnonzero(alone > _SURE_CATEGORY**2 / 2)
    order = sure[np.argsort(-alone[sure], kind="stable")][:20] if len(sure) > 1 else alone.argmax(keepdims=True)
    evidence = _evidence(np.cumsum(sums[order]), np.cumsum(squares[order]))
    costs = [math.log(2**size * max(math.comb(feature.rivals, size + 1), 1)) for size in range(len(order))]
    best = int((evidence - costs).argmax())
    return Condition(index, tuple(sorted(order[: best + 1].tolist())), costs[best]), float(evidence[best])
