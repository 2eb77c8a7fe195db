"""Areas under the ROC and precision-recall curves. Several classes are each taken against the rest, and averaged."""

from collections.abc import Callable
from functools import partial

import numpy as np

from gate.checks.base import Check, Evidence, Measurement, UndefinedError
from gate.checks.estimate import from_influence
from gate.checks.label_metrics import ClassRule, chosen_class
from gate.objects import Array, Errors

Area = Callable[[Array, Array, Array | None], tuple[float, Array]]


def _by_score(score: Array, positive: Array, weight: Array | None) -> tuple[Array, Array, Array]:
    """Each object's place among the distinct scores, and the shares of positives and negatives at each place."""
    place = np.unique(score, return_inverse=True)[1]
    share = np.full(len(score), 1 / len(score)) if weight is None else weight / weight.sum()
    return place, np.bincount(place, share * positive), np.bincount(place, share * ~positive)


def roc_auc(score: Array, positive: Array, weight: Array | None = None) -> tuple[float, Array]:
    """P(a positive outscores a negative), ties counting half, and DeLong's (1988) influence of each object."""
    place, ones, zeros = _by_score(score, positive, weight)
    beats = (np.cumsum(zeros) - zeros / 2) / zeros.sum()
    beaten = 1 - (np.cumsum(ones) - ones / 2) / ones.sum()
    area = float(ones @ beats / ones.sum())
    return area, np.where(positive, (beats[place] - area) / ones.sum(), (beaten[place] - area) / zeros.sum())


def _average_precision(score: Array, positive: Array, weight: Array | None) -> tuple[float, Array]:
    """The mean, over the positives, of the precision among the objects that score as high or higher."""
    place, ones, zeros = _by_score(-score, positive, weight)
    taken = np.cumsum(ones + zeros)
    precision = np.cumsum(ones) / taken
    area = float(ones @ precision / ones.sum())
    lifts, dilutes = (np.cumsum((ones * part / taken)[::-1])[::-1] for part in (1.0, precision))
    return area, (positive * (precision[place] + lifts[place] - area) - dilutes[place]) / ones.sum()


def _measure(evidence: Evidence, rule: ClassRule, area: Area) -> Measurement:
    objects, chosen = evidence.objects, chosen_class(evidence, rule)
    target = objects.shared["target"]
    present = np.flatnonzero(np.bincount(target))
    if len(present) < 2 or (chosen is not None and chosen not in present):
        raise UndefinedError("it needs targets both in and out of the class")
    classes = present if chosen is None else [chosen]

    def statistic(model: Errors) -> tuple[float, Array]:
        value, influence = 0.0, np.zeros(len(objects))
        for index in classes:
            own = area(model["probabilities"][:, index], target == index, objects.weight)
            value, influence = value + own[0], influence + own[1]
        return value / len(classes), influence / len(classes)

    return from_influence(objects, statistic)


CHECKS = [
    Check(
        name,
        title,
        ClassRule,
        partial(_measure, area=area),
        ["probabilities"],
        reads=["target", "probabilities"],
        higher_is_better=True,
    )
    for name, title, area in (("roc_auc", "ROC-AUC", roc_auc), ("pr_auc", "PR-AUC", _average_precision))
]
