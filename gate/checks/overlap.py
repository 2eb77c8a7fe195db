"""IoU and Dice: the mean over images or of all their pixels together, for all the classes or for one."""

from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np

from gate.checks.base import Check, Evidence, Measurement, UndefinedError
from gate.checks.estimate import from_influence
from gate.checks.label_metrics import ClassRule, chosen_class
from gate.core.objects import Array, Errors
from gate.stats.overlap import image_means, overlap_parts


class OverlapRule(ClassRule):
    average: Literal["image", "pooled"] = "image"
    """`pooled` adds up the pixels of all the images first, so large objects count for more."""


def _measure(evidence: Evidence, rule: OverlapRule, *, metric: str) -> Measurement:
    objects, chosen = evidence.objects, chosen_class(evidence, rule)

    def statistic(model: Errors) -> tuple[float, Array]:
        """Every form is a mean of ratios of two means."""
        above, below = overlap_parts(metric, model["hits"], model["sizes"])
        if chosen is not None:
            above, below = above[:, [chosen]], below[:, [chosen]]
        if rule.average == "image":
            counts = below > 0 if chosen is not None else np.ones((len(below), 1))
            above, below = image_means(above, below)[:, None] * counts, counts.astype(float)
        tops, bottoms = (np.average(part, axis=0, weights=objects.weight) for part in (above, below))
        if not (occurs := bottoms > 0).any():
            if chosen is not None:
                raise UndefinedError("no mask holds that class")
            return 1.0, np.zeros(len(above))
        ratios = tops[occurs] / bottoms[occurs]
        return ratios.mean(), ((above[:, occurs] - ratios * below[:, occurs]) / bottoms[occurs]).mean(axis=1)

    remark = "pooled over all the pixels" if rule.average == "pooled" else ""
    return replace(from_influence(objects, statistic), remark=remark)


_TRAITS: dict[str, Any] = {"kinds": ["segmentation"], "reads": ["hits", "sizes"], "higher_is_better": True}
CHECKS: list[Check[Any]] = [
    Check("iou", "IoU", OverlapRule, partial(_measure, metric="iou"), **_TRAITS),
    Check("dice", "Dice", OverlapRule, partial(_measure, metric="dice"), **_TRAITS),
]
