"""Adversarial validation: can a model tell the marked rows from the rest, and by which features?

Trees are fitted on one half of the rows, and everything reported comes from the other half.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from gate.checks.base import Measurement, UndefinedError
from gate.checks.estimate import from_influence
from gate.core.objects import Array, Objects
from gate.core.result import ErrorModel, rounded
from gate.core.wording import listing
from gate.slices.columns import in_words, span_bins, span_sums
from gate.slices.features import Feature
from gate.stats.boosting import BINS, Leaf, boost, predict, shap_values
from gate.stats.curves import roc_auc
from gate.stats.moments import moments_of
from gate.stats.significance import Test, standard_error, t_test

_CLEAR_AUC = 0.6
_ROWS, _CELLS, _FEWEST_ROWS = 12_000, 4_000_000, 3_000
_TREES = 24
_FEWEST_OF_A_KIND = 5
_SHAP_ROWS = 500  # of each kind
_FEW_CATEGORIES = 12
_MOST_FEATURES = 20
_SIGNIFICANT_Z = 2.5


@dataclass(frozen=True)
class Dataset:
    """All that a fit needs. Its rows are in random order."""

    features: Sequence[Feature]
    marked: Array
    shared: dict[str, Array]
    """`weight` and `group`, where there are any."""
    rows: Array
    """Those that take part; any others are only scored."""


@dataclass(frozen=True)
class Importance:
    name: str
    value: float
    """The mean absolute SHAP value, in log-odds; zero unless it is significant on the held-out rows."""
    direction: str = ""
    shares: tuple[float, float] = (0.0, 0.0)
    """Of the marked rows and of the others, how many have the values that `direction` names."""


@dataclass(frozen=True)
class Classifier:
    """A fitted one, as the held-out rows judge it."""

    auc: Measurement
    importances: list[Importance]
    held_out: int
    scores: Array
    """Each row's log-odds of being marked, less those of an average row."""

    @property
    def p_value(self) -> float:
        assert self.auc.test is not None
        return 1.0 if math.isnan(self.auc.test.p_value) else self.auc.test.p_value

    @property
    def significant(self) -> list[Importance]:
        return [one for one in self.importances if one.value] if self.p_value < 0.01 else []

    @property
    def is_clear(self) -> bool:
        return self.auc.value > _CLEAR_AUC and bool(self.significant)

    @property
    def top_features(self) -> str:
        """The names of the few features that matter most."""
        return listing([d.name for d in self.significant[:3] if d.value >= self.importances[0].value / 5])

    def record(self) -> ErrorModel:
        return ErrorModel(
            auc=rounded(self.auc.value),
            importances={one.name: rounded(one.value) for one in self.importances},
            directions={one.name: one.direction for one in self.importances if one.direction},
            p_value=rounded(self.p_value),
        )

    def measurement(self, attachment: object) -> Measurement:
        remark = f"told apart by {self.top_features}" if self.significant else ""
        details = self.record().model_dump(include={"importances", "directions"}) | {"held_out_rows": self.held_out}
        return replace(self.auc, remark=remark, details=details, attachment=attachment)


