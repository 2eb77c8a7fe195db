"""What would lower the candidate's loss, each tried on rows that it was not fitted to."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from gate.checks.adversarial.classifier import bins_of_codes
from gate.core.objects import Array
from gate.core.result import Opportunity, rounded
from gate.core.wording import figure, listing, percent
from gate.explain.diagnosis.causes import Region
from gate.explain.diagnosis.repairs import median
from gate.explain.diagnosis.rows import Change, Rows, cross_fitted
from gate.stats.boosting import boost, predict, shap_values
from gate.stats.calibration import best_power, prior_factors, reweighted, sharpened

_FEWEST_ROWS = 100
_LEAST_GAIN = 0.01
_SURE = 3.0  # standard errors, which allows for the several things that are tried
_SUSPECT = 0.7  # of the baseline's loss: a feature that goes below this may give the target away
_TREES, _MOST_CLASSES = 10, 3


def find_opportunities(rows: Rows, slices: Sequence[Region] = ()) -> list[Opportunity]:
    """The largest gain first."""
    if len(rows) < _FEWEST_ROWS or not rows.mean(rows.loss) > 0:
        return []
    found = [*_refits(rows), *_blend(rows)] if rows.kind in ("numbers", "probabilities") else []
    if slices:
        inside = np.any([region.rows for region in slices], axis=0)
        names = list(dict.fromkeys(name for region in slices for name in region.where))
        words = "Keeping the baseline " + (
            f"where {slices[0].description}" if len(slices) == 1 else "for the regressed slices"
        )
        found += _measured(rows, np.where(inside, rows.baseline_loss, rows.loss), "keep_baseline", words, names)
    return sorted(found, key=lambda one: -one.gain)


def _lowers(rows: Rows, before: Array, after: Array) -> bool:
    return rows.mean(before - after) > max(_LEAST_GAIN * rows.mean(before), _SURE * rows.error(before - after))


def _measured(rows: Rows, loss: Array, action: str, words: str, features: Sequence[str] = ()) -> Iterator[Opportunity]:
    """The gain is a ratio of two means, and its interval comes from the delta method."""
    if _lowers(rows, rows.loss, loss):
        gain = 1 - rows.mean(loss) / rows.mean(rows.loss)
        margin = 1.96 * rows.error((1 - gain) * rows.loss - loss) / rows.mean(rows.loss)
        low, high = gain - margin, min(gain + margin, 1.0)
        message = f"{words} would lower the loss by {percent(gain)} ({percent(low)} to {percent(high)})."
        yield Opportunity(
            action=action, features=list(features), gain=rounded(gain), interval=rounded((low, high)), message=message
        )


def _refits(rows: Rows) -> Iterator[Opportunity]:
    """From simple to rich. Each is offered only if it does better than those before it."""
    best = rows
    if rows.kind == "numbers":
        shift = _best(rows, _shifts(rows), _shifted)
        simple = [
            ("offset", f"{'Adding' if shift > 0 else 'Subtracting'} {figure(abs(shift), 3)}", _offset),
            ("recalibrate", "Recalibrating the predictions with a straight line", _line),
        ]
    else:
        simple = [("recalibrate", "Recalibrating the probabilities (class prior and temperature)", _platt)]
    for action, words, fit in simple:
        tried = replace(rows, candidate=cross_fitted(rows, fit))
        if _lowers(rows, best.loss, tried.loss):
            yield from _measured(rows, tried.loss, action, words)
            best = tried
    if rows.features:
        used: Counter[str] = Counter()
        loss = rows.loss_of(cross_fitted(best, partial(_residual_model, used)), rows.shared)
        if _lowers(rows, best.loss, loss):
            names = [name for name, use in used.most_common(3) if use >= max(used.values()) / 5]
            words = f"Modelling the residuals through {listing(names)}"
            if rows.mean(loss) < _SUSPECT * rows.mean(rows.baseline_loss):
                words += ", if that is known before the outcome,"
            yield from _measured(rows, loss, "model_residuals", words, names)


def _blend(rows: Rows) -> Iterator[Opportunity]:
    """Only one that beats both models. A blend with a better baseline gains nothing over keeping it."""

    def blended(share: float, new: Rows) -> Array:
        return (1 - share) * new.candidate + share * new.baseline

    def best_share(train: Rows) -> float:
        return _best(train, (0.25, 0.5, 0.75), blended)

    loss = rows.loss_of(cross_fitted(rows, lambda train: partial(blended, best_share(train))), rows.shared)
    if _lowers(rows, rows.baseline_loss, loss):
        yield from _measured(rows, loss, "blend", f"Blending in {best_share(rows):.0%} of the baseline")


def _best(rows: Rows, options: Iterable[float], change: Callable[[float, Rows], Array]) -> float:
    """By the task's own loss, whichever that is."""
    losses = {option: rows.mean(rows.loss_of(change(option, rows), rows.shared)) for option in options}
    return min(losses, key=lambda option: np.nan_to_num(losses[option], nan=np.inf))


