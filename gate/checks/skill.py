"""Skill: does a model beat the best constant, which ignores its input?"""

import math

import numpy as np

from gate.checks.base import CLASSIFIERS, NUMERIC, Check, Evidence, Measurement, NotApplicableError, UndefinedError
from gate.core.objects import Array, Errors, Objects
from gate.core.wording import percent
from gate.policy.rule import Rule
from gate.stats.curves import roc_auc

_MOST_LUCK = 0.1
_MOST_DRIFT = 3.0  # standard deviations of the target
_CHANCE = 2.0  # standard errors of a classifier's skill that luck alone may give it
_SURE = 2.0  # standard errors


def _of_numbers(objects: Objects, levels: Array) -> list[float]:
    """The share of the best constant's loss that each model removes: squared or absolute, whichever suits it more.

    An overfitted model knows something and may still lose to a constant, so its even blend with one counts too.
    """
    target = objects.shared["target"]
    of_constants = target - np.quantile(target, levels, method="inverted_cdf", weights=objects.weight)[:, None]

    def pinball(errors: Array) -> float:
        parts = zip(errors, levels, strict=True)
        return sum(objects.mean(np.abs(error)) / 2 + (level - 0.5) * objects.mean(error) for error, level in parts)

    skills, constant = [], pinball(of_constants) or math.nan
    for model in objects.models:
        errors = target - np.atleast_2d(model.get("quantiles", model["prediction"]).T)
        by_pinball = 1 - min(pinball(errors), pinball(errors + of_constants) / 2) / constant
        skills.append(max(by_pinball, _by_squares(objects, errors[0], of_mean="quantiles" not in model)))
    return skills


def _by_squares(objects: Objects, error: Array, *, of_mean: bool) -> float:
    """A model also has skill if it follows the targets at their own scale, and they have drifted from its level."""
    target = objects.shared["target"] - objects.mean(objects.shared["target"])
    variance, drift = objects.mean(target * target) or math.nan, objects.mean(error)
    # All three as shares of the target's variance.
    squared, shared = objects.mean(error * error) / variance, objects.mean(error * target) / variance
    offset = drift**2 / variance
    drifted, explained = 1 - squared + offset, 1 - 2 * shared + squared - offset
    # The target's slope on the prediction is below 2, and the prediction has less than twice the target's variance.
    at_scale = offset < _MOST_DRIFT**2 and drifted / 3 < explained < 2
    blend = (1 + 2 * shared + squared) / 4
    return max(1 - min(squared, blend) if of_mean else -math.inf, drifted if at_scale else -math.inf)


def _luck(objects: Objects, error: float) -> float:
    """Beside a baseline other rules judge too, so a table of very few events need not prove the skill by itself."""
    return min(_CHANCE * error, math.inf if objects.baseline is None else _MOST_LUCK)


def _is_fair_forecast(objects: Objects, model: Errors) -> bool:
    """Whether it is near the level of series that all have about one level.

    The best constant is then known only in hindsight, and a sound forecast, such as the naive one, may lose to it.
    """
    target, error = objects.shared["target"], objects.shared["target"] - model["prediction"]
    centred = abs(error.mean()) < max(abs(target.mean()) / 2, target.std() / 4)
    alike = objects.shared["size"].var() < target.var() / 2
    return bool(alike and centred and (error**2).mean() < (1 + _MOST_DRIFT**2) * target.var())


def _of_scores(objects: Objects, model: Errors, positive: int) -> float:
    """2 ROC-AUC - 1, less what luck may give. Its variance without any skill is Mann and Whitney's."""
    is_positive, rows = objects.shared["target"] == positive, len(objects)
    ones = int(is_positive.sum())
    luck = _luck(objects, math.sqrt((rows + 1) / (3 * ones * (rows - ones))))
    return 2 * roc_auc(model["prediction"], is_positive, objects.weight)[0] - 1 - luck


def _of_classes(objects: Objects, model: Errors) -> float:
    """Cohen's kappa less what luck may give or, if that is more, the share of a constant's log loss that is removed."""
    target, label = objects.shared["target"], model["label"]
    size = int(max(target.max(), label.max())) + 1
    actual, predicted = (np.bincount(codes, objects.weight, size) for codes in (target, label))
    actual, predicted = actual / actual.sum(), predicted / predicted.sum()
    chance = float(actual @ predicted)
    spread = math.sqrt(max(chance + chance**2 - (actual * predicted) @ (actual + predicted), 0) / len(objects))
    kappa = (objects.mean(target == label) - chance) / (1 - chance) - _luck(objects, spread / (1 - chance))
    entropy = -float(actual @ np.log(np.where(actual > 0, actual, 1)))
    return max(kappa, 1 - objects.mean(model["log_loss"]) / entropy) if "log_loss" in model else kappa


