"""Clusters of an embedding, as a feature.

k-means proposes clusters of several sizes, without a look at any loss. Each becomes a rule that stands alone, "near
this vector", so that it selects the same rows in any batch, on Spark, and when it is pasted into a policy.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gate.core.objects import Array
from gate.data.embeddings import lengths
from gate.slices.features import Feature, overlapping

_CLUSTERS = (2, 4, 8, 16, 32, 64, 128)
_REACH = (0.5, 0.7, 1.0, 1.4, 2.0)  # the sizes of a cluster's rules, as multiples of its own
_FITTED_ROWS = 8000
_FEWEST_ROWS = 20
_AXES = 64
_ROUNDS = 10
_SHORT = 8  # shorter vectors are places, such as a map's, and their lengths matter


@np.errstate(all="ignore")
def cluster_features(name: str, points: Array, words: Feature | None) -> list[Feature]:
    """`points` are in random order. `words` are those of the table's text, which then name the clusters."""
    from scipy.sparse import csc_array

    by_angle, size = points.shape[1] >= _SHORT, lengths(points)
    usable = np.flatnonzero(np.isfinite(size) & ((size > 0) | (not by_angle)))
    fitted = usable[:_FITTED_ROWS]
    if len(fitted) < 2 * _FEWEST_ROWS:
        return []
    rules: list[dict[str, Any]] = []
    sets: list[Array] = []
    for vectors, shares in _clusters(points[fitted] / size[fitted, None] if by_angle else points[fitted], by_angle):
        if by_angle:
            near = (vectors / lengths(vectors)[:, None]).astype(points.dtype) @ points.T / size
        else:
            near = np.array([-lengths(points - vector) for vector in vectors])
        for vector, share, own in zip(vectors, shares, near, strict=True):
            rule = {"name": f"cluster {len(rules) // len(_REACH) + 1}", "vector": vector.tolist()}
            for limit in _limits(own[fitted], share):
                rules.append(rule | ({"similarity": limit} if by_angle else {"distance": -limit}))
                sets.append(np.flatnonzero(own >= limit).astype(np.int32))
    kept = [i for i, rows in enumerate(sets) if _FEWEST_ROWS <= len(rows) <= 0.6 * len(usable)]
    if not kept:
        return []
    starts = np.cumsum([0, *(len(sets[i]) for i in kept)], dtype=np.int32)
    rows = np.concatenate([sets[i] for i in kept])
    members = csc_array((np.ones(len(rows), bool), rows, starts), (len(points), len(kept)))
    labels = [rules[i] for i in kept]
    for label, telling in zip(labels, _telling_words(members, words) if words else (), strict=False):
        label["name"] = telling or label["name"]
    return [overlapping(name, "near", labels, members)]


def _telling_words(members: Any, words: Feature) -> Iterator[str]:
    """For each cluster, up to three words that are surely more common inside it than outside."""
    rows = np.flatnonzero(np.diff(words.members.indptr))[:_FITTED_ROWS]
    single = [place for place, term in enumerate(words.labels, 1) if " " not in term]
    texts, clusters = words.members[rows][:, single], members.tocsr()[rows]
    usual = (texts.sum(axis=0) + 1) / (len(rows) + 2)
    for counts, size in zip((clusters.T @ texts).toarray(), clusters.sum(axis=0), strict=True):
        z = (counts - size * usual) / np.sqrt(size * usual * (1 - usual) + 1)
        yield ", ".join(words.labels[single[i] - 1] for i in np.argsort(-z, kind="stable")[:3] if z[i] > 4)


def has_clusters(points: Array) -> bool:
    """Whether the columns vary together. Independent ones stay below the Marchenko-Pastur edge (1 + sqrt(d / n))^2."""
    head = points[:1000]
    head = head[np.isfinite(head).all(axis=1)]
    if len(head) < 2 * _FEWEST_ROWS:
        return False
    variances = _principal((head - head.mean(axis=0)) / np.maximum(head.std(axis=0), 1e-30))[1]
    return bool(variances.max(initial=0) > 1.2 * (1 + np.sqrt(head.shape[1] / len(head))) ** 2)


def _clusters(points: Array, by_angle: bool) -> Iterator[tuple[Array, Array]]:
    """For each number of clusters, their rounded vectors and their shares of the rows."""
    mean = points.mean(axis=0)
    axes, variances = _principal(points - mean)
    if not len(variances):
        return
    reduced = (points - mean) @ axes
    counts = [count for count in _CLUSTERS if count * _FEWEST_ROWS <= len(points)]
    seeds = _seeds(reduced, counts[-1])
    for count in counts:
        centres, sizes = _k_means(reduced, seeds[:count])
        vectors = centres @ axes.T
        if by_angle:  # without the mean, which all clusters share and which tells none from the rest
            rounded = np.round(99 * vectors / np.maximum(np.abs(vectors).max(axis=1, keepdims=True), 1e-30)).astype(int)
        else:
            rounded = np.round((vectors + mean).astype(float), _digits(np.sqrt(variances.max())))
        yield rounded, sizes / len(points)


def _principal(centred: Array) -> tuple[Array, Array]:
    """The main axes, as columns, and the variance along each, by power iteration from a random start."""
    width = centred.shape[1]
    axes = np.random.default_rng(0).standard_normal((width, min(width, _AXES))).astype(centred.dtype)
    for _ in range(3):
        axes = np.linalg.qr(centred.T @ (centred @ axes))[0]
    reduced = centred @ axes
    variances, turn = np.linalg.eigh(reduced.T @ reduced / len(centred))
    real = variances > max(variances.max() * 1e-6, 0)
    return axes @ turn[:, real], variances[real]


def _seeds(points: Array, count: int) -> Array:
    """k-means++: each next seed is drawn by its squared distance from the earlier ones."""
    chosen, squares, gap = [0], lengths(points) ** 2, np.full(len(points), np.inf)
    for draw in np.random.default_rng(0).random(count - 1):
        gap = np.clip(squares - 2 * points @ points[chosen[-1]] + squares[chosen[-1]], 0, gap)
        chosen.append(int(np.searchsorted(running := np.cumsum(gap), draw * running[-1])))
    return points[chosen]


def _k_means(points: Array, centres: Array) -> tuple[Array, Array]:
    """Lloyd's algorithm: the centres that kept any rows, and how many."""
    from scipy.sparse import csc_array

    for _ in range(_ROUNDS):
        nearest = (points @ centres.T - lengths(centres) ** 2 / 2).argmax(axis=1)
        sizes = np.bincount(nearest)
        sums = csc_array((np.ones(len(points), points.dtype), nearest, np.arange(len(points) + 1))) @ points
        centres = sums[sizes > 0] / sizes[sizes > 0, None].astype(points.dtype)
    return centres, sizes[sizes > 0]


def _limits(near: Array, share: float) -> list[float]:
    """Round limits that let in each multiple of a cluster's share of the rows. Ties at a limit are inside."""
    ordered, digits = np.sort(near), _digits(near.std())
    places = (len(near) * (1 - np.minimum(share * np.array(_REACH), 1))).astype(int)
    return [round(float(limit) - 10.0**-digits, digits) for limit in ordered[places]]


def _digits(spread: float) -> int:
    """Enough decimals to tell apart a hundredth of the spread."""
    return 2 - int(np.floor(np.log10(spread))) if spread > 0 else 0
