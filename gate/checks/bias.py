"""Bias: do the predictions lean to one side?"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gate.checks.base import CLASSIFIERS, Check, Evidence, Measurement
from gate.checks.estimate import from_means
from gate.core.context import Context
from gate.core.objects import Array, Objects
from gate.core.wording import figure
from gate.policy.rule import Rule
from gate.stats.significance import standard_error, t_test


def _terms(objects: Objects, _: Rule, __: Context) -> Sequence[Array]:
    return [term for model in objects.models for term in (model["error"], np.abs(model["error"]))]


def _bias(means: Array) -> tuple[float, Sequence[float]]:
    """|mean error| / mean |error|: 0 for a centred model, 1 when every error has the same sign."""
    lean, typical = means
    if typical == 0:
        return 0.0, [0.0, 0.0]
    return abs(lean) / typical, [(1 if lean >= 0 else -1) / typical, -abs(lean) / typical**2]


def _measure(evidence: Evidence, _: Rule) -> Measurement:
    moments = evidence.moments
    lean = float(moments.mean[0])
    side = "low" if lean > 0 else "high"
    subject = "confidence is" if evidence.layout.task.name == "multiclass" else "predictions are"
    return replace(
        from_means(moments, evidence.layout.models, _bias),
        test=t_test("one-sample t-test", lean, standard_error(moments.covariance, [1]), moments.units),
        remark=f"{subject} too {side} by {figure(abs(lean))} on average" if lean else "",
        details={"mean_error": lean},
    )


CHECKS = [
    Check(
        "bias",
        "Bias",
        Rule,
        _measure,
        ["regression", *CLASSIFIERS],
        _terms,
        baseline="optional",
        advice="Look for drift in the target or a transform that is not undone.",
    )
]
