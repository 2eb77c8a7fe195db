"""How far two models lie apart on each object. That does not say which of them is better."""

import math
from collections.abc import Sequence

import numpy as np

from gate.core.objects import Array, Errors, signed_error

_NEGLIGIBLE = 1e-3  # probabilities below this are all alike


def disagreement(one: Errors, other: Errors) -> Array:
    """In the target's units or, for probabilities, in the log odds of the true class.

    The largest 1% are capped, so that a few wild rows do not make a group.
    """
    distance: Array = np.abs(_output(one) - _output(other))
    return np.minimum(distance, np.quantile(distance, 0.99) or np.inf) if len(distance) else distance


def _output(model: Errors) -> Array:
    if "log_loss" not in model:
        return signed_error(model)
    chance = np.exp(-model["log_loss"])
    odds: Array = np.log((chance + _NEGLIGIBLE) / (1 - chance + _NEGLIGIBLE))
    return odds


def times_as_far(distance: Array, inside: Array) -> float:
    """How many times further apart the models lie in a group than elsewhere. One usual row is counted in."""
    elsewhere = float(distance[~inside].sum()) / max(int((~inside).sum()), 1)
    within = (float(distance[inside].sum()) + elsewhere) / (int(inside.sum()) + 1)
    return within / elsewhere if elsewhere else math.inf if within and not inside.all() else 1.0


def best_outline(distance: Array, groups: Sequence[Array]) -> int:
    """Of the first group and those that are much the same, the one that best encloses the rows that were moved.

    Bounds that follow the loss bend around lucky and unlucky rows, and those that follow the largest distances cut
    out a corner. Here a row counts for a group if its distance is nearer to the first group's than to the others'.
    """
    first = groups[0]
    midway = math.sqrt(distance[first].mean() * distance[~first].mean()) if 0 < first.sum() < len(first) else 0.0
    same = [place for place, rows in enumerate(groups) if 2 * (rows & first).sum() > min(rows.sum(), first.sum())]
    return max(same, key=lambda place: float((distance[groups[place]] - midway).sum()), default=0)
