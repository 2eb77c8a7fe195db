"""Lift: does a model order its items better than chance does?"""

from collections.abc import Sequence

from gate.checks.base import Check, Evidence, Measurement, UndefinedError
from gate.checks.estimate import from_means
from gate.core.context import Context
from gate.core.objects import Array, Objects
from gate.policy.rule import RatioRule


def _terms(objects: Objects, _: RatioRule, __: Context) -> Sequence[Array]:
    return [model[name] for model in objects.models for name in ("score", "shuffled")]


def _lift(means: Array) -> tuple[float, Sequence[float]]:
    """(NDCG - s) / min(s, 1 - s), where s is the NDCG of a random order. That may lie near 0, or near 1."""
    ndcg, shuffled = means
    room = min(shuffled, 1 - shuffled)
    if room <= 0:
        raise UndefinedError("every order of the items gives the same NDCG")
    lift = (ndcg - shuffled) / room
    return lift, [1 / room, (-1 - lift * (1 if shuffled < 0.5 else -1)) / room]


def _measure(evidence: Evidence, _: RatioRule) -> Measurement:
    return from_means(evidence.moments, len(evidence.moments.mean) // 2, _lift)


CHECKS = [
    Check(
        "lift",
        "Lift over a random order",
        RatioRule,
        _measure,
        ["ranking"],
        _terms,
        higher_is_better=True,
        percent=True,
        advice="See that the scores belong to these rows, and set `ranking.order` if the lowest is the best.",
    )
]
