"""Metrics of ranking, segmentation, attention, text and custom scores."""

from dataclasses import replace
from typing import Any

from pydantic import Field

from gate.checks import lift, overlap, text_metrics
from gate.checks.base import Check, Evidence, Measurement
from gate.checks.estimate import from_means
from gate.checks.label_metrics import LabelRule
from gate.checks.loss import mean_check
from gate.policy.rule import Rule, ShareRule


class TopRule(ShareRule):
    k: int | None = Field(default=None, ge=1, le=10**9)
    """How many of the top items count. Default: all; for `seen`, the policy's `ranking.k`."""


def _ranking(name: str, title: str, rule: type[TopRule | LabelRule], **traits: bool) -> Check[Any]:
    def array(rule: Any) -> str:
        return name if rule.k is None else f"{name}@{rule.k}"

    return mean_check(name, title, rule, ["ranking"], array, **traits)


def _score(evidence: Evidence, rule: Rule) -> Measurement:
    found, words = from_means(evidence.moments, evidence.layout.models), evidence.layout.task.words
    if found.baseline is None or not rule.limits_change:
        return found
    return replace(
        found, sentence=words.moved(words.best - found.baseline, words.best - found.value), follows_from=["loss"]
    )


CHECKS: list[Check[Any]] = [
    _ranking("ndcg", "NDCG", TopRule, higher_is_better=True),
    _ranking("map", "MAP", TopRule, higher_is_better=True),
    _ranking("mrr", "MRR", TopRule, higher_is_better=True),
    _ranking("precision", "Precision", LabelRule, higher_is_better=True),
    _ranking("recall", "Recall", LabelRule, higher_is_better=True),
    _ranking("seen", "Share already seen", TopRule, percent=True),
    *lift.CHECKS,
    *overlap.CHECKS,
    *text_metrics.CHECKS,
    mean_check("boundary_error", "Error near boundaries", ShareRule, ["segmentation"], percent=True),
    mean_check("skipped", "Share of input skipped", ShareRule, ["attention"], percent=True),
    mean_check("repeated", "Share of steps that repeat input", ShareRule, ["attention"], percent=True),
    mean_check("focus", "Focus", ShareRule, ["attention"], higher_is_better=True),
    replace(mean_check("score", "Score", Rule, ["custom"], higher_is_better=True), measure=_score),
]
