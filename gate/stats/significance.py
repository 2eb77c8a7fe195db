"""Standard errors and Student's test."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from gate.core.objects import Array


@dataclass(frozen=True)
class Test:
    method: str
    statistic: float | None
    p_value: float
    adverse: bool = True
    """False when a two-sided comparison found the candidate to be the better model."""


def standard_error(covariance: Array, contrast: Sequence[float]) -> float:
    """Of a linear combination. Never below what rounding leaves of it, so that twin models do not differ surely."""
    entries, variance, apart = covariance.tolist(), 0.0, 0.0
    for i, a in enumerate(contrast):
        apart += a * a * entries[i][i]
        for j, b in enumerate(contrast):
            variance += a * b * entries[i][j]
    return math.sqrt(max(variance, 1e-14 * abs(apart)))


def t_test(method: str, estimate: float, error: float, units: float, *, sides: int = 2) -> Test:
    """Student's test that the estimate is zero or, with one side, that it is not above zero."""
    from scipy.special import stdtr

    if error == 0:
        surely = estimate > 0 if sides == 1 else estimate != 0
        return Test(method, None, 0.0 if surely else 1.0)
    statistic = estimate / error
    return Test(method, statistic, float(sides * stdtr(freedom(units), -statistic if sides == 1 else -abs(statistic))))


@lru_cache(1024)  # thousands of segments have few sizes between them
def t_reach(units: float, level: float = 0.05) -> float:
    """Half of a two-sided interval at this level, in standard errors."""
    from scipy.special import stdtrit

    return float(stdtrit(freedom(units), 1 - level / 2))


def freedom(units: float) -> float:
    return max(units - 1, 1.0)
