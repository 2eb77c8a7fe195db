"""Small gradient-boosted trees on binned features, with exact SHAP values.

Importing a boosting library takes longer than a whole run of the gate, since it loads pandas and scikit-learn.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from gate.core.objects import Array

BINS = 64
_LEAVES = 8
_LEARNING_RATE = 0.25
_L2 = 5.0
_FEATURES_PER_TREE = 10


@dataclass(frozen=True)
class Span:
    """The bins of one feature from `low` up to but without `high`."""

    low: int = 0
    high: int = BINS
    cover: float = 1.0
    """The share of the training rows that the splits on this feature let through."""

    def holds(self, bins: Array) -> Array:
        return (self.low <= bins) & (bins < self.high)


@dataclass(frozen=True)
class Leaf:
    spans: Mapping[int, Span]
    """By feature."""
    value: float


@dataclass(frozen=True)
class _Node:
    rows: Array
    spans: Mapping[int, Span]
    sums: Array
    """Of the gradients and the Hessians in each bin: 2 x features x bins."""
    gains: Array
    """Of a split after each bin: features x bins."""


def boost(bins: Array, derivatives: Callable[[Array], tuple[Array, Array]], trees: int) -> list[Leaf]:
    """Newton boosting, as in Chen and Guestrin (2016). `bins` is features x rows, each below BINS.

    `derivatives` gives the gradient and the Hessian of a negative log-likelihood at the scores. A split's gain is
    then about a chi-square statistic, so a least gain keeps most noise out of the trees.
    """
    leaves, scores = [], np.zeros(bins.shape[1])
    least_gain, bins = 2 * math.log(4 * len(bins)), bins.astype(np.intp)
    for _ in range(trees):
        nodes = _grow(bins, *derivatives(scores), least_gain)
        if len(nodes) == 1:
            break
        for node in nodes:
            gradient, hessian = node.sums[:, 0].sum(axis=1)
            leaves.append(Leaf(node.spans, -_LEARNING_RATE * gradient / (hessian + _L2)))
            scores[node.rows] += leaves[-1].value
    return leaves


def _grow(bins: Array, gradient: Array, hessian: Array, least_gain: float) -> list[_Node]:
    """Splits the leaf that gains most, again and again, among the features that gain most at the root."""
    count = bins.shape[1]
    least_hessian = min(max(count // 50, 5), 20) * hessian.mean()

    def node(rows: Array, spans: Mapping[int, Span], sums: Array) -> _Node:
        left = sums.cumsum(axis=2)
        total = left[:, :, -1:]
        right = total - left
        gains = left[0] ** 2 / (left[1] + _L2) + right[0] ** 2 / (right[1] + _L2) - total[0] ** 2 / (total[1] + _L2)
        return _Node(rows, spans, sums, gains * (np.minimum(left[1], right[1]) >= least_hessian))

    root = node(np.arange(count), {}, _histograms(bins, gradient, hessian))
    chosen = np.argsort(-root.gains.max(axis=1), kind="stable")[:_FEATURES_PER_TREE]
    nodes, bins = [_Node(root.rows, {}, root.sums[:, chosen], root.gains[chosen])], bins[chosen]
    while len(nodes) < _LEAVES:
        gains = [node.gains.max() for node in nodes]
        if not max(gains) >= least_gain:
            break
        parent = nodes.pop(gains.index(max(gains)))
        place, last = divmod(int(parent.gains.argmax()), BINS)
        (few, few_spans), (many, many_spans) = sorted(
            _children(parent, int(chosen[place]), bins[place], last + 1), key=lambda child: len(child[0])
        )
        sums = _histograms(bins.take(few, axis=1), gradient[few], hessian[few])
        nodes += [node(few, few_spans, sums), node(many, many_spans, parent.sums - sums)]
    return nodes


def _histograms(bins: Array, gradient: Array, hessian: Array) -> Array:
    return np.array([[np.bincount(feature, values, BINS) for feature in bins] for values in (gradient, hessian)])


def _children(parent: _Node, feature: int, bins: Array, cut: int) -> Iterator[tuple[Array, Mapping[int, Span]]]:
    span, below = parent.spans.get(feature, Span()), bins[parent.rows] < cut
    for rows, low, high in ((parent.rows[below], span.low, cut), (parent.rows[~below], cut, span.high)):
        yield rows, {**parent.spans, feature: Span(low, high, span.cover * len(rows) / len(parent.rows))}


def predict(leaves: Sequence[Leaf], bins: Array) -> Array:
    scores = np.zeros(bins.shape[1])
    for leaf in leaves:
        scores += leaf.value * np.all([span.holds(bins[feature]) for feature, span in leaf.spans.items()], axis=0)
    return scores


def shap_values(leaves: Sequence[Leaf], bins: Array) -> Array:
    """Features x rows, as Lundberg's (2020) path-dependent TreeSHAP defines them.

    A leaf gives feature i: value * (inside_i - cover_i) * the integral over t from 0 to 1 of the product, over its
    other features j, of cover_j + t (inside_j - cover_j). That is a polynomial, so Gauss's quadrature is exact.
    """
    points, weights = np.polynomial.legendre.leggauss(_LEAVES // 2)
    values = np.zeros(bins.shape)
    for leaf in leaves:
        covers = np.array([[span.cover] for span in leaf.spans.values()])
        steps = np.array([span.holds(bins[feature]) for feature, span in leaf.spans.items()]) - covers
        factors = covers + (points[:, None, None] + 1) / 2 * steps
        others = factors.prod(axis=1, keepdims=True) / factors
        values[list(leaf.spans)] += leaf.value * steps * np.tensordot(weights / 2, others, 1)
    return values
