"""Areas under the ROC and precision-recall curves. Several classes are each taken against the rest, and averaged."""

from collections.abc import Callable
from functools import partial

import numpy as np

from gate.checks.base import Check, Evidence, Measurement, NotApplicableError, UndefinedError
from gate.checks.estimate import from_influence
from gate.checks.label_metrics import ClassRule, chosen_class
from gate.core.objects import Array, Errors
from gate.stats.curves import average_precision, roc_auc

Area = Callable[[Array, Array, Array | None], tuple[float, Array]]


def _measure(evidence: Evidence, rule: ClassRule, area: Area) -> Measurement:
    objects, chosen = evidence.objects, chosen_class(evidence, rule)
    target = objects.shared["target"]
    present = np.flatnonzero(np.bincount(target))
    if len(present) < 2 or (chosen is not None and chosen not in present):
        raise (NotApplicableError if rule.when == "binary" else UndefinedError)(
            "it needs targets both in and out of the class"
        )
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
    for name, title, area in (("roc_auc", "ROC-AUC", roc_auc), ("pr_auc", "PR-AUC", average_precision))
]
