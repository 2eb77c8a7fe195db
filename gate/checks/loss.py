"""Checks whose value is the mean of a number that the task gives for each object."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

from pydantic import Field

from gate.checks.base import CLASSIFIERS, Check, Evidence, Measurement, R
from gate.checks.estimate import from_means
from gate.core.context import Context
from gate.core.objects import Array, Objects
from gate.core.wording import percent
from gate.policy.rule import Rule, ShareRule


def mean_check(
    name: str,
    title: str,
    rule: type[R],
    kinds: Collection[str] | None,
    array: Callable[[R], str] | None = None,
    **traits: Any,
) -> Check[R]:
    """The mean of the per-object array that has the check's name, or the name that `array` gives for the rule."""

    def terms(objects: Objects, rule: R, _: Context) -> Sequence[Array]:
        return [model[array(rule) if array else name] for model in objects.models]

    def measure(evidence: Evidence, _: R) -> Measurement:
        return from_means(evidence.moments, len(evidence.moments.mean))

    return Check(name, title, rule, measure, kinds, terms, **traits)


class AccuracyRule(ShareRule):
    k: int | None = Field(default=None, ge=1, le=10**9)
    """A row is right if its class is among the k with the highest probabilities."""


def _accuracy_array(rule: AccuracyRule) -> str:
    return "accuracy" if rule.k in (None, 1) else f"top {rule.k}"


def _loss_terms(objects: Objects, _: Rule, __: Context) -> Sequence[Array]:
    """Several outputs have their losses scaled, and a rule judges each in its own units."""
    unit = objects.shared.get("loss_unit")
    return [model["loss"] if unit is None else model["loss"] * unit for model in objects.models]


def _loss(evidence: Evidence, rule: Rule) -> Measurement:
    found, context = from_means(evidence.moments, evidence.layout.models), evidence.context
    if (baseline := found.baseline) is None:
        return found
    if (words := evidence.layout.task.words).score and baseline and found.value != baseline and rule.limits_change:
        change = found.value / baseline - 1
        way = f"so the loss {'rose' if change > 0 else 'fell'}" if words.best or words.higher_is_better else "by"
        found = replace(found, sentence=f"{words.moved(baseline, found.value)}, {way} {percent(abs(change))}")
    if evidence.noise:
        found = replace(found, retraining=evidence.noise.of_loss(evidence.moments.rows / context.rows) * baseline)
    if evidence.whole_table and context.typical_loss < 0.99 * baseline:  # a wild target would loosen the limit
        return replace(
            found, relative_to=context.typical_loss, remark="the limit is taken of the loss without its outliers"
        )
    return found


CHECKS: list[Check[Any]] = [
    replace(mean_check("loss", "Loss", Rule, None), terms=_loss_terms, measure=_loss),
    mean_check("log_loss", "Log loss", Rule, ["probabilities"]),
    mean_check("brier", "Brier score", Rule, ["probabilities"]),
    mean_check("accuracy", "Accuracy", AccuracyRule, CLASSIFIERS, _accuracy_array, higher_is_better=True, percent=True),
    mean_check("coverage", "Coverage", ShareRule, ["quantile"], higher_is_better=True, percent=True),
]
