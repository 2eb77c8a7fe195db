"""Which of the confirmed slices regressed: past the limit, beyond sampling noise, and beyond retraining noise."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gate.core.objects import Array
from gate.data.sample import Sample
from gate.data.select import Selector
from gate.slices.allowance import LARGE_SHARE, Allowance
from gate.slices.confirm import BASELINE_ERROR, BASELINE_LOSS, ERROR, LOSS, TYPICAL_ERROR, Slice
from gate.slices.disagreement import best_outline, disagreement, times_as_far
from gate.slices.propose import Limit
from gate.slices.retraining import LEAST_LEVEL, NOISE_ROWS, retraining_noise
from gate.slices.space import SearchSpace
from gate.stats.significance import Test


@dataclass(frozen=True)
class Regression:
    piece: Slice
    value: float
    """The rise in loss, relative unless the limit is absolute; or for a shifted slice the rise in bias."""
    limit: float
    test: Test
    """Of "it is really within the limit"."""
    p_value: float
    """Of "it is no worse at all"."""
    retraining: float | None
    """The value that retraining alone may reach."""

    @property
    def is_noise(self) -> bool:
        return self.retraining is not None and self.limit < self.value <= self.retraining


@dataclass(frozen=True)
class Criteria:
    """What a slice is held to."""

    limit: Limit
    level: float
    whole: Slice
    allowance: Allowance | None
    """None where the rule does not allow for retraining noise."""
    space: SearchSpace

    def regressions(self, slices: Sequence[Slice]) -> list[Regression]:
        """The strongest first, without those that repeat a stronger one's rows."""
        found = [*map(self._judged, slices)]
        found = sorted(filter(self._stands_out, found), key=lambda one: (self._standing(one), -_harm(one.piece)))
        rivals = [one for one in found if self._standing(one) == self._standing(found[0])]
        if len(rivals) > 1:
            best = rivals[best_outline(self._disagreement, [self._rows(one.piece) for one in rivals])]
            found.sort(key=lambda one: one is not best)
        return list(_distinct(found, self.space.sample))

    def of_loss(self, piece: Slice) -> Regression:
        limit, base = self.limit, self.limit.base(piece.mean[BASELINE_LOSS]) or piece.mean[LOSS] or 1.0
        unit = 1.0 if limit.absolute else base
        test, reach = piece.test_rise(limit.relative, limit.absolute, limit.base(piece.mean[BASELINE_LOSS])), None
        if self.allowance and piece.proposal.where:
            apart = times_as_far(self._disagreement, self._rows(piece))
            reach = self.allowance.of_loss(piece, limit.relative + limit.absolute / base, base, apart) / unit
        return Regression(
            piece, piece.rise / unit, limit.relative + limit.absolute, test, piece.test_rise().p_value, reach
        )

    @cached_property
    def _plain(self) -> Sample:
        return self.space.sample.uniform(NOISE_ROWS)

    @cached_property
    def _disagreement(self) -> Array:
        return disagreement(*self._plain.objects.models)

    def _rows(self, piece: Slice) -> Array:
        return Selector(self._plain.frame, {}).rows(piece.proposal.where)

    def _judged(self, piece: Slice) -> Regression:
        """A large slice's fault moves every group that overlaps it, which looks like retraining noise.

        Real noise is all over the table. So if most of it goes with this slice, what is left is the measure.
        """
        judge = Criteria._of_shift if piece.proposal.kind == "shifted" else Criteria.of_loss
        found, allowance, sample = judge(self, piece), self.allowance, self.space.sample
        excused = found.is_noise and found.p_value < self.level
        share = allowance.share(piece) if allowance else 0.0
        if not (excused and allowance) or allowance.noise.reruns or not LARGE_SHARE < share < 0.5:
            return found
        elsewhere = retraining_noise(self.space, Selector(sample.frame, {}).rows(piece.proposal.where))
        is_its_own = elsewhere.of_predictions(share) < allowance.noise.of_predictions(share) / 2
        return judge(replace(self, allowance=replace(allowance, noise=elsewhere)), piece) if is_its_own else found

    def _of_shift(self, piece: Slice) -> Regression:
        """The predictions must surely have moved, and surely lean that way now."""
        limit, mean = self.limit.shift or 0.0, piece.mean
        unit = max(mean[TYPICAL_ERROR], LEAST_LEVEL * self.whole.mean[TYPICAL_ERROR]) or 1.0
        side = math.copysign(1, mean[ERROR])
        moved = piece.test({ERROR: side, BASELINE_ERROR: -side}, limit * unit)
        away = piece.test({ERROR: side}, limit * unit, cost=math.log(4))
        test = max(moved, away, key=lambda one: one.p_value)
        reach = self.allowance.of_shift(piece, limit, unit) if self.allowance else None
        return Regression(
            piece, (abs(mean[ERROR]) - abs(mean[BASELINE_ERROR])) / unit, limit, test, test.p_value, reach
        )

    def _stands_out(self, found: Regression) -> bool:
        if found.p_value >= self.level:
            return False
        if found.piece.proposal.kind == "shifted":
            return found.value > found.limit and not found.is_noise
        large = found.value > (found.limit / 2 if self.limit.absolute else min(found.limit, 0.1))
        return large and (self.whole.rise <= 0 or found.piece.test_beyond_the_rest().p_value < self.level)

    def _standing(self, found: Regression) -> tuple[bool, bool, bool]:
        """Those that block come first, then the other sure ones. A rise in loss comes before a shift."""
        unsure = found.test.p_value >= self.level or found.value <= found.limit
        return unsure or found.is_noise, unsure, found.piece.proposal.kind == "shifted"


def _harm(piece: Slice) -> float:
    """Largest for the slice that holds the most harm in the fewest rows."""
    excess = piece.rise - max(piece.rise_elsewhere, 0) * piece.mean[BASELINE_LOSS]
    return excess * math.sqrt(piece.moments.weight)


def chance_of_standing_out(piece: Slice, whole: Slice) -> float:
    """The corrected p-value of "this weak or strong slice is nothing special"."""
    if piece.proposal.kind == "weak":
        return piece.test({LOSS: 1}, whole.mean[LOSS]).p_value
    if len(whole.mean) == 1:
        return piece.test({LOSS: -1}, -whole.mean[LOSS]).p_value
    return piece.test({LOSS: -1, BASELINE_LOSS: min(1 + whole.increase(), 1)}).p_value


def _distinct(found: Sequence[Regression], sample: Sample) -> Iterator[Regression]:
    selector, taken = Selector(sample.frame, {}), np.zeros(len(sample.frame), bool)
    for one in found:
        rows = selector.rows(one.piece.proposal.where)
        harm = np.maximum(sample.objects.rise, 0) * rows
        if harm[taken].sum() <= 0.75 * harm.sum():
            taken |= rows
            yield one
