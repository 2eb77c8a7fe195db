"""Word and character error rates of the corpus, exact matches, and outputs that run away."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gate.checks.base import Check, Evidence, Measurement
from gate.checks.estimate import from_means, ratio_of_means
from gate.core.context import Context
from gate.core.objects import Array, Objects
from gate.policy.rule import RatioRule, Rule, ShareRule


def _rate(name: str, title: str, rule: type[Rule], count: str, total: str | None, **traits: Any) -> Check[Rule]:
    """The sum of each model's `count` over the sum of the shared `total`, or else over the number of texts."""

    def terms(objects: Objects, _: Rule, __: Context) -> Sequence[Array]:
        weight = np.maximum(objects.shared["words"], 1)  # which the task gives each text, and a sum must not have
        whole = (objects.shared[total] if total else 1) / weight
        return [term for model in objects.models for term in (model[count] / weight, whole)]

    def measure(evidence: Evidence, _: Rule) -> Measurement:
        formula = ratio_of_means("every reference is empty; use exact_match instead")
        return from_means(evidence.moments, len(evidence.moments.mean) // 2, formula)

    return Check(name, title, rule, measure, ["text"], terms, percent=True, **traits)


_READ = "Open the most regressed texts, which mark the words that differ."
CHECKS: list[Check[Any]] = [
    _rate("wer", "WER", RatioRule, "word_errors", "words", advice=_READ),
    _rate("cer", "CER", RatioRule, "character_errors", "characters", advice=_READ),
    _rate("exact_match", "Exact match", ShareRule, "exact_match", None, higher_is_better=True, advice=_READ),
    _rate(
        "runaway",
        "Share of runaway outputs",
        ShareRule,
        "runaway",
        None,
        advice="Look for loops or a lost stop token in the most regressed texts.",
    ),
]
