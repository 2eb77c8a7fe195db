"""Calibration of probabilities: of the objects given 70%, do 70% turn out so?"""

import math
from dataclasses import replace

import numpy as np
from pydantic import Field

from gate.checks.base import CLASSIFIERS, Check, Evidence, Measurement
from gate.checks.estimate import from_influence
from gate.core.objects import Array, Errors, Objects
from gate.policy.rule import ShareRule
from gate.stats.moments import add_up
from gate.stats.significance import Test


class CalibrationRule(ShareRule):
    bins: int = Field(default=10, ge=1, le=1000)
    """How many bins of equal width the probabilities are cut into."""


def _bin(model: Errors, bins: int) -> Array:
    index: Array = np.minimum(model["prediction"] * bins, bins - 1).astype(np.intp)
    return index


def _expected_error(objects: Objects, model: Errors, bins: int) -> tuple[float, Array]:
    """ECE: the mean over equal-width bins of |observed - predicted|, weighted by their size."""
    index = _bin(model, bins)
    gaps = np.bincount(index, model["error"] if objects.weight is None else model["error"] * objects.weight, bins)
    influence = np.sign(gaps)[index] * model["error"]
    return objects.mean(influence), influence


def _by_confidence(objects: Objects) -> Objects:
    """A model that gives a label and its probability is judged by how often that label is right."""
    runs = [{"prediction": run["confidence"], "error": run["accuracy"] - run["confidence"]} for run in objects.runs]
    return Objects(runs[0], None if objects.baseline is None else runs[1], objects.shared, runs[len(objects.models) :])


def _measure(evidence: Evidence, rule: CalibrationRule) -> Measurement:
    """The test is Hosmer and Lemeshow's, with as many degrees of freedom as bins since nothing was fitted here.

    Each bin's variance is the larger of the model's and the observed one, which allows for groups and sparse bins.
    """
    from scipy.special import chdtrc

    objects = _by_confidence(evidence.objects) if "confidence" in evidence.objects.candidate else evidence.objects
    model = objects.candidate
    index, stated = _bin(model, rule.bins), model["prediction"]
    sums = add_up([model["error"]], objects, index, rule.bins)
    squared_weight = 1.0 if objects.weight is None else objects.weight**2
    observed = (sums.buckets[0][:, :, 1] ** 2).sum(axis=1) if sums.buckets else sums.products[:, 1, 1]
    variance = np.maximum(np.bincount(index, squared_weight * stated * (1 - stated), rule.bins), observed)
    used = variance > 0
    statistic = float((sums.total[used, 1] ** 2 / variance[used]).sum())
    return replace(
        from_influence(objects, lambda model: _expected_error(objects, model, rule.bins)),
        test=Test("Hosmer-Lemeshow", statistic, float(chdtrc(max(used.sum(), 1), statistic))),
        chance_lift=float(np.sqrt(variance * 2 / math.pi).sum() / sums.total[:, 0].sum()),
    )


CHECKS = [
    Check(
        "calibration",
        "Calibration error",
        CalibrationRule,
        _measure,
        CLASSIFIERS,
        reads=["error", "prediction", "confidence", "accuracy"],
        baseline="optional",
    )
]
