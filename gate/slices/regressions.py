"""Which of the confirmed slices regressed: past the limit, beyond sampling noise, and beyond retraining noise."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gate.core.objects import Array
from gate.data.sample import Sample
from gate.data.select import Selector
from gate.slices.confirm import BASELINE_ERROR, BASELINE_LOSS, ERROR, LOSS, TYPICAL_ERROR, Slice
from gate.slices.disagreement import best_outline, disagreement, times_as_far
from gate.slices.propose import Limit
from gate.slices.retraining import NOISE_ROWS, RetrainingNoise, retraining_noise
from gate.slices.space import SearchSpace
from gate.stats.reruns import reach_of_runs
from gate.stats.significance import Test

# Retraining noise has heavy tails. Where most groups' losses move by s, the worst one's moves by up to this times
# sqrt(s); where their predictions do, by up to this times s. docs/5-methods/statistics.md has the details.
_WORST_LOSS, _WORST_SHIFT = 2.3, 7.0
_SMALL = 0.05  # there are fewer ways to make a larger group, so the worst of them lies less far out
_FEW_ROWS = 150  # a smaller group had few training rows too, so its noise grows as 1 / sqrt(rows)
_MOST = 3.0  # however noisy the table looks, it does not excuse a loss of more than this many times the limit
_LEAST = 0.25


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
    noise: RetrainingNoise | None
    rows: int
    """Of the table."""
    extrapolate: bool
    """Whether one more run may lie beyond the reruns that were seen."""
    space: SearchSpace

    def regressions(self, slices: Sequence[Slice]) -> list[Regression]:
        """The strongest first, without those that repeat a stronger one's rows."""
        found = [self._shifted(one) if one.proposal.kind == "shifted" else self.of_loss(one) for one in slices]
        found = sorted(filter(self._stands_out, found), key=self._weakness)
        rivals = [one for one in found if self._weakness(one)[:3] == self._weakness(found[0])[:3]]
        if len(rivals) > 1:
            best = rivals[best_outline(self._disagreement, [self._rows(one.piece) for one in rivals])]
            found.sort(key=lambda one: one is not best)
        return list(_distinct(found, self.space.sample))

    def of_loss(self, piece: Slice) -> Regression:
        limit, base = self.limit, self.limit.base(piece.mean[BASELINE_LOSS]) or piece.mean[LOSS] or 1.0
        unit = 1.0 if limit.absolute else base
        test, reach = piece.test_rise(limit.relative, limit.absolute, limit.base(piece.mean[BASELINE_LOSS])), None
        if self.noise is not None and piece.proposal.where:
            worst = self._worst_log_ratio(piece, self.noise)
            allowed = (1 + max(limit.relative + limit.absolute / base, 0)) * min(float(np.exp(worst)), _MOST) - 1
            reach = base * allowed / math.sqrt(self._level(piece, BASELINE_LOSS))
            if runs := piece.of_reruns(LOSS):
                reach = max(reach, self._beyond(piece.mean[BASELINE_LOSS], runs))
            reach /= unit
        return Regression(
            piece, piece.rise / unit, limit.relative + limit.absolute, test, piece.test_rise().p_value, reach
        )

    def _worst_log_ratio(self, piece: Slice, noise: RetrainingNoise) -> float:
        """Retraining moves all predictions. The more a slice's stand out from the others', the less it explains."""
        share, apart = piece.moments.rows / self.rows, times_as_far(self._disagreement, self._rows(piece))
        spread = noise.of_loss(share) / max(apart, 1)
        return float(_WORST_LOSS * math.sqrt(spread) * _scarcity(piece) * min(_SMALL / share, 1) ** 0.25)

    @cached_property
    def _disagreement(self) -> Array:
        return disagreement(*self.space.sample.uniform(NOISE_ROWS).objects.models)

    def _rows(self, piece: Slice) -> Array:
        return Selector(self.space.sample.uniform(NOISE_ROWS).frame, {}).rows(piece.proposal.where)

    def _shifted(self, piece: Slice) -> Regression:
        """A large slice's shift moves every group that overlaps it, which looks like retraining noise.

        Real noise is all over the table. So if most of it goes with this slice, what is left is the measure.
        """
        found, share, sample = self._of_shift(piece), piece.moments.rows / self.rows, self.space.sample
        excused = found.is_noise and found.p_value < self.level
        if not excused or self.noise is None or sample.objects.reruns or not _SMALL < share < 0.5:
            return found
        elsewhere = retraining_noise(self.space, Selector(sample.frame, {}).rows(piece.proposal.where))
        is_its_own = elsewhere.of_predictions(share) < self.noise.of_predictions(share) / 2
        return replace(self, noise=elsewhere)._of_shift(piece) if is_its_own else found

    def _of_shift(self, piece: Slice) -> Regression:
        """The predictions must surely have moved, and surely lean that way now."""
        limit, mean = self.limit.shift or 0.0, piece.mean
        unit = max(mean[TYPICAL_ERROR], _LEAST * self.whole.mean[TYPICAL_ERROR]) or 1.0
        side, reach = math.copysign(1, mean[ERROR]), None
        moved = piece.test({ERROR: side, BASELINE_ERROR: -side}, limit * unit)
        away = piece.test({ERROR: side}, limit * unit, cost=math.log(4))
        test = max(moved, away, key=lambda one: one.p_value)
        if self.noise is not None:
            worst = _WORST_SHIFT * self.noise.of_predictions(piece.moments.rows / self.rows) * _scarcity(piece)
            reach = limit + worst / math.sqrt(self._level(piece, TYPICAL_ERROR))
            if runs := piece.of_reruns(ERROR):
                reach = max(reach, self._beyond(abs(mean[BASELINE_ERROR]), np.abs(runs).tolist()) / unit)
        return Regression(
            piece, (abs(mean[ERROR]) - abs(mean[BASELINE_ERROR])) / unit, limit, test, test.p_value, reach
        )

    def _beyond(self, baseline: float, runs: Sequence[float]) -> float:
        return reach_of_runs([baseline, *runs], extrapolate=self.extrapolate) - baseline

    def _level(self, piece: Slice, term: int) -> float:
        """How easy the slice is beside the table. The same noise is a larger share of a smaller error."""
        return float(np.clip(piece.mean[term] / (self.whole.mean[term] or math.inf), _LEAST, 1))

    def _stands_out(self, found: Regression) -> bool:
        if found.p_value >= self.level:
            return False
        if found.piece.proposal.kind == "shifted":
            return found.value > found.limit and not found.is_noise
        large = found.value > (found.limit / 2 if self.limit.absolute else min(found.limit, 0.1))
        return large and (self.whole.rise <= 0 or found.piece.test_beyond_the_rest().p_value < self.level)

    def _weakness(self, found: Regression) -> tuple[bool, bool, bool, float]:
        """Sure ones come first. Among them, the one that holds the most harm in the fewest rows does."""
        piece = found.piece
        excess = piece.rise - max(piece.rise_elsewhere, 0) * piece.mean[BASELINE_LOSS]
        unsure = found.test.p_value >= self.level or found.value <= found.limit
        return (
            unsure or found.is_noise,
            unsure,
            piece.proposal.kind == "shifted",
            -excess * math.sqrt(piece.moments.weight),
        )


def _scarcity(piece: Slice) -> float:
    return math.sqrt(max(_FEW_ROWS / piece.moments.rows, 1))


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
