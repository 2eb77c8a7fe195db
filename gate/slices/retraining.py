"""Retraining noise: how much two runs of one pipeline differ in a group of rows, however many rows there are.

It is measured over thousands of ordinary groups: between the baseline and its reruns or, without those, between the
baseline and the candidate. Only the bulk of the groups counts, so that no fault or real gain passes for noise.
Reruns cannot show the noise of a new pipeline, so such a candidate is measured as well.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from statistics import NormalDist

import numpy as np

from gate.core.objects import Array, Errors, Objects, signed_error
from gate.slices.crossed import design_effect
from gate.slices.disagreement import disagreement
from gate.slices.features import Feature
from gate.slices.space import MIN_ROWS, SearchSpace

NOISE_ROWS = 20_000
_FEATURES, _GROUPS_OF_A_PAIR, _FEWEST_GROUPS = 7, 400, 200
_LARGEST_SHARE = 1 / 3
_NEW_PIPELINE = 1.5  # times as far from the baseline as the furthest rerun
LEAST_LEVEL = 0.25  # no group's loss or error counts as less than this share of the table's
_SAMPLING_SLACK = 1.25  # or the chance error of a standard error would pass for retraining noise


@dataclass(frozen=True)
class Differences:
    """Between two runs, in many groups."""

    share: Array
    """Of the table's rows."""
    value: Array
    error: Array
    """Its standard error from sampling."""
    _known: dict[tuple[float, bool], float] = field(default_factory=dict)
    """Thousands of segments have few sizes between them."""

    def spread(self, share: float, *, improving: bool) -> float:
        """The standard deviation, beyond sampling, among the groups of about this size.

        It is read off the median distance from the centre or, on the improving side alone, its 90th percentile.
        """
        if (share, improving) not in self._known:
            self._known[share, improving] = self._spread(share, improving=improving)
        return self._known[share, improving]

    def _spread(self, share: float, *, improving: bool) -> float:
        if not len(self.share):
            return 0.0
        distance = np.abs(np.log(self.share / min(share, _LARGEST_SHARE)))
        near = distance <= max(math.log(2), np.sort(distance)[:_FEWEST_GROUPS][-1])
        deviation, error = self.value[near] - np.median(self.value[near]), _SAMPLING_SLACK * self.error[near]
        side, level = (deviation <= 0, 0.9) if improving else (slice(None), 0.5)
        excess = (deviation / NormalDist().inv_cdf((1 + level) / 2)) ** 2 - error**2
        return math.sqrt(max(np.quantile(excess[side], level), 0))


@dataclass(frozen=True)
class RetrainingNoise:
    losses: Sequence[Differences]
    """The log of the ratio of the mean losses, for each pipeline."""
    predictions: Sequence[Differences]
    """The difference of the mean predictions, in typical errors."""
    reruns: int
    """How many it rests on. It is 0 where the candidate's own noise is estimated as well."""

    def of_predictions(self, share: float = 1.0) -> float:
        return max(one.spread(share, improving=False) for one in self.predictions)

    def of_loss(self, share: float = 1.0) -> float:
        """A loss moves no more than the predictions do, and hardly ever less than a fifth as much."""
        moved = self.of_predictions(share)
        return float(np.clip(max(one.spread(share, improving=True) for one in self.losses), moved / 5, moved))


def retraining_noise(space: SearchSpace, without: Array | None = None) -> RetrainingNoise:
    """`without` marks the sample's rows to leave out."""
    objects, searched = space.sample.uniform(NOISE_ROWS).objects, space.features
    if without is not None:
        rows = np.flatnonzero(~without[: len(objects)])
        objects, searched = objects.take(rows), [feature.take(rows) for feature in searched]
    assert objects.baseline is not None
    retrained = bool(objects.reruns) or not _is_one_model(objects.candidate, objects.baseline)
    features = _most_telling(searched, objects.baseline) if retrained else []
    estimated = not objects.reruns or _is_new_pipeline(objects)
    losses, predictions = [], []
    for runs in filter(None, [objects.reruns, [objects.candidate] * estimated]):
        share, ratio, ratio_error, shift, shift_error = np.hstack(
            [_differences(run, objects, features) for run in runs]
        )
        losses.append(Differences(share, ratio, ratio_error))
        predictions.append(Differences(share, shift, shift_error))
    return RetrainingNoise(losses, predictions, 0 if estimated else len(objects.reruns))


