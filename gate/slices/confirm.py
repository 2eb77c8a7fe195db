"""A slice as all the table's rows show it, with p-values that allow for the search."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from gate.checks.base import Test
from gate.objects import Array
from gate.scan.moments import Moments

Kind = Literal["regressed", "weak", "strong"]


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
