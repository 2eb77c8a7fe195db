"""Picking the best of several models from their mean losses on the same rows.

The lowest of k noisy means flatters its model. So every p-value here is multiplied by k, and every interval is at the
level 1 - 0.05 / k (Bonferroni): they then hold for whichever model was picked.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gate.stats.moments import Moments
from gate.stats.significance import standard_error, t_reach, t_test

LEVEL = 0.05
SAME_LOSS = 0.01
"""Mean losses within this share of each other count as the same, however many rows tell them apart."""


@dataclass(frozen=True)
class Gap:
    size: float
    interval: tuple[float, float] | None
    p_value: float
    """Two-sided like the interval, and 1 for a gap that is not above zero."""

    @property
    def sure(self) -> bool:
        return self.p_value < LEVEL


def gap(moments: Moments, higher: int, lower: int, picked_from: int) -> Gap:
    """The mean of one term less that of another, by the paired t-test."""
    pair = [higher, lower]
    size = float(moments.mean[higher] - moments.mean[lower])
    error = standard_error(moments.covariance[np.ix_(pair, pair)], [1, -1])
    if not np.isfinite(error):  # one row, or one group
        return Gap(size, None, 1.0)
    reach = error * t_reach(moments.units, LEVEL / picked_from)
    p_value = t_test("", size, error, moments.units, sides=1).p_value
    return Gap(size, (size - reach, size + reach), min(2 * p_value * picked_from, 1.0))


def relative_change(moments: Moments, new: int, old: int, picked_from: int) -> tuple[float, list[float] | None]:
    """r - 1 and its interval, for the ratio r of two means. By the delta method r errs as (new - r old) / old does."""
    scale, pair = float(moments.mean[old]), [new, old]
    ratio = float(moments.mean[new]) / scale
    error = standard_error(moments.covariance[np.ix_(pair, pair)], [1, -ratio]) / scale
    reach = error * t_reach(moments.units, LEVEL / picked_from)
    return ratio - 1, [ratio - 1 - reach, ratio - 1 + reach] if np.isfinite(reach) else None


def pick(eligible: Sequence[int], losses: Moments, harms: Moments | None) -> int:
    """The model with the lowest mean loss, unless another has the same gain and surely does less harm.

    A model's harm is the mean of max(its loss - the baseline's, 0): what the rows that got worse pay for its gain.
    `harms` has a term for each model. `losses` has the baseline's after theirs.
    """
    lowest = min(eligible, key=lambda model: losses.mean[model])
    if harms is None:
        return lowest
    count, gain = len(harms.mean), losses.mean[-1] - losses.mean[lowest]

    def same_gain(model: int) -> bool:
        behind = gap(losses, model, lowest, count)
        # On few rows no gap is sure, and a copy of the baseline does no harm at all. So half the gain must be kept.
        return bool(behind.size <= SAME_LOSS * losses.mean[lowest] or (not behind.sure and behind.size <= gain / 2))

    evener = [model for model in eligible if same_gain(model) and gap(harms, lowest, model, count).sure]
    return min(evener, key=lambda model: harms.mean[model], default=lowest)
