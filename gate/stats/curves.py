"""Areas under the ROC and precision-recall curves."""

import numpy as np

from gate.core.objects import Array


def _by_score(score: Array, positive: Array, weight: Array | None) -> tuple[Array, Array, Array]:
    """Each object's place among the distinct scores, and the shares of positives and negatives at each place."""
    place = np.unique(score, return_inverse=True)[1]
    share = 1 / len(score) if weight is None else weight / weight.sum()
    return place, np.bincount(place, share * positive), np.bincount(place, share * ~positive)


def roc_auc(score: Array, positive: Array, weight: Array | None = None) -> tuple[float, Array]:
    """P(a positive outscores a negative), ties counting half, and DeLong's (1988) influence of each object."""
    place, ones, zeros = _by_score(score, positive, weight)
    beats = (np.cumsum(zeros) - zeros / 2) / zeros.sum()
    beaten = 1 - (np.cumsum(ones) - ones / 2) / ones.sum()
    area = float(ones @ beats / ones.sum())
    return area, np.where(positive, (beats[place] - area) / ones.sum(), (beaten[place] - area) / zeros.sum())


def average_precision(score: Array, positive: Array, weight: Array | None) -> tuple[float, Array]:
    """The mean, over the positives, of the precision among the objects that score as high or higher."""
    place, ones, zeros = _by_score(-score, positive, weight)
    taken = np.cumsum(ones + zeros)
    precision = np.cumsum(ones) / taken
    area = float(ones @ precision / ones.sum())
    lifts, dilutes = (np.cumsum((ones * part / taken)[::-1])[::-1] for part in (1.0, precision))
    return area, (positive * (precision[place] + lifts[place] - area) - dilutes[place]) / ones.sum()
