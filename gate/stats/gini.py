"""The Gini index."""

import numpy as np

from gate.core.objects import Array


def gini(loss: Array, weight: Array | None = None) -> tuple[float, Array]:
    """G = E|X - X'| / (2 E X), and each object's influence on it: (E|x - X'| - G (x + E X)) / E X."""
    order = np.argsort(loss)
    ordered = np.sort(loss)
    share = 1 / len(loss) if weight is None else weight[order] / weight.sum()
    # The share of objects below each one, less the share above it.
    lead = np.linspace(share - 1, 1 - share, len(loss)) if weight is None else 2 * np.cumsum(share) - share - 1
    mass = ordered * share
    mean = float(mass.sum())
    if mean == 0:
        return 0.0, np.zeros(len(loss))
    index = max(float(mass @ lead) / mean, 0.0)
    # In place, since millions of objects spend more time on new arrays than on arithmetic.
    lead += share - index
    lead *= ordered
    np.cumsum(mass, out=mass)
    mass *= 2
    lead -= mass
    lead /= mean
    lead += 1 - index
    ordered[order] = lead
    return index, ordered
