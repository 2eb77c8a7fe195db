"""Leak: a loss that fell further than a retrain can explain is too good to be true."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from gate.checks.base import Check, Evidence, Measurement, UndefinedError
from gate.checks.estimate import from_means
from gate.core.context import Context
from gate.core.objects import Array, Objects
from gate.core.wording import percent, shorten
from gate.policy.rule import ShareRule
from gate.stats.association import between_share, partial_r2
from gate.stats.significance import standard_error, t_test

if TYPE_CHECKING:
    from gate.data.sample import Sample

_ROWS = 20_000
_FOLLOWS = 0.25  # of the variance of the difference between the models


def _terms(objects: Objects, _: ShareRule, __: Context) -> Sequence[Array]:
    return [model["loss"] for model in objects.models[:2]]


def _fall(means: Array) -> tuple[float, Sequence[float]]:
    new, old = means
    return max(1 - new / old, 0.0), [-1 / old, new / old**2]


def _measure(evidence: Evidence, rule: ShareRule) -> Measurement:
    if evidence.moments.mean[1] == 0:
        raise UndefinedError("the baseline makes no error")
    moments = evidence.moments
    fall, error = moments.mean[1] - moments.mean[0], standard_error(moments.covariance, [-1, 1])
    found = replace(from_means(moments, 1, _fall), test=t_test("paired t-test", fall, error, moments.units, sides=1))
    if found.value == 0:
        return replace(found, sentence="The loss did not fall, so nothing points to a leak")
    if rule.max is None or found.value <= rule.max:
        return found
    sentence = f"The loss is {percent(found.value)} below the baseline's, which may be too good to be true"
    column = _followed(evidence.sample.uniform(_ROWS), evidence.layout.features)
    remark = f"the gain follows {shorten(column)}" if column else ""
    return replace(found, sentence=sentence, remark=remark, details={"feature": column})


def _followed(sample: "Sample", names: Sequence[str]) -> str | None:
    """The column that best explains how the two models differ, alone or beside the baseline's prediction."""
    from gate.data.values import numbers
    from gate.slices.columns import cut

    objects, shares = sample.objects, {}
    weight = np.ones(len(objects)) if objects.weight is None else objects.weight
    new, old = (model.get("prediction", model["loss"]) for model in objects.models[:2])
    for feature in cut(sample.frame, names):
        found = [between_share(feature.codes, values, weight) for values in (new - old, objects.rise)]
        if feature.ordered and (known := np.isfinite(values := numbers(sample.frame[feature.name]))).sum() > 30:
            found.append(partial_r2(new[known], values[known], old[known], weight[known]) * known.mean())
        shares[max(np.nan_to_num(found))] = feature.name
    return shares[max(shares)] if max(shares, default=0) >= _FOLLOWS else None


CHECKS = [
    Check(
        "leak",
        "The fall in loss",
        ShareRule,
        _measure,
        terms=_terms,
        features=True,
        percent=True,
        baseline="inside",
        advice="See that no feature is known only after the outcome, and that these rows were not trained on.",
    )
]