def _mislabelled(target: Array, label: Array) -> tuple[int, int] | None:
    """A class, and the label that a model gives it instead: two that are exchanged, or one in another spelling."""
    size = int(max(target.max(), label.max())) + 1
    rows, right = np.bincount(target, minlength=size), np.bincount(target[target == label], minlength=size)
    suspect = (2 * right < rows)[target] & (target != label)
    pairs, counts = np.unique(target[suspect].astype(np.int64) * size + label[suspect], return_counts=True)
    usual = (2 * counts - rows[pairs // size]) > _SURE * np.sqrt(rows[pairs // size])
    given = dict(divmod(pair, size) for pair in pairs[usual].tolist())
    return next(((a, b) for a, b in given.items() if given.get(b) == a or not (rows[b] or right[a])), None)


def _labels(objects: Objects) -> list[tuple[Objects, float]]:
    """Each label's objects, and the size of its rarer class. Pooled, knowing the common labels would be skill."""
    order = np.argsort(objects.shared["output"], kind="stable")
    starts = np.unique(objects.shared["output"][order], return_index=True)[1]
    parts = [part for part in map(objects.take, np.split(order, starts[1:])) if np.ptp(part.shared["target"])]
    if not parts:
        raise UndefinedError("every row has the same labels, so no model can show any skill")
    return [(part, float(np.bincount(part.shared["target"]).min())) for part in parts]


def _measure(evidence: Evidence, rule: Rule) -> Measurement:
    objects, task = evidence.objects, evidence.layout.task
    if np.ptp(target := objects.shared["target"]) == 0:
        raise (UndefinedError if objects.baseline is None else NotApplicableError)(
            "every target is the same, so no model can show any skill"
        )

    def skill(objects: Objects) -> list[float]:
        if task.kind in NUMERIC:
            return _of_numbers(objects, np.array(task.levels or [0.5]))
        if task.kind == "probabilities" and task.positive is not None:
            return [_of_scores(objects, model, task.positive) for model in objects.models]
        return [_of_classes(objects, model) for model in objects.models]

    parts = _labels(objects) if task.name == "multilabel" else [(objects, 1.0)]
    skills = [skill(part) for part, _ in parts]
    value, *baseline = np.average(skills, axis=0, weights=[weight for _, weight in parts]).tolist()
    weak = [model for model, own in zip(objects.models, (value, *baseline), strict=True) if own < (rule.min or 0)]
    if task.periods and weak and all(_is_fair_forecast(objects, model) for model in weak):
        raise NotApplicableError("the forecasts are at the targets' level, and only hindsight gives a better constant")
    if task.periods and len(weak) == 2 and _is_fair_forecast(objects, objects.candidate):
        raise UndefinedError("the baseline is far from the targets' level. See that it is in the target's units")
    verb = f"beats a constant by {percent(value)}" if value > 0 else "does not beat a constant"
    doubts = {}
    if baseline and baseline[0] < (rule.min or 0):
        doubts["weak_baseline"] = (
            "The baseline does no better than a constant, so nearly any model would pass beside it. "
            "See that its column is the right one, in the target's units, with its rows and classes in order."
        )
    elif baseline and len(task.classes) > 2 and (pair := _mislabelled(target, objects.models[1]["label"])):
        from gate.data.privacy import class_name

        actual, given = (class_name(task.classes, code) for code in pair)
        doubts["weak_baseline"] = (
            f"The baseline calls most rows of the class '{actual}' '{given}', so a worse model could pass beside it. "
            "See that it numbers and spells its labels as the target does."
        )
    return Measurement(value, next(iter(baseline), None), sentence=f"The candidate {verb}", doubts=doubts)


CHECKS = [
    Check(
        "skill",
        "Skill",
        Rule,
        _measure,
        [*NUMERIC, *CLASSIFIERS],
        reads=["target", "prediction", "quantiles", "label", "log_loss", "output", "size"],
        higher_is_better=True,
        percent=True,
        baseline="optional",
        textbook=False,
        advice="See that the right columns are read, in the target's units, with their rows and classes in order.",
    )
]
