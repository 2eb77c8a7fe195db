"""Variances where rows are grouped in several ways, as by series and by time."""

from dataclasses import replace

import numpy as np

from gate.core.objects import Array, Objects
from gate.stats.moments import Moments, Sums, add_up

_ENOUGH_UNITS = 4


def design_effect(values: Array, objects: Objects) -> float:
    """How many times the groupings multiply the variance of the mean."""
    sums = add_up([values], objects)
    plain, grouped = (float(moments.covariance[0, 0]) for moments in (sums.of_independent_rows(), sums.moments()))
    return grouped / plain if grouped > plain > 0 else 1.0


def added_by_groupings(inside: Sums, outside: Sums, contrast: Array, harder: float) -> Array:
    """What the groupings add to the covariance of independent rows. `contrast` is the difference that is tested.

    Each grouping adds what it does in the other rows, scaled to the slice; or what the slice's own groups show, if
    they are enough and that is more. `harder` is how many times larger the slice's errors are.
    """
    rows, rest = inside.of_independent_rows(), outside.of_independent_rows()
    added = np.zeros_like(rows.covariance)
    for own, other in zip(_one_way_each(inside), _one_way_each(outside), strict=True):
        borrowed = (other.covariance - rest.covariance) * _growth(rows, own, rest, other, contrast) * harder**2
        options = [np.zeros_like(added), borrowed, *[own.covariance - rows.covariance] * (own.units >= _ENOUGH_UNITS)]
        added += max(options, key=lambda option: np.nan_to_num(contrast @ option @ contrast, nan=np.inf))
    return added


def _one_way_each(sums: Sums) -> list[Moments]:
    return [replace(sums, buckets=[buckets]).moments() for buckets in sums.buckets]


def _growth(rows: Moments, own: Moments, rest: Moments, other: Moments, contrast: Array) -> float:
    """How many times the other rows' variance between groups the slice has.

    A shock to a whole group is averaged over the groups. But it may hit only a part of each, as a promotion hits one
    brand in a week. The other rows average over many such parts and the slice may be just one, so there the shock is
    averaged over the rows. It can at most make all the slice's rows in a group move as one.
    """
    plain, grouped = (float(contrast @ moments.covariance @ contrast) for moments in (rest, other))
    as_one = (rows.units / own.units - 1) * plain / (grouped - plain) if grouped > plain else 1.0
    return max(other.units / own.units, rest.units / rows.units * min(as_one, 1.0))
