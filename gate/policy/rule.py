"""A rule: the limits and the evidence that a check's value is judged by."""

from functools import cached_property
from typing import Any, Literal, Self

from pydantic import field_validator, model_validator

from gate.policy.values import Change, Number, Probability, Section, Share, Size, number, share

LIMITS = ("min", "max", "max_increase", "max_decrease")


class Rule(Section):
    min: Number | None = None
    """The value must be at least this."""
    max: Number | None = None
    """The value must be at most this."""
    max_increase: Change | None = None
    """How far the value may rise above the baseline's: 5% is relative, 0.05 absolute."""
    max_decrease: Change | None = None
    """How far the value may fall below the baseline's: 5% is relative, 0.05 absolute."""
    floor: Size | None = None
    """A relative limit always allows at least this absolute change."""
    min_p_value: Probability | None = None
    """Alone: the level of the textbook test. With limits: the evidence needed that a limit is really passed."""
    allow_churn: bool | None = None
    """Whether a change must also exceed retraining noise. Default: with reruns, a limit and a `min_p_value`."""
    severity: Literal["fail", "warn"] = "fail"
    """Whether a breach blocks, or only warns."""
    together_with: str | None = None
    """Counts as a breach only while a rule of this other check is breached too."""
    when: Literal["always", "no_baseline", "binary"] = "always"
    """`no_baseline` rules run only when there is no baseline, and `binary` ones only for two classes."""
    in_segments: bool = True
    """Whether segments without checks of their own inherit this rule."""

    @model_validator(mode="after")
    def _can_be_judged(self) -> Self:
        if not self.limits and self.min_p_value is None:
            raise ValueError(f"this rule has no threshold. Give it min_p_value or one of {', '.join(LIMITS)}")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max, so no value could pass")
        return self

    @cached_property
    def limits(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in LIMITS if getattr(self, name) is not None}

    def with_limits(self, **limits: Any) -> Self:
        """The same rule with these limits in place of its own."""
        stated = {name: getattr(self, name) for name in self.model_fields_set - set(LIMITS)}
        return self.model_construct(**stated, **limits)

    @property
    def limits_change(self) -> bool:
        return self.max_increase is not None or self.max_decrease is not None

    @property
    def tests_limits(self) -> bool:
        """Whether its p-value is that of the test against a limit. The textbook test is then not needed."""
        return bool(self.limits) and self.min_p_value is not None

    @property
    def columns(self) -> list[str]:
        """The table's columns that this rule's options name."""
        return []


class ShareRule(Rule):
    """A rule on a value that lies between 0 and 1."""

    min: Share | None = None
    max: Share | None = None

    @field_validator("max_increase", "max_decrease")
    @classmethod
    def _can_be_reached(cls, change: float | str | None) -> float | str | None:
        return change if not isinstance(change, float) or change < 0 else share(change)


class RatioRule(Rule):
    """A rule on a value that is read as a percentage, and may pass 100%."""

    @field_validator("min", "max", "max_increase", "max_decrease", mode="before")
    @classmethod
    def _no_bare_percentage(cls, limit: object) -> object:
        if limit is not None and not str(limit).strip().endswith("%") and (found := number(limit)) >= 5:
            raise ValueError(f"{found:g} is {found * 100:,.0f}%. Did you mean {found:g}%?")
        return limit
