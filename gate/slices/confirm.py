"""A slice as all the table's rows show it, with p-values that allow for the search."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from gate.checks.base import Context, Test
from gate.checks.slices import SlicesRule
from gate.objects import Array
from gate.scan.moments import Moments

Kind = Literal["regressed", "weak", "strong"]
_LEVEL = (
    0.01  # a slice is reported when its corrected p-value is below this, or below the rule's level if that is higher
)
_SLIGHT = 0.003


@dataclass(frozen=True)
class Slice:
    kind: Kind
    where: Mapping[str, Any]
    """Empty for the table as a whole."""
    moments: Moments
    """Of the loss and, if there is one, the baseline's."""
    cost: float
    """The log of the number of rival rules that the search could have reported instead."""
    p_value: float = 1.0
    churn: bool = False
    """Whether it is slight, while other groups surely improved."""

    @property
    def rows(self) -> int:
        return self.moments.rows

    @property
    def loss(self) -> float:
        return float(self.moments.mean[0])

    @property
    def baseline_loss(self) -> float | None:
        return float(self.moments.mean[1]) if len(self.moments.mean) > 1 else None

    @property
    def rise(self) -> float:
        return self.loss - float(self.moments.mean[1])

    def increase(self, least: float) -> float:
        """Relative to the baseline's loss, or to `least` if that is more. Any loss is 100% more than none at all."""
        return self.rise / (max(float(self.moments.mean[1]), least) or self.loss or 1.0)

    def variance_of(self, value: float) -> Array:
        """Of a value that is the rise in other units."""
        contrast = np.array([[1.0, -1.0]]) * (value / self.rise if self.rise else 1.0)
        variance: Array = np.abs(contrast @ self.moments.covariance @ contrast.T)
        return variance

    def test(self, method: str, contrast: Sequence[float], offset: float = 0.0) -> Test:
        """Tests that contrast . (loss, baseline loss) is not above the offset, by sum(x) / sqrt(sum(x^2))."""
        weights, units = np.array(contrast), self.moments.units
        excess = float(weights @ self.moments.mean[: len(weights)]) - offset
        variance = float(weights @ self.moments.covariance[: len(weights), : len(weights)] @ weights)
        if not (excess > 0 and math.isfinite(variance)):
            return Test(method, None, 1.0)
        z = excess / math.sqrt(excess**2 / units + max(variance, 0) * (units - 1) / units)
        return Test(method, z, min(math.erfc(z / math.sqrt(2)) / 2 * math.exp(min(self.cost, 700)), 1.0))

    def test_rise(self, method: str, relative: float = 0.0, absolute: float = 0.0, least: float = 0.0) -> Test:
        if float(self.moments.mean[1]) < least:
            return self.test(method, [1, -1], absolute + relative * least)
        return self.test(method, [1, -1 - relative], absolute)


def confirmed(pieces: Sequence[Slice], rule: SlicesRule, context: Context) -> list[Slice]:
    """The slices that hold up on all rows. The first piece is the searched rows as a whole, and moves to the end."""
    if not pieces:
        return []
    whole = pieces[0]

    def matters(piece: Slice) -> bool:
        if piece.kind != "regressed":
            return piece.p_value < _LEVEL
        if piece.p_value >= (level := max(_LEVEL, rule.min_p_value or 0)):
            return False
        large = (
            piece.increase(rule.least(context.typical_loss)) > min(rule.allowed[0], 0.1)
            and piece.rise > rule.allowed[1] / 2
        )
        everywhere = whole.rise / whole.baseline_loss if piece.where and whole.baseline_loss else 0.0
        return large and (everywhere <= 0 or piece.test_rise("", everywhere).p_value < level)

    order = [*(piece for piece in pieces[1:] if piece.rows >= rule.min_rows), whole]
    return list(filter(matters, (replace(piece, p_value=_chance(piece, whole)) for piece in order)))


def _chance(piece: Slice, whole: Slice) -> float:
    """The corrected p-value of "this slice is nothing special"."""
    if piece.kind == "weak":
        return piece.test("", [1], whole.loss).p_value
    if whole.baseline_loss is None:
        return piece.test("", [-1], -whole.loss).p_value if piece.kind == "strong" else 1.0
    if piece.kind == "regressed":
        return piece.test_rise("").p_value
    return piece.test("", [-1, min(whole.loss / whole.baseline_loss, 1) if whole.baseline_loss else 1]).p_value


def is_slight(piece: Slice, context: Context) -> bool:
    """Whether retraining alone could have done it: a loss less than doubled, and a tiny part of the total."""
    if piece.kind != "regressed" or not piece.where:
        return False
    return piece.increase(0) < 1 and piece.rise * piece.rows < _SLIGHT * context.typical_loss * context.rows
