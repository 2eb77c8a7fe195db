"""How far retraining alone may move one slice. docs/5-methods/statistics.md gives the method."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gate.slices.confirm import BASELINE_ERROR, BASELINE_LOSS, ERROR, LOSS, TYPICAL_ERROR, Slice
from gate.slices.retraining import LEAST_LEVEL, RetrainingNoise
from gate.stats.reruns import reach_of_runs

# Retraining noise has heavy tails. Where most groups' losses move by s, the worst one's moves by up to this times
# sqrt(s); where their predictions do, by up to this times s.
_WORST_LOSS, _WORST_SHIFT = 2.3, 7.0
LARGE_SHARE = 0.05  # there are fewer ways to make a larger group, so the worst of them lies less far out
_FEW_ROWS = 150  # a smaller group had few training rows too, so its noise grows as 1 / sqrt(rows)
_MOST = 3.0  # however noisy the table looks, it does not excuse a loss of more than this many times the limit


@dataclass(frozen=True)
class Allowance:
    noise: RetrainingNoise
    whole: Slice
    rows: int
    """Of the table."""
    extrapolate: bool
    """Whether one more run may lie beyond the reruns that were seen."""

    def share(self, piece: Slice) -> float:
        return piece.moments.rows / self.rows

    def of_loss(self, piece: Slice, limit: float, base: float, apart: float) -> float:
        """A rise in loss, beside a limit that is a share of `base`.

        The models lie `apart` times as far apart in the slice as elsewhere. Retraining moves all predictions, so the
        more a slice's stand out, the less it explains.
        """
        spread = self.noise.of_loss(share := self.share(piece)) / max(apart, 1)
        worst = _WORST_LOSS * math.sqrt(spread) * _scarcity(piece) * min(LARGE_SHARE / share, 1) ** 0.25
        allowed = (1 + max(limit, 0)) * math.exp(min(worst, math.log(_MOST))) - 1
        reach = base * allowed / math.sqrt(self._level(piece, BASELINE_LOSS))
        return max(reach, self._beyond(piece.mean[BASELINE_LOSS], piece.of_reruns(LOSS)))

    def of_shift(self, piece: Slice, limit: float, unit: float) -> float:
        """A rise in bias, which like the limit is in the slice's typical error, the `unit`."""
        worst = _WORST_SHIFT * self.noise.of_predictions(self.share(piece)) * _scarcity(piece)
        seen = self._beyond(abs(piece.mean[BASELINE_ERROR]), [*map(abs, piece.of_reruns(ERROR))])
        return max(limit + worst / math.sqrt(self._level(piece, TYPICAL_ERROR)), seen / unit)

    def _beyond(self, baseline: float, reruns: Sequence[float]) -> float:
        return reach_of_runs([baseline, *reruns], extrapolate=self.extrapolate) - baseline

    def _level(self, piece: Slice, term: int) -> float:
        """How easy the slice is beside the table. The same noise is a larger share of a smaller error."""
        return float(np.clip(piece.mean[term] / (self.whole.mean[term] or math.inf), LEAST_LEVEL, 1))


def _scarcity(piece: Slice) -> float:
    return math.sqrt(max(_FEW_ROWS / piece.moments.rows, 1))
