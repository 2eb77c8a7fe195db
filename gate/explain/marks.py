"""A plot as plain data, small whatever the size of the table, and the ways to reduce many rows to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import PlainValidator

from gate.core.objects import Array

Range = tuple[float, float]
Ticks = Sequence[tuple[float, str]]
Ink = Literal["candidate", "baseline", "trend", "guide", "worse", "better", "warning"]
INKS: tuple[Ink, Ink] = ("candidate", "baseline")
Numbers = Annotated[Array | Sequence[float], PlainValidator(lambda saved: np.array(saved, float))]

_GRID = (48, 36)
_SHADES = ((1, 0.45), (3, 0.6), (10, 0.8), (30, 1.0))
_TREND_BINS, _TREND_ROWS = 16, 15


@dataclass(frozen=True)
class Mark:
    """`dots` are many and small, `points` few and large, and `beyond` stands at the edge for values off the scale.

    `bars` take their edges as x. `intervals` reach from y to `upper`. NaN leaves a gap in a `line`.
    """

    shape: Literal["line", "dots", "points", "beyond", "bars", "intervals", "texts"]
    x: Numbers
    y: Numbers
    ink: Ink
    opacity: float = 1.0
    label: str = ""
    """Its name in the legend."""
    upper: Numbers = ()
    texts: Sequence[str] = ()


@dataclass(frozen=True)
class Panel:
    title: Ink | None
    """The model that it shows, where each has a panel of its own."""
    marks: Sequence[Mark]


@dataclass(frozen=True, kw_only=True)
class Plot:
    """The panels share their axes. Ranges and ticks are by default worked out from the marks."""

    name: str
    title: str
    panels: Sequence[Panel]
    reading: str = ""
    x_label: str = ""
    y_label: str = ""
    x_range: Range | None = None
    y_range: Range | None = None
    x_ticks: Ticks | None = None
    y_ticks: Ticks | None = None


def guide(x: Numbers, y: Numbers) -> Mark:
    return Mark("line", x, y, "guide")


def padded(low: float, high: float) -> Range:
    margin = max((high - low) * 0.04, max(abs(low), abs(high)) * 1e-9) if high > low else max(abs(low) * 0.1, 0.5)
    return float(low - margin), float(high + margin)


def window(arrays: Sequence[Array], mass: Array, reach: float = 2.0) -> Range:
    """The range to show: all of it, unless a few values lie so far out that they would flatten the rest."""
    ends = np.array([quantiles(values, mass, np.array([0, 0.02, 0.98, 1])) for values in arrays])
    (least, low, _, _), (_, _, high, most) = ends.min(axis=0), ends.max(axis=0)
    room = reach * (high - low) or most - least
    return padded(max(least, low - room), min(most, high + room))


def quantiles(values: Array, mass: Array, shares: Array) -> Array:
    order = np.argsort(values)
    below = np.cumsum(mass[order])
    found: Array = values[order[np.minimum(np.searchsorted(below, shares * below[-1]), len(order) - 1)]]
    return found


def cloud(x: Array, y: Array, x_range: Range, y_range: Range, ink: Ink) -> list[Mark]:
    """One real point for each occupied cell of a grid, darker where there are more. So no outlier is lost."""
    x_shown, y_shown = np.clip(x, *x_range), np.clip(y, *y_range)
    column, row = (
        ((values - low) / (high - low) * (size - 1e-6)).astype(np.intp)
        for values, (low, high), size in zip((x_shown, y_shown), (x_range, y_range), _GRID, strict=True)
    )
    beyond = (x_shown != x) | (y_shown != y)
    _, first, counts = np.unique((column * _GRID[1] + row) * 2 + beyond, return_index=True, return_counts=True)
    shade = np.searchsorted([fewest for fewest, _ in _SHADES], counts, "right") - 1
    faintest = 0.7 if len(x) < 500 else 0.0
    marks = [
        Mark("dots", x[rows], y[rows], ink, max(opacity, faintest))
        for level, (_, opacity) in enumerate(_SHADES)
        if len(rows := first[(shade == level) & ~beyond[first]])
    ]
    off = first[beyond[first]]
    return [*marks, Mark("beyond", x_shown[off], y_shown[off], "worse")] if len(off) else marks


def trend(x: Array, y: Array, mass: Array) -> Mark:
    """The means of x and y in bins of x that hold equal shares of the rows."""
    bins = int(np.clip(len(x) // _TREND_ROWS, 1, _TREND_BINS))
    place = np.searchsorted(quantiles(x, mass, np.arange(1, bins) / bins), x)
    total = np.bincount(place, mass)
    x_mean, y_mean = (np.bincount(place, mass * values)[total > 0] / total[total > 0] for values in (x, y))
    return Mark("line", x_mean, y_mean, "trend")


def centre_and_spread(values: Array, mass: Array) -> tuple[float, float]:
    centre = float(np.average(values, weights=mass))
    return centre, float(np.sqrt(np.average((values - centre) ** 2, weights=mass)))


def off_scale(values: Array, limits: Range, height: float) -> list[Mark]:
    """For a histogram: a mark at each end that has values beyond it."""
    ends = np.array(
        [end for end, past in zip(limits, (values < limits[0], values > limits[1]), strict=True) if past.any()]
    )
    return [Mark("beyond", ends, np.full(len(ends), height), "worse")] if len(ends) else []
