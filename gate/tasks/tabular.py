"""Regression and classification tables: infers the task where the data leaves no doubt."""

import re
from collections.abc import Mapping
from dataclasses import replace

from gate.core.objects import BASELINE
from gate.core.problems import GateError
from gate.core.request import Request
from gate.data.matrices import list_width
from gate.data.table import Table
from gate.data.values import TEXT
from gate.inputs.assemble import open_inputs
from gate.inputs.labels import Distinct, distinct, loosely, public
from gate.inputs.roles import Roles
from gate.inputs.series import is_asked_for
from gate.inputs.usual import TABULAR
from gate.policy.load import Loaded
from gate.tasks.base import Prepared, Task
from gate.tasks.regression.task import DEVIANCES, Regression, regression

_MANY_VALUES = 100
_NAME = re.compile(r"\D*|\D*[^\W\d][-_]?\d+")
"""What is taken for a class unasked: words, which may end in a number, as LABEL_3 does. Not 12 kg, 5% or 1:30."""
_REGRESSION_LOSSES = ("absolute", "squared", "percentage", "pinball", *DEVIANCES)


def tabular(request: Request, loaded: Loaded) -> Prepared:
    """Like `prepare`, it imports only the task that it finds."""
    inputs = open_inputs(request, loaded, TABULAR)
    table, roles = inputs.table, inputs.roles
    inputs.finder.done()
    if loaded.policy.task == "multilabel" or roles.targets or (list_width(table, str(roles.target)) or 1) > 1:
        from gate.tasks.multioutput.task import multioutput

        return multioutput(request, inputs, loaded, _task)
    forecasts = roles.axes is not None and (is_asked_for(loaded) or _holds_amounts(table, roles, loaded))
    table, task = _task(table, roles, loaded.updated(task="regression") if forecasts else loaded)
    # What a model wrote is no feature. A bare * matches the features too.
    patterns = [model for model in roles.models.values() if isinstance(model, dict)]
    written = {column for pattern in patterns for star, column in pattern.items() if star != column.strip()}
    written = {*written, *roles.confidence.values()} & set(table.schema)
    task = replace(task, other_outputs=sorted(written - set(task.columns)))
    point = task
    if forecasts and isinstance(task, Regression):
        from gate.tasks.forecast.intervals import with_intervals

        task = with_intervals(task, table.schema.names(), loaded)
    if BASELINE not in task.models and loaded.policy.checks is None and not request.allow_no_baseline:
        from gate.tasks.unnamed_baseline import refuse_unnamed_baseline

        stated = map(inputs.finder.find, loaded.policy.columns.features or ())
        known = {*roles.key, *roles.model_features, *stated, *task.columns, *task.other_outputs}
        refuse_unnamed_baseline(table, point, roles, known)
    if forecasts and isinstance(task, Regression):
        from gate.tasks.forecast.build import forecast

        return forecast(request, inputs, task, loaded)
    return Prepared(table, task, loaded, inputs.finder, key=roles.key)


def _holds_amounts(table: Table, roles: Roles, loaded: Loaded) -> bool:
    """Series of classes, such as a day's anomalies, have the same layout as a backtest."""
    policy, target = loaded.policy, str(roles.target)
    if roles.classes or policy.outputs or policy.classes or policy.ignore or not table.schema[target].is_numeric():
        return False
    if policy.predicts or policy.loss in _REGRESSION_LOSSES:
        return True
    labels = distinct(table, [target], target, ())[target]
    one_column = all(isinstance(model, str) and not list_width(table, model) for model in roles.models.values())
    return labels is None or (one_column and not set(map(loosely, labels)) <= {"0.0", "1.0"})


def _task(table: Table, roles: Roles, loaded: Loaded) -> tuple[Table, Task]:
    policy, target = loaded.policy, str(roles.target)
    single = {name: model for name, model in roles.models.items() if isinstance(model, str)}
    widths = {name: width for name, column in single.items() if (width := list_width(table, column))}
    for_classifiers = [key for key in ("outputs", "classes", "ignore") if getattr(policy, key) is not None]
    amounts = policy.predicts or policy.loss in _REGRESSION_LOSSES or table.schema[target].is_temporal()
    if policy.task == "regression" or (policy.task is None and amounts and not roles.classes):
        for key in for_classifiers:
            raise GateError(f"{loaded.at(key)}'{key}' is for classifiers, but the task is regression.")
        return table, regression(table, roles, widths, loaded)
    if policy.predicts:
        raise GateError(f"{loaded.at('predicts')}'predicts' is for regression, but the model is a classifier.")
    classifies = bool(policy.task or for_classifiers or roles.classes)
    values = distinct(table, [target], target, policy.ignore or ())
    if not classifies and values[target] is None and table.schema[target] not in TEXT:
        return table, regression(table, roles, widths, loaded)
    from gate.tasks.classification.build import classification

    if plain := [column for model, column in single.items() if model not in widths]:
        values |= distinct(table, plain, target, policy.ignore or ())
    name = policy.task or (None if policy.classes or roles.classes else _infer(table, roles, widths, values))
    if name == "regression" and not classifies:
        return table, regression(table, roles, widths, loaded)
    return classification(None if name == "regression" else name, table, roles, widths, values, loaded)


def _infer(table: Table, roles: Roles, widths: Mapping[str, int], values: Distinct) -> str | None:
    """None is a classifier whose scores will show how many classes it has."""
    from gate.tasks.classification.forms import hold_probabilities

    target, (first, model) = str(roles.target), next(iter(roles.models.items()))
    counts, numeric = values[target], table.schema[target].is_numeric()
    targets = set(counts or ())
    if isinstance(model, dict):
        by_class = not numeric or set(map(loosely, targets)) <= set(map(loosely, model))
        return None if by_class or hold_probabilities(table, list(model.values())) else "regression"
    if widths.get(first, 1) > 1:
        return None
    predicted = None if values.get(model) is None else set(values[model] or ())
    fractions = sum(bool(re.fullmatch(r"\W*\d+[.,]\d+\W*", label)) for label in targets)
    if counts is None or fractions > len(targets) / 2:
        return "regression"  # numbers with a stray word among them, which regression then points at
    both = len(targets | (predicted or set()))
    if not numeric and both > 2 and sum(not _NAME.fullmatch(label) for label in targets) > len(targets) / 2:
        raise GateError(
            f"'{target}' holds text with numbers in it, such as amounts, dates or durations. If these are classes, say "
            "--task multiclass. Otherwise write them as plain numbers, or as dates such as 2027-03-31."
        )
    if not numeric or set(map(loosely, targets)) <= {"0.0", "1.0"}:
        return "binary" if both <= 2 or predicted is None else "multiclass"
    if len(targets) != 2 and (predicted is None or (len(targets) > _MANY_VALUES and not predicted <= targets)):
        if first not in widths and hold_probabilities(table, [model]):
            shown, private = public(targets, counts)
            raise GateError(
                f"'{model}' could be a probability, but '{target}' holds {shown}. For a classifier, mend the stray "
                "labels or list them as `ignore` in the policy; otherwise say --task regression.",
                private=private,
            )
        return "regression"
    if both == 2:
        return "binary"
    raise GateError(
        f"'{target}' and '{model}' hold whole numbers, which could be amounts or class labels. "
        "Say which with --task regression or --task multiclass."
    )
