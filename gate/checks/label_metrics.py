"""Metrics of predicted labels: of the positive class, of one named class, or the plain mean over the classes."""

from functools import partial
from typing import Any

import numpy as np
from pydantic import Field

from gate.checks.base import CLASSIFIERS, Check, Evidence, Measurement, UndefinedError
from gate.checks.classes import worst_class
from gate.checks.estimate import from_influence
from gate.core.objects import Array, Errors
from gate.core.wording import shorten, suggestion
from gate.policy.rule import Rule, ShareRule
from gate.policy.values import Label


class ClassRule(ShareRule):
    label: Label | None = Field(default=None, alias="class")
    """Default: the positive class of a binary task, else the mean over the classes."""


class LabelRule(ClassRule):
    k: int | None = Field(default=None, ge=1, le=10**9)
    """For ranking: how many of the top items count."""
    each_class: bool = False
    """For recall: judges the worst class, as the check `classes` does."""


def chosen_class(evidence: Evidence, rule: ClassRule) -> int | None:
    task = evidence.layout.task
    if rule.label is None:
        return task.positive
    if (index := task.class_index(rule.label)) is None:
        raise UndefinedError(f"there is no class '{shorten(rule.label)}'. {suggestion(rule.label, task.classes)[:-1]}")
    return index


def _shares(evidence: Evidence, model: Errors) -> tuple[Array, Array, Array]:
    """For each class, the shares of objects that are in it, are predicted to be, and both."""
    objects, classes = evidence.objects, len(evidence.layout.task.classes)
    target, label = objects.shared["target"], model["label"]
    weight = np.ones(len(objects)) if objects.weight is None else objects.weight
    weight = weight / weight.sum()
    hit = weight * (target == label)
    return np.bincount(target, weight, classes), np.bincount(label, weight, classes), np.bincount(target, hit, classes)


def _f_score(evidence: Evidence, rule: LabelRule, *, of_actual: float) -> Measurement:
    """hits / (a * actual + (1 - a) * predicted): precision at a = 0, F1 at 1/2 and recall at 1. 0 / 0 counts as 0."""
    if rule.k is not None:
        raise UndefinedError("k is an option of ranking tasks")
    target, chosen = evidence.objects.shared["target"], chosen_class(evidence, rule)
    if chosen is not None and of_actual > 0 and not (target == chosen).any():
        raise UndefinedError(f"no target is of the class '{shorten(evidence.layout.task.classes[chosen])}'")

    def statistic(model: Errors) -> tuple[float, Array]:
        actual, predicted, hits = _shares(evidence, model)
        counts = (actual + predicted > 0) if chosen is None else np.arange(len(actual)) == chosen
        base = of_actual * actual + (1 - of_actual) * predicted
        inverse = np.divide(counts / counts.sum(), base, out=np.zeros(len(base)), where=base > 0)
        slope = np.divide(hits * inverse, base, out=np.zeros(len(base)), where=base > 0)
        label = model["label"]
        influence = inverse[target] * (target == label) - of_actual * slope[target] - (1 - of_actual) * slope[label]
        return float(hits @ inverse), influence

    return from_influence(evidence.objects, statistic)


def _recall(evidence: Evidence, rule: LabelRule) -> Measurement:
    if rule.each_class and evidence.objects.baseline is not None:
        return worst_class(evidence, rule)
    return _f_score(evidence, rule, of_actual=1.0)


def _kappa(evidence: Evidence, _: Rule) -> Measurement:
    """Cohen's (accuracy - chance) / (1 - chance): 0 for a model that ignores its input."""
    target = evidence.objects.shared["target"]
    if (target == target[0]).all():
        raise UndefinedError("every target is of one class")

    def statistic(model: Errors) -> tuple[float, Array]:
        actual, predicted, hits = _shares(evidence, model)
        chance, label = actual @ predicted, model["label"]
        kappa = (hits.sum() - chance) / (1 - chance)
        return kappa, ((target == label) - (1 - kappa) * (predicted[target] + actual[label])) / (1 - chance)

    return from_influence(evidence.objects, statistic)


_TRAITS: dict[str, Any] = {"kinds": CLASSIFIERS, "reads": ["target", "label", "loss"], "higher_is_better": True}
CHECKS: list[Check[Any]] = [
    Check("precision", "Precision", LabelRule, partial(_f_score, of_actual=0.0), **_TRAITS),
    Check("recall", "Recall", LabelRule, _recall, **_TRAITS),
    Check("f1", "F1", LabelRule, partial(_f_score, of_actual=0.5), **_TRAITS),
    Check("kappa", "Cohen's kappa", Rule, _kappa, **_TRAITS),
]
