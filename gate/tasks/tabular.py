"""Regression and classification tables: finds the columns, and infers the task where the data leaves no doubt."""

import operator
import re

from gate.core.problems import GateError
from gate.core.wording import listing
from gate.data.names import Finder
from gate.data.table import Table
from gate.data.values import TEXT, numbers
from gate.inputs.labels import Distinct, distinct, in_order, loosely
from gate.inputs.roles import Roles, find_roles
from gate.policy.load import Loaded
from gate.policy.model import named_columns
from gate.tasks.base import Task
from gate.tasks.classification.classes import classification
from gate.tasks.regression.task import regression

_MANY_VALUES = 100


def tabular(table: Table, loaded: Loaded, finder: Finder) -> Task:
    roles, policy = find_roles(loaded, finder), loaded.policy
    if finder.problems:  # so that every unknown name is reported at once
        for location, other in named_columns(policy):
            finder.find(other, loaded.at(*location))
    finder.done()
    name = policy.task
    if name is None and (policy.predicts or policy.loss in ("absolute", "squared", "percentage", "pinball")):
        name = "regression"
    if name == "regression":
        return regression(roles, loaded)
    values = distinct(table, [roles.target])
    if name is None and values[roles.target] is None and table.schema[roles.target] not in TEXT:
        return regression(roles, loaded)
    if single := [model for model in roles.models.values() if isinstance(model, str)]:
        values |= distinct(table, single)
    inferred = name or _infer(roles, values, numeric=table.schema[roles.target].is_numeric())
    if name is None and inferred == "regression" and single and _could_be_probabilities(table, single[0]):
        labels = listing(in_order(values[roles.target] or ()))
        raise GateError(
            f"'{single[0]}' could be a probability, but '{roles.target}' holds {labels}. "
            "For a classifier, mend the stray labels; otherwise say --task regression."
        )
    if inferred == "regression":
        return regression(roles, loaded)
    if policy.predicts:
        raise GateError(f"{loaded.at('predicts')}'predicts' is for regression, but the task is {inferred}.")
    return classification(inferred, roles, values, loaded)


def _could_be_probabilities(table: Table, column: str) -> bool:
    return bool(table.fold([column], lambda batch: (abs(numbers(batch[column]) - 0.5) < 0.501).all(), operator.and_))


def _infer(roles: Roles, values: Distinct, *, numeric: bool) -> str:
    targets, model = values[roles.target] or set(), next(iter(roles.models.values()))
    if isinstance(model, dict):
        if numeric and not set(map(loosely, targets)) <= set(map(loosely, model)):
            return "regression"
        return "binary" if len(model) == 2 else "multiclass"
    predicted = values[model]
    fractions = sum(bool(re.fullmatch(r"\W*\d+[.,]\d+\W*", label)) for label in targets)
    if values[roles.target] is None or fractions > len(targets) / 2:
        return "regression"  # numbers with a stray word among them, which regression then points at
    if not numeric or set(map(loosely, targets)) <= {"0.0", "1.0"}:
        return "binary" if len(targets | (predicted or set())) <= 2 or predicted is None else "multiclass"
    if len(targets) != 2 and (predicted is None or (len(targets) > _MANY_VALUES and not predicted <= targets)):
        return "regression"
    if len(targets | (predicted or set())) == 2:
        return "binary"
    raise GateError(
        f"'{roles.target}' and '{model}' hold whole numbers, which could be amounts or class labels. "
        "Say which with --task regression or --task multiclass."
    )
