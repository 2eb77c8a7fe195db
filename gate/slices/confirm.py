"""A slice as all the table's rows show it, with p-values that allow for the search."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from gate.core.context import Context
from gate.core.objects import Array
from gate.stats.moments import Moments
from gate.stats.significance import Test

Kind = Literal["regressed", "weak", "strong"]
_LEVEL = (
    0.01  # a slice is reported when its corrected p-value is below this, or below the rule's level if that is higher
)
_SLIGHT, _MODEST = 0.003, 0.03
_GROSS = 0.5


@dataclass(frozen=True)
class Limit:
    """What counts as a regression."""

    relative: float
    absolute: float
    least: float
    """The smallest loss that an increase is relative to."""
    min_rows: int
    level: float
    allow_churn: bool


@dataclass(frozen=True)
class Slice:
    kind: Kind
    where: Mapping[str, Any]
    """Empty for the table as a whole."""
    moments: Moments
    """Of the loss and, if there is one, the baseline's."""
    cost: float
    """The log of the number of rival rules that the search could have reported instead."""
    witness: Moments | None = None
    """A second view of the evidence, for where groups or uneven weights leave few independent units."""
    p_value: float = 1.0
    churn: bool = False
    """Whether other groups improved so much that retraining noise may explain it."""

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
        views = [_z(moments, np.array(contrast), offset) for moments in (self.moments, self.witness) if moments]
        if views[0] < 0 or (z := max(views)) == 0:
            return Test(method, None, 1.0)
        return Test(method, z, min(math.erfc(z / math.sqrt(2)) / 2 * math.exp(min(self.cost, 700)) * len(views), 1.0))

    def test_rise(self, method: str, relative: float = 0.0, absolute: float = 0.0, least: float = 0.0) -> Test:
        if float(self.moments.mean[1]) < least:
            return self.test(method, [1, -1], absolute + relative * least)
        return self.test(method, [1, -1 - relative], absolute)


def _z(moments: Moments, contrast: Array, offset: float) -> float:
    """Negative without any excess, and zero where its variance is not known."""
    size, units = len(contrast), moments.units
    excess = float(contrast @ moments.mean[:size]) - offset
    variance = float(contrast @ moments.covariance[:size, :size] @ contrast)
    if excess <= 0 or not math.isfinite(variance):
        return -1.0 if excess <= 0 else 0.0
    return excess / math.sqrt(excess**2 / units + max(variance, 0) * (units - 1) / units)


def among_groups(piece: Slice, whole: Slice) -> Slice:
    """A few groups cannot show their own noise. For a gross rise, the spread of all the table's groups stands in."""
    if piece.kind != "regressed" or not piece.where or not whole.baseline_loss or piece.increase(0) < _GROSS:
        return piece
    harder = max((piece.baseline_loss or 0) / whole.baseline_loss, 1)
    covariance = whole.moments.covariance * (whole.moments.weight / piece.moments.weight * harder**2)
    return replace(piece, witness=replace(piece.moments, covariance=covariance, units=whole.moments.units))


def confirmed(pieces: Sequence[Slice], rule: Limit) -> list[Slice]:
    """The slices that hold up on all rows. The first piece is the searched rows as a whole, and moves to the end."""
    if not pieces:
        return []
    whole = pieces[0]

    def matters(piece: Slice) -> bool:
        if piece.kind != "regressed":
            return piece.p_value < _LEVEL
        if not piece.where and piece.rows < 2 * rule.min_rows:  # too few to search, so they are the only slice
            return piece.baseline_loss is not None and piece.rise > 0
        if piece.p_value >= (level := max(_LEVEL, rule.level)):
            return False
        large = piece.increase(rule.least) > min(rule.relative, 0.1) and piece.rise > rule.absolute / 2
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


def is_modest(piece: Slice, context: Context) -> bool:
    """Whether retraining alone might have done it: a loss less than doubled, and a small part of the total."""
    return piece.kind == "regressed" and bool(piece.where) and piece.increase(0) < 1 and _harm(piece, context) < _MODEST


def is_churn(piece: Slice, mirrored: Sequence[Slice], context: Context) -> bool:
    """`mirrored` are the slices in which the baseline is the worse model.

    Any of them excuses a slight slice. Otherwise several small ones must be as steep, and together as large.
    """
    gains = [gain for gain in mirrored if gain.where]
    if not gains or not is_modest(piece, context):
        return False
    small = [gain for gain in gains if _harm(gain, context) < _MODEST]
    as_steep = len(small) > 1 and piece.increase(0) < 1.25 * max(gain.increase(0) for gain in small)
    return _harm(piece, context) < max(_SLIGHT, as_steep * sum(_harm(gain, context) for gain in small))


def _harm(piece: Slice, context: Context) -> float:
    """The slice's rise, as a share of the whole table's loss."""
    return piece.rise * piece.moments.weight / (context.typical_loss * context.weight or math.inf)
