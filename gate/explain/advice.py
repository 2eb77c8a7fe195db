"""Next steps. Each follows from something that was measured, and none quotes a row."""

from collections.abc import Iterator, Mapping

import numpy as np

from gate.checks import calibration
from gate.checks.adversarial.classifier import Classifier
from gate.checks.base import NUMERIC, Evidence
from gate.core.context import Context
from gate.core.objects import Array, Errors, Objects
from gate.core.result import CheckResult, Result
from gate.core.wording import listing
from gate.explain.view import View
from gate.stats.curves import roc_auc
from gate.stats.dip import dip, dip_test

_FEWEST_ROWS = 200
_SHAPE_ROWS = 5_000
_LONG_TAIL = 6.0  # the 99th percentile of |residual| over its median; 3.8 for normal residuals
_LEAST_DIP = 0.01
_MISCALIBRATED = 0.03
_RANKING_SLACK, _ABOVE_CHANCE = 0.01, 0.05
_LEVEL = 0.001

_BY_RULE = {
    "tails": "Some errors are extreme. Open the worst rows, and look for broken inputs, units or missing values.",
    "bias": "The predictions lean to one side. Look for drift in the target or a transform that is not undone, "
    "or correct the offset on recent data.",
    "heteroscedasticity": "The size of the errors is uneven. Weight the rows, or model the spread with quantiles.",
    "worse_share": "Many objects are clearly worse off. Open the most regressed rows to see who pays for the gains.",
}


def next_steps(result: Result, view: View, classifiers: Mapping[str, Classifier], context: Context) -> list[str]:
    flagged = [check for check in result.by_urgency if check.status in ("fail", "warn")]
    random = view.objects.take(slice(view.random))
    kind = view.layout.task.kind
    if kind == "probabilities" and (step := _recalibration(Evidence(context, view.layout, objects=random), flagged)):
        # Whatever else the loss shows follows from the miscalibration.
        return [
            step,
            *(step for check in flagged if check.check not in _BY_RULE for step in _of_rule(check, classifiers)),
        ]
    steps = [
        *_regressions(result, flagged, classifiers),
        *(step for check in flagged for step in _of_rule(check, classifiers)),
        *(_shape(random.independent()) if kind in NUMERIC else []),
    ]
    if (worst := classifiers.get("worst")) and worst.is_clear:
        steps.append(
            f"The worst errors can be foreseen from {worst.top_features} (ROC-AUC {worst.auc.value:.2f}). "
            "If the model does not use that yet, add it; otherwise add training rows from where it fails."
        )
    unsure = list(dict.fromkeys(check.check for check in result.checks if check.status == "inconclusive"))
    if unsure and result.passed:
        steps.append(f"The evidence on {listing(unsure)} is too weak to decide. Evaluate on more rows.")
    return list(dict.fromkeys(steps))


def _regressions(result: Result, flagged: list[CheckResult], classifiers: Mapping[str, Classifier]) -> Iterator[str]:
    regressed, classifier = (
        [piece for piece in result.slices if piece.kind == "regressed"],
        classifiers.get("regressed"),
    )
    compare = "Compare how the two models' training data and feature code treat"
    if regressed:
        yield f"A slice defined by {listing(list(regressed[0].where))} regressed. {compare} those rows."
    elif any(
        c.check == "loss" and c.segment is None and (c.value or 0) > (c.baseline_value or np.inf) for c in flagged
    ):
        if classifier and classifier.is_clear:
            yield f"The loss rose, most of all in rows marked by {classifier.top_features}. {compare} those columns."
        else:
            yield "The loss rose, and no slice stands out. Compare the two models' training data and settings."


def _of_rule(check: CheckResult, classifiers: Mapping[str, Classifier]) -> Iterator[str]:
    if check.check in _BY_RULE:
        yield _BY_RULE[check.check]
    elif check.check == "shift" and "shift" in classifiers and classifiers["shift"].significant:
        yield (
            f"The training and evaluation rows differ in {classifiers['shift'].top_features}. "
            "Retrain on fresher data, or validate on the exported training rows that are most like the evaluation rows."
        )
    elif check.check == "response":
        feature = listing([check.options["feature"]])
        if check.details["flat"] >= check.details["wrong_way"]:
            yield f"The model is blind to small changes in {feature}. Bin it more finely, or give it a smooth term."
        else:
            yield f"Predictions move the wrong way with {feature}. Add a monotone constraint, or look for a confounder."


def _shape(objects: Objects) -> Iterator[str]:
    error = objects.candidate["error"]
    if len(error) < _FEWEST_ROWS:
        return
    few = _dithered(error[:_SHAPE_ROWS])
    if (depth := dip(few)) > _LEAST_DIP and dip_test(depth, len(few)).p_value < _LEVEL:
        yield (
            f"The residuals have more than one mode (dip {depth:.3f}). "
            "Look for a missing feature that separates them, or try a richer model."
        )
        return
    typical, extreme = np.quantile(np.abs(error - np.median(error)), [0.5, 0.99])
    if extreme > _LONG_TAIL * typical > 0:
        yield (
            f"The residuals have a long tail: 1 in 100 is over {extreme / typical:.0f} times the typical one, where "
            "normal residuals reach 4. Try transforming the target (log or Box-Cox), or a robust loss."
        )


def _dithered(values: Array) -> Array:
    """Spread over the step between neighbours, or whole-number residuals would have a mode at every value."""
    steps = np.diff(np.sort(values))
    steps = steps[steps > np.ptp(values) * 1e-9]
    step = np.median(steps) if len(steps) else 0.0
    dithered: Array = values + step * np.random.default_rng(0).random(len(values))
    return dithered


@np.errstate(all="ignore")  # a single group has no variance
def _recalibration(evidence: Evidence, flagged: list[CheckResult]) -> str | None:
    """Only for miscalibration alone: the ranking holds, and no other breach is left unexplained by it."""
    objects, positive = evidence.objects, evidence.layout.task.positive
    target = objects.shared["target"]
    if len(objects) < _FEWEST_ROWS or np.ptp(target) == 0:
        return None
    found = calibration.CHECKS[0].measure(evidence, calibration.CalibrationRule(max=_MISCALIBRATED))
    if found.value - found.chance_lift <= _MISCALIBRATED or found.test is None or not found.test.p_value < _LEVEL:
        return None
    as_before = found.baseline is not None and found.value - found.baseline < _MISCALIBRATED / 2
    if as_before and any(check.check not in ("calibration", "bias") for check in flagged):
        return None

    def ranking(model: Errors) -> float:
        if positive is None:
            return objects.mean(model["accuracy"])
        return roc_auc(model["prediction"], target == positive, objects.weight)[0]

    chance = 0.5 if positive is not None else np.bincount(target).max() / len(target)
    least = chance + _ABOVE_CHANCE if objects.baseline is None else ranking(objects.baseline) - _RANKING_SLACK
    if ranking(objects.candidate) < least:
        return None
    return (
        f"The probabilities are off by {found.value:.2f} on average, while the ranking holds. "
        "Recalibrate them on held-out data (temperature, Platt or isotonic scaling) instead of retraining."
    )
