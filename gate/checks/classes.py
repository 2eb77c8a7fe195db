"""Classes: among many, an average hides the loss of one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from gate.checks.base import CLASSIFIERS, Check, Evidence, Measurement
from gate.core.objects import Array, Objects
from gate.core.result import ClassResult, rounded
from gate.core.wording import counted, percent
from gate.policy.rule import Rule, ShareRule
from gate.policy.values import allowance
from gate.stats.moments import Moments, add_up
from gate.stats.reruns import reach_of_runs
from gate.stats.significance import standard_error, t_test

_WORST_CLASS = 1.25  # how far a retrain may move one class's recall, in the share of the other rows that it relabels
_MOST_EXCUSED = 0.5  # of the baseline's recall


def worst_class(evidence: Evidence, rule: Rule) -> Measurement:
    """The recall of the class that is most surely past the limit or, if none is past it, that lost most."""
    objects, labels = evidence.objects, evidence.layout.task.classes
    target = objects.shared["target"].astype(np.intp)
    sums = add_up([run["label"] == target for run in objects.runs], objects, target, len(labels))
    present = np.flatnonzero(sums.rows).tolist()
    moments = [sums.moments(index) for index in present]
    found = [
        _recall(own, objects.baseline is not None, rule, labels, i, len(present))
        for i, own in zip(present, moments, strict=True)
    ]
    reaches = _retraining(evidence, target, present, moments) if evidence.noise else [None] * len(found)
    worst = min(
        (replace(own, retraining=reach) for own, reach in zip(found, reaches, strict=True)),
        key=lambda own: (not _beyond_retraining(own, rule), _urgency(own, rule)),
    )
    records = sorted(_records(objects, labels, present, found), key=lambda one: one.recall - (one.baseline_recall or 0))
    return replace(worst, result_fields={"classes": records})


def _recall(
    moments: Moments, compared: bool, rule: Rule, labels: Sequence[str], code: int, classes: int
) -> Measurement:
    """The variance is about zero, not about the mean, so that three rows lost out of three prove little."""
    from gate.data.privacy import class_name

    mean, units, label = moments.mean[: 1 + compared], moments.units, labels[code]
    covariance = np.nan_to_num(moments.covariance[: len(mean), : len(mean)])
    about = f"Recall of the class '{class_name(labels, code)}' ({counted(moments.rows, 'row')})"
    if not compared:
        return Measurement(
            float(mean[0]), None, covariance, units, picked_from=classes, sentence=f"{about} is {percent(mean[0])}"
        )
    (new, old), covariance = mean.tolist(), covariance + np.outer(mean, mean) / units
    test = t_test("paired t-test", old - new, standard_error(covariance, [1, -1]), units, sides=1)
    change = (
        f"is unchanged at {percent(new)}"
        if new == old
        else f"{'fell' if new < old else 'rose'} from {percent(old)} to {percent(new)}"
    )
    return Measurement(
        new, old, covariance, units, test, picked_from=classes, sentence=f"{about} {change}", details={"class": label}
    )


def _urgency(found: Measurement, rule: Rule) -> tuple[float, float]:
    if found.baseline is None or found.covariance is None or not rule.limits_change:
        return 0.0, found.value
    relative, absolute = allowance(rule.max_decrease or 0.0)
    excess = found.baseline - found.value - max(absolute + relative * found.baseline, rule.floor or 0.0)
    error = standard_error(found.covariance, [1, relative - 1])
    if excess <= 0:
        return 1.0, found.value - found.baseline
    return t_test("", excess, error, found.units, sides=1).p_value, -excess


def _beyond_retraining(found: Measurement, rule: Rule) -> bool:
    """Whether it is surely past the limit and not excused. A surer class that is excused must not hide it."""
    if found.retraining is None or found.baseline is None or found.baseline - found.value <= found.retraining:
        return False
    level = 1.0 if rule.min_p_value is None else rule.min_p_value / found.picked_from
    return _urgency(found, rule)[0] < level


def _retraining(
    evidence: Evidence, target: Array, present: Sequence[int], moments: Sequence[Moments]
) -> list[float | None]:
    """How much recall each class may lose to retraining alone, which relabels rows in near ties."""
    new, old = (model["label"] for model in evidence.objects.models)
    rows, relabelled = np.bincount(target), np.bincount(target, new != old)
    # Of two classes, the other one's labels change through the very shift that is to be judged.
    churn = (relabelled.sum() - relabelled) / (len(target) - rows) if len(present) > 2 else np.zeros(len(rows))
    reaches: list[float | None] = []
    for index, own in zip(present, moments, strict=True):
        baseline = float(own.mean[1])
        seen = reach_of_runs((-own.mean[1:]).tolist(), extrapolate=evidence.layout.extrapolates) + baseline
        reaches.append(max(seen, min(_WORST_CLASS * float(churn[index]), _MOST_EXCUSED * baseline)))
    return reaches


def _records(
    objects: Objects, labels: Sequence[str], present: Sequence[int], found: Sequence[Measurement]
) -> Iterator[ClassResult]:
    target, weight = objects.shared["target"].astype(np.intp), 1.0 if objects.weight is None else objects.weight
    rows, totals = np.bincount(target), np.bincount(target, objects.weight)
    losses = [np.bincount(target, model["loss"] * weight) for model in objects.models]
    mistakes = _commonest_mistakes(target, objects.candidate["label"], len(labels))
    for index, own in zip(present, found, strict=True):
        loss, *baseline = (float(sums[index] / totals[index]) for sums in losses)
        figures = {
            "recall": own.value,
            "baseline_recall": own.baseline,
            "loss": loss,
            "baseline_loss": next(iter(baseline), None),
        }
        mistake = labels[mistakes[index]] if index in mistakes else None
        yield ClassResult.model_validate(
            {"class": labels[index], "rows": int(rows[index]), "mistaken_for": mistake} | rounded(figures)
        )


def _commonest_mistakes(target: Array, label: Array, classes: int) -> dict[int, int]:
    pairs, counts = np.unique((target * classes + label)[target != label], return_counts=True)
    return dict(divmod(pair, classes) for pair in pairs[np.argsort(counts, kind="stable")].tolist())  # the last stays


CHECKS = [
    Check(
        "classes",
        "The worst class's recall",
        ShareRule,
        worst_class,
        CLASSIFIERS,
        reads=["target", "label", "loss"],
        higher_is_better=True,
        percent=True,
        baseline="optional",
        measures_reruns=True,
        advice="Look at that class's training rows and weights, and at the class that it is now mistaken for.",
        for_report={"min": 0},
    )
]