def _residuals(rows: Rows) -> Array:
    residuals: Array = rows.shared["target"] - rows.candidate.mean(axis=1)
    return residuals


def _shifts(rows: Rows) -> list[float]:
    """The mean suits the squared loss, the median the absolute one, and the others a quantile's."""
    residuals = _residuals(rows)
    middle = median(residuals, rows.weight)
    steps = median(np.abs(residuals - middle), rows.weight) * np.array([0.125, 0.25, 0.5, 1, 2])
    return [0.0, middle, rows.mean(residuals), *steps, *-steps]


def _shifted(shift: float, rows: Rows) -> Array:
    return rows.candidate + shift


def _offset(train: Rows) -> Change:
    return partial(_shifted, _best(train, _shifts(train), _shifted))


def _line(train: Rows) -> Change:
    """Its slope is that of least squares or of the medians, whichever does better."""
    target, centre = train.shared["target"], train.candidate.mean(axis=1)
    spread = centre - train.mean(centre)
    squares = train.mean(spread * target) / train.mean(spread**2)
    spread = centre - median(centre, train.weight)
    ratios = (target - median(target, train.weight)) / np.where(spread == 0, 1, spread)

    def line(slope: float) -> Change:
        shift = _offset(replace(train, candidate=slope * train.candidate))
        return lambda new: shift(replace(new, candidate=slope * new.candidate))

    slopes = (squares, median(ratios, train.weight * np.abs(spread)))
    return line(_best(train, slopes, lambda slope, new: line(slope)(new)))


def _platt(train: Rows) -> Change:
    outcomes = (train.shared["target"][:, None] == np.arange(train.candidate.shape[1])) * 1.0
    power, factors = 1.0, np.ones(outcomes.shape[1])
    for _ in range(4):
        factors = prior_factors(sharpened(train.candidate, power), outcomes, train.weight)
        step = best_power(reweighted(sharpened(train.candidate, power), factors), outcomes, train.weight)
        power, factors = power * step, (factors / factors.max()) ** step
        if abs(step - 1) < 0.05:
            break
    return lambda new: reweighted(sharpened(new.candidate, power), factors)


def _residual_model(used: Counter[str], train: Rows) -> Change:
    """Boosts from the candidate's outputs. Of several classes, it corrects those that carry most of the loss."""
    weight = train.weight * train.weight.sum() / (train.weight @ train.weight)  # adds up to the effective rows
    if train.kind == "numbers":
        residuals = _residuals(train) - median(_residuals(train), train.weight)
        unit = 1.5 * median(np.abs(residuals), train.weight) or float(residuals.std()) or 1.0

        def huber(scores: Array) -> tuple[Array, Array]:
            return weight * np.clip(scores - residuals / unit, -2, 2), weight

        model = _boosted(train, huber, used)
        return lambda new: new.candidate + unit * model(new)[:, None]

    def logistic(label: int, scores: Array) -> tuple[Array, Array]:
        start = np.clip(train.candidate[:, label], 1e-4, 1 - 1e-4)
        probability = 1 / (1 + (1 - start) / start * np.exp(-scores))
        return weight * (probability - (train.shared["target"] == label)), weight * probability * (1 - probability)

    classes = train.candidate.shape[1]
    losses = np.bincount(train.shared["target"], train.weight * train.loss, classes)
    labels = np.argsort(-losses)[: min(classes - 1, _MOST_CLASSES)]
    models = [_boosted(train, partial(logistic, label), used) for label in labels]

    def change(new: Rows) -> Array:
        factors = np.ones(new.candidate.shape)
        factors[:, labels] = np.exp([model(new) for model in models]).T
        return reweighted(new.candidate, factors)

    return change


def _boosted(train: Rows, derivatives: Callable[[Array], tuple[Array, Array]], used: Counter[str]) -> Change:
    """Gives the trees' scores. `used` counts how much of them each feature is behind."""
    gradient = derivatives(np.zeros(len(train)))[0]
    deviations = (gradient - gradient.mean()) / (gradient.std() or 1)
    tables = [bins_of_codes(feature, slice(None), deviations) for feature in train.features]

    def bins(rows: Rows) -> Array:
        return np.array([table[feature.codes] for table, feature in zip(tables, rows.features, strict=True)])

    leaves = boost(bins(train), derivatives, _TREES)
    for feature, importance in zip(
        train.features, np.abs(shap_values(leaves, bins(train)[:, :200])).mean(axis=1), strict=True
    ):
        used[feature.name] += importance
    return lambda new: predict(leaves, bins(new))
