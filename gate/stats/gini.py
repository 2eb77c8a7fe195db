"""The Gini index."""

import numpy as np

from gate.core.objects import Array
from gate.stats.stretches import Stretches


def gini(loss: Array, weight: Array | None, parts: Stretches) -> tuple[Array, Array]:
    """Each part's G = E|X - X'| / (2 E X), and each object's influence on it: (E|x - X'| - G (x + E X)) / E X."""
    order, ordered = parts.argsort(loss), parts.within(np.sort, loss)
    share, lead = parts.shares(None if weight is None else weight[order])
    # In place, since millions of objects spend more time on new arrays than on arithmetic.
    lead *= 2
    lead -= share
    lead -= 1  # the share of objects below each one, less the share above it
    lead *= ordered
    mean = parts.sums(ordered * share)
    has_loss, mean = mean > 0, np.where(mean > 0, mean, 1)
    index = np.maximum(parts.sums(lead * share) / mean, 0)
    lead -= parts.repeated(index) * ordered
    ordered *= share
    lead += ordered
    ordered *= 2
    lead -= parts.within(np.cumsum, ordered)
    lead /= parts.repeated(mean)
    lead += parts.repeated(has_loss - index)
    ordered[order] = lead
    return index, ordered
