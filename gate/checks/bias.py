"""Bias: do the predictions lean to one side?"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from gate.checks.base import CLASSIFIERS, Check, Evidence, Measurement
from gate.core.context import Context
from gate.core.objects import Array, Objects
from gate.core.wording import lean
from gate.policy.rule import Rule
from gate.stats.significance import standard_error, t_test

_OF_LARGE_GROUPS = 1.6  # how far a retrain may move all predictions, in the spread of those of large groups


class BiasRule(Rule):
    unit: Literal["own", "baseline"] = "own"
    """Whose typical error each model's mean error is divided by. By its own, a better model leans more."""


def _terms(objects: Objects, _: Rule, __: Context) -> Sequence[Array]:
    return [term for model in objects.models for term in (model["error"], np.abs(model["error"]))]


def _measure(evidence: Evidence, rule: BiasRule) -> Measurement:
    """|mean error| / mean |error|: 0 for a centred model, 1 when every error has the same sign."""
    moments, models = evidence.moments, evidence.layout.models
    means, values, gradient = moments.mean.tolist(), [], np.zeros((models, 2 * models))
    units = [2 * (model if rule.unit == "own" or not means[-1] else models - 1) + 1 for model in range(models)]
    for model, unit in enumerate(units):
        error, typical = means[2 * model], means[unit] or np.inf
        values.append(abs(error) / typical)
        gradient[model, [2 * model, unit]] = (1 if error >= 0 else -1) / typical, -values[-1] / typical
    subject = "Confidence is" if evidence.layout.task.name == "multiclass" else "Predictions are"
    baseline = f", and the baseline's {lean(means[2])}" if models == 2 and rule.limits_change else ""
    share = moments.rows / evidence.context.rows
    found = Measurement(
        values[0],
        next(iter(values[1:]), None),
        gradient @ moments.covariance @ gradient.T,
        moments.units,
        t_test("one-sample t-test", means[0], standard_error(moments.covariance, [1]), moments.units),
        sentence=f"{subject} {lean(means[0])} on average{baseline}",
        unit=means[units[0]],
        details={"mean_error": means[0]},
    )
    return (
        replace(found, retraining=_OF_LARGE_GROUPS * evidence.noise.of_predictions(share)) if evidence.noise else found
    )


CHECKS = [
    Check(
        "bias",
        "Bias",
        BiasRule,
        _measure,
        ["regression", *CLASSIFIERS],
        _terms,
        baseline="optional",
        advice="Look for drift in the target, or a transform that is not undone.",
    )
]
