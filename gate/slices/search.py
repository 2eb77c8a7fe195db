"""Finds the groups of rows in which a per-row number is most surely above zero.

A group's evidence is z = sum(x) / sqrt(sum(x^2)), which no single outlier can push above 1. Its score is z^2 / 2 less
the log of the number of rules of the same form: about minus the log of its corrected p-value. So a longer rule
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
from gate.policy.where import both
from gate.slices.features import Feature
from gate.slices.scoring import (
    SURE_PART,
    Block,
    Condition,
    best_categories,
    condition_of,
    evidence_of,
    evidence_of_spans,
)

_SEEDS = 4
_BLOCK = 32
_MOST_CONDITIONS = 3
_PAIRED_FEATURES = 32
_PAIRED_ROWS = 30_000
_SURE_DROP = 1.0
SURE = 5.0  # a score whose corrected p-value is below 0.001
_WORTH_CONFIRMING = -3.0


@dataclass(frozen=True)
class Found:
    conditions: tuple[Condition, ...]
    score: float


class Search:
    def __init__(self, features: Sequence[Feature], values: Array) -> None:
        """`values` are for the features' first rows, which may be fewer than all."""
        self.features = features
        self.x = values / (np.abs(values).max(initial=0) or 1)
        ordered = [index for index, feature in enumerate(features) if feature.ordered]
        self._blocks = [Block(features, ordered[i : i + _BLOCK]) for i in range(0, len(ordered), _BLOCK)]
        # Climbs from different seeds soon meet, and then ask the same questions.
        self._rows = lru_cache(32)(self._find_rows)
        self._best_extension = cache(self._find_best_extension)

    def distinct(self, most: int, *, every_pair: bool) -> Iterator[Found]:
        """The best group, then the best among the rows that are left, and so on."""
        for _ in range(most if self.features else 0):
            ranked = self._ranked(())
            seeds = [self._extended((), index) for index in ranked[:_SEEDS]]
            if every_pair:
                seeds += self._pairs([i for i in ranked if self.features[i].members is None][:_PAIRED_FEATURES])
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
        where: dict[str, Any] = {}
        parts = [(self.features[condition.feature], condition.bins) for condition in found.conditions]
        for feature, bins in sorted(parts, key=lambda part: _subject(part[0])):
            own = feature.condition(bins)
            where[feature.name] = both(where[feature.name], own) if feature.name in where else own
        return where

    def _form_cost(self, size: int) -> float:
        return math.log(2**size * max(math.comb(len(self.features), size), 1))

    def _find_rows(self, conditions: tuple[Condition, ...]) -> Any:
        rows: Any = slice(len(self.x))
        for condition in conditions:
            inside = np.flatnonzero(self.features[condition.feature].holds(condition.bins, rows))
            rows = inside if isinstance(rows, slice) else rows[inside]
        return rows

    def _terms(self, rows: Array | slice) -> Array:
        """x + i x^2: as one complex number, both are summed in one pass."""
        x = self.x[rows]
        terms = np.empty(len(x), complex)
        terms.real, terms.imag = x, x * x
        return terms

    def _ranked(self, kept: tuple[Condition, ...]) -> list[int]:
        """The features that a rule does not use yet, by the score of the best condition that each could add."""
        rows = self._rows(kept)
        terms, scores = self._terms(rows), np.zeros(len(self.features))
        for block in self._blocks:
            scores[block.indexes] = block.scores(rows, terms)
        taken = {_subject(self.features[condition.feature]) for condition in kept}
        for index, feature in enumerate(self.features):
            if _subject(feature) in taken:
                scores[index] = -np.inf
            elif not feature.ordered:
                condition, evidence = best_categories(index, feature, rows, terms)
                scores[index] = evidence - condition.cost
        order = np.argsort(-scores, kind="stable")
        return [*order[scores[order] > -np.inf].tolist()]

    def _extended(self, kept: tuple[Condition, ...], index: int, *, fine: bool = False) -> Found:
        """The best rule that adds a condition on one feature."""
        feature, rows = self.features[index], self._rows(kept)
        if feature.ordered:
            spans, totals = (
                feature.fine if fine else feature.scan,
                np.append(0, np.cumsum(feature.sums(rows, self._terms(rows)))),
            )
            evidence = evidence_of_spans(totals, spans.low, spans.high, totals[-1])
            best = int((evidence - spans.cost).argmax())
            condition, gained = condition_of(index, spans, best), float(evidence[best])
        else:
            condition, gained = best_categories(index, feature, rows, self._terms(rows))
        return Found((*kept, condition), gained - self.cost((*kept, condition)))

    def _climb(self, found: Found) -> Found:
        """Drops, replaces or adds one condition at a time, while that raises the score."""
        for _ in range(4):
            conditions = found.conditions
            bases = (
                [conditions[:i] + conditions[i + 1 :] for i in range(len(conditions))] if len(conditions) > 1 else []
            )
            options = [self._scored(base) for base in bases]
            bases += [conditions] if len(conditions) < _MOST_CONDITIONS else []
            options += filter(None, (self._best_extension(tuple(sorted(base))) for base in bases))
            best = max(options, key=lambda option: option.score, default=found)
            if best.score <= found.score + 1e-9:
                break
            found = best
        return found

    def _find_best_extension(self, base: tuple[Condition, ...]) -> Found | None:
        return next((self._extended(base, index) for index in self._ranked(base)), None)

    def _scored(self, conditions: tuple[Condition, ...]) -> Found:
        x = self.x[self._rows(conditions)]
        return Found(conditions, float(evidence_of(x.sum(), x @ x)) - self.cost(conditions))

    def _sharpened(self, found: Found) -> Found:
        """Moves each bound to the finest bins."""
        for _ in range(2 * len(found.conditions) - 1):
            first, *rest = found.conditions
            found = self._extended(tuple(rest), first.feature, fine=True)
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
        outside = self._terms(rows) * ~feature.holds(own.bins, rows)
        if rest and evidence_of(outside.real.sum(), outside.imag.sum()) > _SURE_DROP**2 / 2:
            yield self._scored(rest)
        elif feature.ordered and own.bins[0] > 0:
            spans, totals = feature.fine, np.append(0, np.cumsum(feature.sums(rows, outside)))
            around = (spans.low <= own.bins[0]) & (spans.high > own.bins[-1])
            evidence = evidence_of_spans(totals, spans.low, spans.high, totals[-1]) * around
            if evidence.max() > SURE_PART**2 / 2:
                yield self._scored((*rest, condition_of(own.feature, spans, int(evidence.argmax()))))

    def _pairs(self, features: Sequence[int]) -> list[Found]:
        """Every pair of coarse conditions, which finds groups that neither feature shows alone.

        It looks at the rows of largest size, since they hold nearly all the evidence.
        """
        size = np.abs(self.x)
        rows = (
            np.flatnonzero(size >= np.partition(size, -_PAIRED_ROWS)[-_PAIRED_ROWS])
            if len(size) > _PAIRED_ROWS
            else slice(len(size))
        )
        terms = self._terms(rows)
        coarse = {index: self.features[index].coarse for index in features}
        codes = {index: coarse[index][0].take(self.features[index].codes[rows]) for index in features}
        seeds = []
        for i, j in combinations(sorted(features), 2):
            if _subject(self.features[i]) == _subject(self.features[j]):
                continue
            (bins_i, spans_i, holds_i), (bins_j, spans_j, holds_j) = coarse[i], coarse[j]
            shape = (bins_i[-1] + 1, bins_j[-1] + 1)
            sums = np.zeros(shape[0] * shape[1], complex)
            np.add.at(sums, codes[i] * shape[1] + codes[j], terms)
            grids = np.stack([sums.real, sums.imag]).reshape(2, *shape)
            grids = grids[:, :-1] if holds_i is None else holds_i @ grids
            grids = grids[:, :, :-1] if holds_j is None else grids @ holds_j.T
            scores = evidence_of(grids[0], grids[1]) - spans_i.cost[:, None] - spans_j.cost
            a, b = np.unravel_index(scores.argmax(), scores.shape)
            seeds.append((-scores[a, b], i, j, int(a), int(b)))
        return [
            self._scored((condition_of(i, coarse[i][1], a), condition_of(j, coarse[j][1], b)))
            for _, i, j, a, b in sorted(seeds)[:_SEEDS]
        ]


def _subject(feature: Feature) -> tuple[str, str]:
    """A rule has one condition on each: a column, or a part of it such as its hour."""
    return feature.name, feature.part
