"""How far another run of a pipeline may lie from the runs that were seen."""

import math
from collections.abc import Sequence

import numpy as np

_DEVIATIONS = 3.0


def reach_of_runs(values: Sequence[float], *, extrapolate: bool = True) -> float:
    """The upper end of a prediction interval for one more run: mean + 3 s sqrt(1 + 1/n). Else the highest value."""
    if not extrapolate or len(values) < 2:
        return max(values)
    return float(np.mean(values) + _DEVIATIONS * np.std(values, ddof=1) * math.sqrt(1 + 1 / len(values)))
