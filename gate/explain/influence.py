"""Cook's distance for a model that is a black box: leverage comes from a linear fit on the features."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import polars as pl

from gate.core.objects import Array
from gate.data.values import is_ordered, numbers, texts

MOST_TERMS = 100
_MOST_INDICATORS = 8
_RANK_TOLERANCE = 1e-10


def design(frame: pl.DataFrame, names: Sequence[str]) -> Array:
    """An intercept, the numbers with their gaps filled by the mean, and indicators of the commonest categories."""
    ordered = sorted(names, key=lambda name: not is_ordered(frame[name].dtype))
    terms = islice((term for name in ordered for term in _terms(frame[name])), MOST_TERMS)
    return np.array([np.ones(len(frame)), *terms]).T


def _terms(column: pl.Series) -> Iterator[Array]:
    if is_ordered(column.dtype):
        values = numbers(column)
        known = np.isfinite(values)
        if known.any() and np.ptp(values[known]) > 0:
            values = values / np.abs(values[known]).max()
            yield np.where(known, (values - values[known].mean()) / values[known].std(), 0)
        return
    text = texts(column).alias("value")
    common = text.drop_nulls().value_counts().filter(pl.col("count") > 1).sort(["count", "value"], descending=True)
    for value in common["value"][:_MOST_INDICATORS]:
        yield text.eq_missing(value).to_numpy()


def leverage(terms: Array, stands_for: Array, weight: Array | None) -> tuple[Array, int]:
    """The diagonal of the hat matrix, h = w x' (X' W X)^-1 x, and the rank of X."""
    scaled = terms if weight is None else terms * np.sqrt(weight)[:, None]
    sizes, axes = np.linalg.eigh((scaled.T * stands_for) @ scaled)
    kept = sizes > _RANK_TOLERANCE * sizes.max()
    whitened = scaled @ (axes[:, kept] / np.sqrt(sizes[kept]))
    return np.einsum("ij,ij->i", whitened, whitened), int(kept.sum())


def cooks_distance(error: Array, hat: Array, rank: int, stands_for: Array, weight: Array | None) -> Array:
    """D = w e^2 h / (p s^2 (1 - h)^2), from Cook (1977). It is zero for a row that the linear fit must pass through."""
    squares = error**2 if weight is None else error**2 * weight
    variance = squares @ stands_for / (stands_for.sum() - rank)
    defined = (hat < 1 - 1e-8) & (variance > 0)
    distance: Array = np.divide(squares * hat, rank * variance * (1 - hat) ** 2, np.zeros(len(hat)), where=defined)
    return distance
