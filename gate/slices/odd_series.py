"""A single broken series among many. Its own rows are too few and too alike to prove anything, so the others do.

If neither model is worse, a series is as likely to improve by some amount as to regress by it. So the series that
improved most show how far chance and retraining can take one.
"""

import math

import numpy as np

from gate.core.objects import Array
from gate.data.sample import Sample
from gate.data.values import texts
from gate.slices.propose import Limit, Proposal
from gate.tasks.layout import Layout

_FEWEST_SERIES, _TAIL, _MOST_PROPOSED = 20, 20, 3
_SHARE_OF_LEVEL = 0.25
_LEAST_EXCESS = 0.25  # about what sampling alone gives, for where the models agree on all the other series


def chance_of_the_worst(values: Array, falls: Array) -> Array:
    """For each value, the chance that one of the series rises so far, going by how far they fell.

    Beyond the (k + 1)th largest fall u the tail is taken as exponential. The k excesses add up to S, so a further
    one passes x with the probability (1 + (x - u) / S)^-k, and k such are expected.
    """
    size = min(_TAIL, len(falls) // 4)
    start, *largest = np.sort(falls)[-size - 1 :]
    total = max(sum(largest) - size * start, size * _LEAST_EXCESS)
    chance: Array = np.minimum(size * (1 + np.maximum(values - start, 0) / total) ** -size, 1)
    return chance


def odd_series(sample: Sample, layout: Layout, limit: Limit, level: float) -> list[Proposal]:
    """A series is measured by the log of its ratio of losses, times the root of its rows."""
    objects, name = sample.objects, layout.group or ""
    if name not in layout.task.searched_groups or objects.baseline is None or objects.group is None:
        return []
    _, first, series, rows = np.unique(objects.group, return_index=True, return_inverse=True, return_counts=True)
    new, old = (np.bincount(series, model["loss"]) / rows for model in objects.models)
    if len(rows) < _FEWEST_SERIES or not (least := limit.least or old.mean()):
        return []
    new, old = np.maximum(new, least), np.maximum(old, least)
    ratio = np.log(new / old)
    centre = float(np.median(ratio))
    allowed = np.maximum(np.log1p(max(limit.relative, 0) + max(limit.absolute, 0) / old), centre)
    chance = chance_of_the_worst((ratio - allowed) * np.sqrt(rows), (centre - ratio) * np.sqrt(rows)) / _SHARE_OF_LEVEL
    worst = [int(one) for one in np.argsort(chance, kind="stable")[:_MOST_PROPOSED] if chance[one] < level]
    names = sample.frame[name][first[worst]]
    return [
        Proposal("regressed", {name: value}, math.log(len(rows) / _SHARE_OF_LEVEL), p_value=float(chance[one]))
        for one, value in zip(worst, names if names.dtype.is_integer() else texts(names), strict=True)
    ]
