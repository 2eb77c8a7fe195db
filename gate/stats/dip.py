"""Hartigan and Hartigan's (1985) dip test of unimodality."""

from functools import cache
from importlib.resources import files

import numpy as np

from gate.core.objects import Array
from gate.stats.significance import Test


def _lower_hull(x: Array, y: Array) -> Array:
    """Indexes of the corners of the greatest convex minorant, by splitting each chord at the point furthest below."""
    corners, chords = [0, len(x) - 1], [(0, len(x) - 1, np.arange(1, len(x) - 1))]
    while chords:
        left, right, inner = chords.pop()
        depth = (y[right] - y[left]) * (x[inner] - x[left]) - (y[inner] - y[left]) * (x[right] - x[left])
        if len(inner) and depth.max() > 0:
            corner, inner = int(inner[depth.argmax()]), inner[depth > 0]
            corners.append(corner)
            chords += [(left, corner, inner[inner < corner]), (corner, right, inner[inner > corner])]
    return np.unique(corners)


def dip(errors: Array, weight: Array | None = None) -> float:
    """The distance from the empirical distribution function to the nearest unimodal one.

    The modal interval shrinks to where the convex minorant and the concave majorant lie furthest apart, and the
    misfit of the parts that it leaves behind is twice the dip.
    """
    x, index = np.unique(errors, return_inverse=True)
    mass = np.bincount(index, weight)
    after = np.cumsum(mass) / mass.sum()
    before = np.append(0, after[:-1])
    misfit = 1 / len(errors) if weight is None else 0.0
    while len(x) > 1:
        convex, concave = _lower_hull(x, before), _lower_hull(x, -after)
        minorant, majorant = np.interp(x, x[convex], before[convex]), np.interp(x, x[concave], after[concave])
        apart = majorant - minorant
        widest = int(apart.argmax())
        if apart[widest] <= misfit:
            break
        low, high = convex[convex <= widest][-1], concave[concave >= widest][0]
        if (low, high) == (0, len(x) - 1):
            break
        misfit = max(misfit, (after - minorant)[:low].max(initial=0), (majorant - before)[high + 1 :].max(initial=0))
        x, before, after = x[low : high + 1], before[low : high + 1], after[low : high + 1]
    return float(misfit / 2)


@cache
def _quantiles() -> Array:
    """Of sqrt(n) * dip for uniform samples: p-values in the first row, n in the first column."""
    with (files("gate.stats") / "dip_quantiles.csv").open() as file:
        return np.loadtxt(file, delimiter=",")


def dip_test(value: float, n: int) -> Test:
    """Interpolates in the simulated table; beyond it, log p is taken to fall as the statistic's square."""
    table = _quantiles()
    critical = np.array([np.interp(np.log(n), np.log(table[1:, 0]), column) for column in table[1:, 1:].T])
    logs, scaled = np.log(table[0, 1:]), value * np.sqrt(n)
    beyond = logs[-1] * (scaled / critical[-1]) ** 2
    return Test("dip test", value, float(np.exp(np.interp(scaled, critical, logs, left=0, right=beyond))))
