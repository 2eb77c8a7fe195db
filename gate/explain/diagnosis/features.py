"""Which feature the candidate treats differently, from additive models of both models' outputs."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from gate.core.objects import Array
from gate.explain.diagnosis.rows import Change, Rows, cross_fitted
from gate.slices.features import Feature
from gate.stats.association import between_share
from gate.stats.calibration import softmax

_MOST_FEATURES, _MOST_CATEGORIES, _MOST_OUTPUTS = 20, 50, 10
_KNOTS = np.array([0, 0.02, *np.arange(1, 8) / 8, 0.98, 1])
_RIDGE = 1e-3
_FAINT = 0.002  # of the outputs' variance: a response below this counts for little


@dataclass(frozen=True)
class Response:
    """How the two models respond to one feature, the others being equal."""

    feature: int
    """Its place in `Rows.features`."""
    change: float
    """|c - b|^2 / (|c|^2 + |b|^2) of the two responses: 0 if they are the same, and 1 if only one model has any."""
    strength: float
    """|c| / |b|."""
    share: float
    """Of the variance of the models' difference, how much this feature alone explains."""

    @property
    def suspicion(self) -> float:
        """Neither part would do alone. Related features share in a difference, and faint responses change by chance."""
        return self.change * self.share / max(1 - self.share, 0.01) ** 2


def responses(rows: Rows, wanted: Collection[str] = ()) -> list[Response]:
    """The most suspect first."""
    new, old = (_centred(rows, _link(rows, outputs)) for outputs in (rows.candidate, rows.baseline))
    moved = _most_moved(rows, new - old)
    new, old = new[:, moved], old[:, moved]
    places = _screened(rows, wanted, new - old, old)
    if not places:
        return []
    blocks = [_basis(rows.features[place]) for place in places]
    ends = np.cumsum([block.shape[1] for block in blocks])
    root = np.sqrt(rows.weight)[:, None]
    terms = np.hstack(blocks)
    terms -= (rows.weight @ terms / rows.weight.sum()).astype(np.float32)
    terms *= root.astype(np.float32)
    gram = (terms.T @ terms).astype(float)
    with_new, with_old = (terms.T @ (root * outputs).astype(np.float32) for outputs in (new, old))
    of_new, of_old = np.hsplit(_solve(gram, np.hstack([with_new, with_old])), 2)
    variance, difference, found = ((root * old) ** 2).sum(), ((root * (new - old)) ** 2).sum(), []
    for place, block, end in zip(places, blocks, ends, strict=True):
        own = slice(end - block.shape[1], end)
        parts = of_new[own], of_old[own], of_new[own] - of_old[own]
        candidate, baseline, gap = (((gram[own, own] @ part) * part).sum() for part in parts)
        alone = with_new[own] - with_old[own]
        share = (_solve(gram[own, own], alone) * alone).sum() / difference
        change = gap / (candidate + baseline + _FAINT * variance)
        found.append(Response(place, float(change), float(np.sqrt(abs(candidate / baseline))), float(share)))
    return sorted((one for one in found if one.change > 0), key=lambda one: -one.suspicion)


def restored(rows: Rows, feature: int | None) -> Array:
    """The candidate's outputs with the baseline's response to one feature, cross-fitted. None fits a plain line."""
    return cross_fitted(rows, partial(_restoring, feature))


def _restoring(feature: int | None, rows: Rows) -> Change:
    """Fits baseline = a(feature) + s(feature) * candidate, for each output. The slope serves effects that multiply."""
    new, old = _link(rows, rows.candidate), _link(rows, rows.baseline)
    middle, low, high = new.mean(axis=0), old.min(axis=0), old.max(axis=0)

    def basis_of(rows: Rows) -> Array:
        return np.empty((len(rows), 0)) if feature is None else _basis(rows.features[feature])

    basis, root = basis_of(rows), np.sqrt(rows.weight)

    def terms(basis: Array, outputs: Array, column: int) -> Array:
        own = outputs[:, column, None] - middle[column]
        return np.hstack([np.ones_like(own), own, basis, basis * own])

    fits = {}
    for column in _most_moved(rows, new - old):
        design = terms(basis, new, column) * root[:, None]
        gram = design.T @ design
        # A few rows' worth of shrinkage towards one line for all values keeps rare values from being overfitted.
        gram[2:, 2:] += np.diag(np.repeat(gram.diagonal()[:2], basis.shape[1]) * 0.5 / len(rows))
        fits[column] = _solve(gram, design.T @ (root * old[:, column]), 1e-9)

    def change(other: Rows) -> Array:
        outputs, basis = _link(other, other.candidate).copy(), basis_of(other)
        for column, fit in fits.items():
            outputs[:, column] = np.clip(terms(basis, outputs, column) @ fit, low[column], high[column])
        return softmax(outputs) if rows.kind == "probabilities" else outputs

    return change


def _link(rows: Rows, outputs: Array) -> Array:
    """Probabilities become centred log-odds, with a floor so that the least likely classes do not decide."""
    if rows.kind != "probabilities":
        return outputs
    logs = np.log(outputs + 1e-3 / outputs.shape[1])
    centred: Array = logs - logs.mean(axis=1, keepdims=True)
    return centred


def _centred(rows: Rows, values: Array) -> Array:
    centred: Array = values - rows.weight @ values / rows.weight.sum()
    return centred


def _most_moved(rows: Rows, difference: Array) -> Array:
    return np.argsort(-(rows.weight @ difference**2), kind="stable")[:_MOST_OUTPUTS]


def _screened(rows: Rows, wanted: Collection[str], *outputs: Array) -> Sequence[int]:
    """One form of each feature. Of many, those that say most about any of these outputs."""
    places = sorted({(one.name, one.part): place for place, one in reversed(list(enumerate(rows.features)))}.values())
    if len(places) <= _MOST_FEATURES:
        return places
    codes = [rows.features[place].codes for place in places]
    shares = np.array([[between_share(own, one[:, 0], rows.weight) for own in codes] for one in outputs])
    ranks = np.argsort(np.argsort(-shares, axis=1), axis=1).min(axis=0)
    ranks[[rows.features[place].name in wanted for place in places]] = -1
    return [places[i] for i in np.argsort(ranks, kind="stable")[:_MOST_FEATURES]]


def _basis(feature: Feature) -> Array:
    """Rows x terms: a broken line through a number's quantiles, or an indicator for each common category."""
    size = len(feature.counts)
    if feature.ordered and size > len(_KNOTS) + 3:
        values = np.nan_to_num((np.array(feature.labels) + feature.tops) / 2)
        below = np.cumsum(feature.counts[1:]) / feature.counts[1:].sum()
        knots = np.unique(values[np.minimum(np.searchsorted(below, _KNOTS), size - 2)])
        table = np.zeros((size, len(knots) + 1), np.float32)
        table[0, 0] = 1
        table[1:, 1:] = np.transpose([np.interp(values, knots, peak) for peak in np.eye(len(knots))])
    else:
        table = np.eye(_MOST_CATEGORIES + 1, dtype=np.float32)[np.minimum(np.arange(size), _MOST_CATEGORIES)]
    basis: Array = table[:, feature.counts @ table > 0][feature.codes]
    return basis


def _solve(gram: Array, products: Array, ridge: float = _RIDGE) -> Array:
    """Least squares from the normal equations, with a little ridge since the terms are collinear."""
    diagonal = gram.diagonal()
    return np.linalg.solve(gram + np.diag(np.where(diagonal > 0, ridge * diagonal, 1)), products)
