"""Works out what each classifier's columns hold: labels, probabilities or logits."""

import operator
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from gate.core import limits
from gate.core.problems import GateError
from gate.data.matrices import PEEK, matrix
from gate.data.table import Table
from gate.inputs.labels import Distinct, Matcher, loosely, public
from gate.inputs.roles import Roles
from gate.inputs.sources import role_of
from gate.policy.load import Loaded
from gate.tasks.classification.classes import ZERO_ONE, are_zeros_and_ones, stated_classes
from gate.tasks.classification.outputs import Output, are_probabilities


def class_columns(table: Table, model: dict[str, str], targets: Counter[str], loaded: Loaded) -> dict[str, str]:
    """Those of a pattern's columns that are scores of classes: `.pred_*` also matches `.pred_class`, and `*` anything.

    A column of a class that the target lacks is known by its values.
    """
    matcher = Matcher([*targets, *(stated_classes(loaded) or ())])
    known = [column for star, column in model.items() if matcher.index(star) is not None]
    if len(known) < 2 or len(known) == len(model):
        return model
    others = {column for column in set(model.values()) - set(known) if table.schema[column].is_numeric()}
    if others and loaded.policy.outputs != "logits":

        def shares(batch: pl.DataFrame) -> set[str]:
            return {column for column in others if are_probabilities(matrix(batch, [column]))}

        others = table.fold(sorted(others), shares, operator.and_)
        if others and hold_probabilities(table, known) and not hold_probabilities(table, [*known, *others]):
            others = set()
    kept = {*known, *others}
    return {star: column for star, column in model.items() if column in kept}


def hold_probabilities(table: Table, columns: Sequence[str], width: int | None = None) -> bool:
    """A few rows that sum to 1 are evidence enough. One column must lie between 0 and 1 throughout."""
    if len(columns) > 1 or (width or 1) > 1:
        return are_probabilities(matrix(table.head(columns, PEEK), columns, width))
    return bool(table.fold(columns, lambda batch: are_probabilities(matrix(batch, columns, width)), operator.and_))


def find_forms(
    task: str, table: Table, roles: Roles, widths: Mapping[str, int], values: Distinct, loaded: Loaded
) -> dict[str, Output]:
    saved = {}
    for key, model in roles.models.items():
        columns = list(model.values()) if isinstance(model, dict) else [model]
        scores = isinstance(model, dict) or key in widths or _gives_scores(model, task, roles, values, loaded)
        saved[key] = Output(form="probabilities" if scores else "labels", columns=columns, width=widths.get(key))
    if task == "binary" and saved[roles.reference].form != "labels" and loaded.policy.loss != "zero_one":
        # A model that collapsed to 0 must not be judged by labels alone.
        collapsed = [key for key, output in saved.items() if are_zeros_and_ones(values.get(output.columns[0]))]
        saved |= {key: replace(saved[key], form="probabilities") for key in collapsed}
    labelled = {role_of(key): output.columns[0] for key, output in saved.items() if output.form == "labels"}
    if set(labelled) == {"reruns"}:
        raise GateError(f"The rerun '{labelled['reruns']}' holds labels, and the baseline scores. Give its scores.")
    if loaded.policy.outputs == "logits":
        # One model may have been saved after its softmax. A second one would flatten it, and flatter the other.
        for key, output in saved.items():
            if output.form != "labels" and not hold_probabilities(table, output.columns, output.width):
                saved[key] = replace(output, form="logits")
    return saved


def _gives_scores(column: str, task: str, roles: Roles, values: Distinct, loaded: Loaded) -> bool:
    predicted, targets = values[column], values[str(roles.target)] or Counter()
    if predicted is None:
        if task == "multiclass":
            raise GateError(
                f"'{column}' holds fractions or more than {limits.CLASSES:,} labels. A multiclass model needs a column "
                "of labels, a column of lists, or a pattern such as proba_* that matches a column for each class."
            )
        return True
    loose, known = set(map(loosely, predicted)), set(map(loosely, targets))
    numeric = all(label.lstrip("-").replace(".", "", 1).isdecimal() for label in loose)
    if task == "binary" and numeric and (not loose <= known | ZERO_ONE or not known <= loose | ZERO_ONE):
        return not loose <= known and not (loaded.policy.classes and loose <= ZERO_ONE)
    if task == "multiclass" and len(loose) > 1 and targets and not loose & known and not loaded.policy.classes:
        (ours, private), (theirs, more) = public(predicted, predicted, 4), public(targets, targets, 4)
        raise GateError(
            f"'{column}' holds {ours} and the target {theirs}: no label is in both. Write the predictions with the "
            "target's labels, or list what the numbers stand for as `classes` in the policy.",
            private=private + more,
        )
    return task == "binary" and numeric and loaded.policy.loss in ("log_loss", "brier")
