"""What a binary model's mistakes cost: the mean over the rows, at the policy's threshold."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, WithJsonSchema

from gate.checks.base import CLASSIFIERS, Check, Evidence, Measurement, UndefinedError
from gate.checks.estimate import from_means
from gate.core.context import Context
from gate.core.objects import Array, Objects
from gate.core.wording import listing
from gate.policy.rule import Rule
from gate.policy.values import number


def _amount_or_column(value: Any) -> Any:
    amount = None
    with suppress(ValueError):
        amount = number(value)
    if amount is None and not isinstance(value, str):
        raise ValueError("expected a number, or the name of a column")
    if amount is not None and amount < 0:
        raise ValueError(f"{amount:g} is out of range: a cost must not be negative")
    return value if amount is None else amount


Cost = Annotated[float | str, BeforeValidator(_amount_or_column), WithJsonSchema({"type": ["number", "string"]})]


class CostRule(Rule):
    false_negative: Cost
    """What a missed positive costs: a number, or a column."""
    false_positive: Cost
    """What a false alarm costs: a number, or a column."""

    @property
    def columns(self) -> list[str]:
        return [cost for cost in (self.false_negative, self.false_positive) if isinstance(cost, str)]


def _terms(objects: Objects, rule: CostRule, _: Context) -> Sequence[Array]:
    def amounts(cost: float | str) -> Array | float:
        found = objects.shared[f"column {cost}"] if isinstance(cost, str) else np.array(cost)
        return np.where(found >= 0, found, np.nan) if found.dtype == float else np.nan  # text arrives as hashes

    stake = np.where(objects.shared["positive"], amounts(rule.false_negative), amounts(rule.false_positive))
    return [stake * ~model["accuracy"] for model in objects.models]


def _measure(evidence: Evidence, rule: CostRule) -> Measurement:
    if not np.isfinite(evidence.moments.mean).all():
        raise UndefinedError(
            f"'{listing(rule.columns)}' needs a number of zero or more in every row that it applies to"
        )
    return from_means(evidence.moments, len(evidence.moments.mean))


_ADVICE = "If the model ranks as well as before, its scores have moved: choose its threshold again."
CHECKS = [Check("cost", "Cost per row", CostRule, _measure, CLASSIFIERS, _terms, advice=_ADVICE)]