def subsample(marked: Array, columns: int) -> Array:
    """A bounded number of rows, a third of them marked if there are enough. ROC-AUC does not depend on the mix."""
    room = max(min(_ROWS, _CELLS // max(columns, 1)), _FEWEST_ROWS)
    ones, zeros = np.flatnonzero(marked), np.flatnonzero(~marked)
    ones = ones[: max(room // 3, room - len(zeros))]
    return np.random.default_rng(0).permutation(np.concatenate([ones, zeros[: room - len(ones)]]))


@np.errstate(all="ignore")  # a single group has no variance, and NaN then confirms nothing
def fit(dataset: Dataset) -> Classifier:
    if not dataset.features:
        raise UndefinedError("it needs a feature that varies and is neither an id nor a copy of the target")
    marked, everyone = dataset.marked, Objects({"marked": dataset.marked}, None, dataset.shared)
    train, test = _halves(dataset)
    deviations = (marked[train] - marked[train].mean()) / marked[train].std()
    features = [feature.without_overlap(train, deviations) for feature in dataset.features]
    bins = np.array([bins_of_codes(feature, train, deviations)[feature.codes] for feature in features])
    leaves = _boosted(bins[:, train], marked[train], everyone.take(train).weight)
    scores = predict(leaves, bins)
    explained = np.concatenate([test[marked[test] == kind][:_SHAP_ROWS] for kind in (True, False)])
    shap = shap_values(leaves, bins[:, explained])
    importances: dict[str, Importance] = {}
    odds = scores[explained] + _log_odds(marked[explained])
    found = [
        _importance(feature, own, marked, explained, test)
        if _is_significant(own, odds, everyone.take(explained))
        else Importance(feature.name, 0.0)
        for feature, own in zip(features, shap, strict=True)
    ]
    for one in sorted(found, key=lambda one: -one.value):
        importances.setdefault(one.name, one)  # whole numbers take part twice: as amounts and as codes
    return Classifier(
        _auc(scores[test], everyone.take(test)), list(importances.values())[:_MOST_FEATURES], len(test), scores
    )


def _halves(dataset: Dataset) -> tuple[Array, Array]:
    """Rows of one group stay together, or the trees would only have to recognise the group."""
    rows, group = dataset.rows, dataset.shared.get("group")
    if group is None:
        place = np.where(dataset.marked[rows], np.cumsum(dataset.marked[rows]), np.cumsum(~dataset.marked[rows]))
    else:
        place = np.unique(group[rows], return_inverse=True)[1]
    halves = rows[place % 2 == 0], rows[place % 2 == 1]
    if min(np.bincount(dataset.marked[half], minlength=2).min() for half in halves) < _FEWEST_OF_A_KIND:
        spread = "" if group is None else ", from several groups"
        raise UndefinedError(f"it needs at least {2 * _FEWEST_OF_A_KIND} rows of each kind to tell apart{spread}")
    return halves


def _boosted(bins: Array, marked: Array, weight: Array | None) -> list[Leaf]:
    """Under the log loss, starting from the share of marked rows."""
    weight = np.ones(len(marked)) if weight is None else weight / weight.mean()
    start = math.log(weight[marked].sum() / weight[~marked].sum())

    def derivatives(scores: Array) -> tuple[Array, Array]:
        probability = 1 / (1 + np.exp(-start - scores))
        return weight * (probability - marked), weight * probability * (1 - probability)

    return boost(bins, derivatives, _TREES)


def bins_of_codes(feature: Feature, train: Array | slice, deviations: Array) -> Array:
    """The trees' bin for each of the feature's own. Categories are ordered by their z-scores in the training rows.

    `deviations` are those rows' labels, with mean 0 and variance 1. Trees can fit anything to many categories, so
    unless those differ as a whole, only the ones that stand out count.
    """
    size = len(feature.counts)
    if feature.ordered:
        bins = np.arange(size) if size <= BINS else np.append(0, 1 + np.arange(size - 1) * (BINS - 1) // (size - 1))
    else:
        counts = np.bincount(feature.codes[train], minlength=size)
        z = np.bincount(feature.codes[train], deviations, size) / np.sqrt(np.maximum(counts, 1))
        seen = np.count_nonzero(counts)
        if seen > _FEW_CATEGORIES and z @ z < seen + 4 * math.sqrt(2 * seen):
            z[z**2 < 2 * math.log(10 * seen)] = 0
        ranks = np.unique(z, return_inverse=True)[1]
        bins = ranks * min(BINS, ranks.max() + 1) // (ranks.max() + 1)
    return bins.astype(np.uint8)


def _auc(scores: Array, test: Objects) -> Measurement:
    """The test is Mann and Whitney's, which is the permutation test of the ROC-AUC, in its normal approximation."""
    marked = test.candidate["marked"]
    found = from_influence(test, lambda _: roc_auc(scores, marked, test.weight))
    assert found.covariance is not None
    if np.ptp(scores) == 0:
        return replace(found, value=0.5, test=Test("Mann-Whitney test", 0.0, 1.0))
    ties = np.unique(scores, return_counts=True)[1].astype(float)
    rows, ones = len(scores), int(marked.sum())
    error = math.sqrt((rows + 1 - (ties**3 - ties).sum() / (rows * (rows - 1))) / (12 * ones * (rows - ones)))
    if test.shared:  # groups and weights widen it
        error = max(error, standard_error(found.covariance, [1]))
        return replace(found, test=t_test("t-test of the ROC-AUC", found.value - 0.5, error, found.units, sides=1))
    z = (found.value - 0.5) / error
    return replace(found, test=Test("Mann-Whitney test", z, NormalDist().cdf(-z)))


def _log_odds(marked: Array) -> float:
    return math.log(marked.sum() / (~marked).sum())


def _is_significant(shap: Array, odds: Array, rows: Objects) -> bool:
    """Whether a feature's SHAP values predict, on held-out rows, what the other features leave unexplained."""
    if np.ptp(shap) == 0:
        return False
    left = rows.candidate["marked"] - 1 / (1 + np.exp(shap - shap.mean() - odds))
    agreement = moments_of([(shap - shap.mean()) * (left - left.mean())], rows)
    return bool(agreement.mean[0] > _SIGNIFICANT_Z * standard_error(agreement.covariance, [1]))


def _importance(feature: Feature, shap: Array, marked: Array, explained: Array, test: Array) -> Importance:
    push = span_sums(feature, explained, shap - shap.mean())
    if feature.ordered:
        bins = span_bins(feature, int(push.argmax()))
    else:
        bins = [int(code) for code in np.argsort(-push, kind="stable")[:3] if push[code] >= push.max() / 3]
    importance = float(np.abs(shap).mean())
    if push.max() <= 0:  # only the rare categories are marked
        return Importance(feature.name, importance)
    inside = np.isin(feature.codes[test], bins)
    shares = float(inside[marked[test]].mean()), float(inside[~marked[test]].mean())
    return Importance(feature.name, importance, _side(feature, bins) + in_words(feature, bins), shares)


def _side(feature: Feature, bins: Sequence[int]) -> str:
    if not feature.ordered or bins[0] == 0 or len(feature.labels) <= 2:
        return ""
    return "low: " if bins[0] == 1 else "high: " if bins[-1] == len(feature.counts) - 1 else "middle: "