def _is_new_pipeline(objects: Objects) -> bool:
    """Whether the candidate beats every run, and its usual row lies much further from the baseline than theirs do."""
    candidate, baseline = objects.models
    if not len(objects) or any(
        objects.mean(candidate["loss"]) >= objects.mean(run["loss"]) for run in objects.runs[1:]
    ):
        return False
    own, *others = (np.median(disagreement(run, baseline)) for run in (candidate, *objects.reruns))
    return bool(own > _NEW_PIPELINE * max(others))


def _is_one_model(candidate: Errors, baseline: Errors) -> bool:
    """Whether most predictions are the very same, as after a change to the inputs of some rows. No retrain does that.

    Labels and zeros are often the same in any two runs, so the shared values must also be many.
    """
    if "prediction" not in baseline:
        return False
    shared = baseline["prediction"][candidate["prediction"] == baseline["prediction"]]
    rows = len(baseline["prediction"])
    return len(shared) > rows / 2 and len(np.unique(shared)) > rows / 4


def _most_telling(features: Sequence[Feature], baseline: Errors) -> list[Feature]:
    """Those that the baseline's predictions follow most. Runs differ where the model responds."""
    output = baseline.get("prediction", baseline["loss"])
    centred = output - output.mean()

    def explained(feature: Feature) -> float:
        cell = feature.coarse[0].take(feature.codes[: len(output)])
        rows, sums = np.bincount(cell), np.bincount(cell, centred)
        return float((sums**2 / np.maximum(rows, 1)).sum() - np.count_nonzero(rows) * variance)

    variance = centred.var() if len(output) else 0.0
    return sorted(features, key=explained, reverse=True)[:_FEATURES]


def _differences(run: Errors, objects: Objects, features: Sequence[Feature]) -> Array:
    """Five rows, in the order of `retraining_noise`, with a column for each group. Each run is centred on its own."""
    baseline = objects.models[1]
    new, old, error = run["loss"], baseline["loss"], signed_error(baseline)
    moved = error - signed_error(run)
    terms = [np.ones(len(old)), new, old, new * new, old * old, new * old, moved, moved * moved, np.abs(error)]
    sums = np.hstack([np.empty((len(terms), 0)), *_group_sums(features, terms)])
    rows, (new_mean, old_mean, new_square, old_square, product, shift, shift_square, size) = sums[0], sums[1:] / sums[0]
    if not len(rows) or not old.any():
        return np.empty((5, 0))
    a, b = (np.maximum(mean, LEAST_LEVEL * old.mean()) for mean in (new_mean, old_mean))
    variance = new_square / a**2 + old_square / b**2 - 2 * product / (a * b) - (new_mean / a - old_mean / b) ** 2
    unit = np.maximum(size, LEAST_LEVEL * np.abs(error).mean())
    ratio, errors = np.log(a / b), np.sqrt(np.maximum([variance, (shift_square - shift**2) / unit**2], 0) / rows)
    if len(objects.groupings) > 1:  # shocks that the tests allow for must not count again as retraining noise
        errors *= np.sqrt([[design_effect(new - old, objects)], [design_effect(moved, objects)]])
    shift = shift / unit
    return np.array([rows / len(old), ratio - np.median(ratio), errors[0], shift - np.median(shift), errors[1]])


def _group_sums(features: Sequence[Feature], terms: Sequence[Array]) -> Iterator[Array]:
    """Terms x groups, for groups made of a coarse condition on each of two features."""
    cells = [feature.coarse[0].take(feature.codes[: len(terms[0])]) for feature in features]
    for i, j in list(combinations(range(len(features)), 2)) or [(0, 0)] * len(features):
        (bins_i, _, holds_i), (bins_j, _, holds_j) = features[i].coarse, features[j].coarse
        shape = (bins_i[-1] + 1, bins_j[-1] + 1)
        cell = cells[i].astype(np.intp) * shape[1] + cells[j]
        sums = np.stack([np.bincount(cell, term, shape[0] * shape[1]).reshape(shape) for term in terms])
        sums = sums[:, :-1] if holds_i is None else holds_i @ sums
        sums = (sums[:, :, :-1] if holds_j is None else sums @ holds_j.T).reshape(len(terms), -1)
        large = np.flatnonzero(sums[0] >= MIN_ROWS)
        yield sums[:, np.random.default_rng(0).permutation(large)[:_GROUPS_OF_A_PAIR]]
