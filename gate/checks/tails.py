"""Tails: how many errors are extreme? A few absurd predictions barely move any mean."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic import Field

from gate.checks.base import Check, Evidence, Measurement
from gate.checks.estimate import from_means
from gate.core.context import Context
from gate.core.objects import Array, Objects
from gate.core.wording import counted, figure
from gate.policy.rule import ShareRule


class TailsRule(ShareRule):
    times: float = Field(default=10, gt=0)
    """An error is extreme above this many times the typical loss."""
    least: float = Field(default=0, ge=0)
    """An extreme error must also be above this loss."""
    own: bool = False
    """Counts only what a model adds to the other model's loss on the same object. Outliers of the data then cancel."""


def _threshold(rule: TailsRule, context: Context) -> float:
    return max(rule.times * max(context.typical_loss, context.fall_rms if rule.own else 0.0), rule.least)


def _terms(objects: Objects, rule: TailsRule, context: Context) -> Sequence[Array]:
    own = rule.own and objects.baseline is not None
    losses = [objects.rise, -objects.rise] if own else [model["loss"] for model in objects.models]
    return [loss > _threshold(rule, context) for loss in losses]


def _measure(evidence: Evidence, rule: TailsRule) -> Measurement:
    threshold = _threshold(rule, evidence.context)
    found, rows = from_means(evidence.moments, evidence.layout.models), evidence.moments.rows
    own, other = (round((share or 0.0) * rows) for share in (found.value, found.baseline))
    beyond = " more than the other model's" if rule.own and found.baseline is not None else " or more"
    baseline = "" if found.baseline is None else f", against the baseline's {other:,}"
    sentence = f"{counted(own, 'prediction')} {'is' if own == 1 else 'are'} far off{baseline}"
    remark = f"far off is a loss of {figure(threshold)}{beyond}"
    return replace(found, sentence=sentence, unit=int(rows), remark=remark, details={"threshold": threshold})


CHECKS = [
    Check(
        "tails",
        "Share of extreme errors",
        TailsRule,
        _measure,
        terms=_terms,
        percent=True,
        advice="Open the most regressed rows, and look for broken inputs, units or missing values.",
    )
]
