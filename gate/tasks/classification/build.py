"""Builds a classifier's task: what each model's columns hold, and which class each stands for."""

import operator
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from gate.core import limits
from gate.core.objects import BASELINE
from gate.core.problems import GateError
from gate.core.wording import listing
from gate.data.matrices import PEEK, matrix
from gate.data.table import Table
from gate.data.values import numbers
from gate.inputs.labels import Distinct, Matcher, in_order, loosely, public
from gate.inputs.roles import Roles
from gate.policy.load import Loaded
from gate.policy.model import all_rules
from gate.policy.rule import Rule
from gate.tasks.base import chosen_loss
from gate.tasks.classification.classes import (
    ZERO_ONE,
    Coder,
    are_zeros_and_ones,
    assumed_order,
    found_classes,
    positive_class,
    stated_classes,
)
from gate.tasks.classification.misread import refuse_confidence, refuse_padding, refuse_wrong_order
from gate.tasks.classification.outputs import Output, are_probabilities
from gate.tasks.classification.task import Classification
from gate.tasks.classification.thresholds import with_thresholds


def classification(
    name: str | None, table: Table, roles: Roles, widths: Mapping[str, int], values: Distinct, loaded: Loaded
) -> Classification:
    """Without a `name`, the number of classes decides. `widths` has the models whose column holds lists."""
    assert roles.target is not None
    if (targets := values[roles.target]) is None:
        raise GateError(
            f"'{roles.target}' holds fractions or more classes than the limit of {limits.CLASSES:,}. "
            "If the model predicts a number, use --task regression."
        )
    stated = stated_classes(loaded)
    names = {key: list(model) for key, model in roles.models.items() if isinstance(model, dict)} | dict(roles.classes)
    unnamed = [key for key, width in widths.items() if width > 1 and key not in names]
    numeric = table.schema[roles.target].is_numeric()
    names |= {k: stated or assumed_order(str(roles.models[k]), widths[k], targets, numeric=numeric) for k in unnamed}
    name = name or ("binary" if len(stated or max(names.values(), key=len, default="..")) == 2 else "multiclass")
    saved = _saved(name, table, roles, widths, values, loaded)
    labelled = {
        output.columns[0]: values[output.columns[0]] or Counter()
        for output in saved.values()
        if output.form == "labels"
    }

    by_size = sorted(names, key=lambda key: key not in unnamed)  # a list's own order spares reordering it
    classes = stated or found_classes(name, [names[key] for key in by_size], [targets, *labelled.values()], loaded)
    if (name == "binary" and len(classes) != 2) or (names and len(classes) < 2):
        shown, private = public(
            classes, sum(labelled.values(), targets) if not names else dict.fromkeys(classes, 10**9)
        )
        raise GateError(
            f"A {name} task cannot have the classes {shown}. Mend labels that are misspelt, "
            "leave out padding with `ignore` in the policy, or choose another --task.",
            private=private,
        )
    if not stated and not unnamed:
        classes = in_order(classes)
    coder = Coder(classes, stated=bool(stated))
    codes = {
        k: v
        for column, labels in {roles.target: targets, **labelled}.items()
        for k, v in coder.codes(column, labels).items()
    }
    positive = positive_class(classes, coder, targets, loaded) if name == "binary" else None
    saved = {
        key: _placed(output, names.get(key), coder, positive, classes, fitted=key in roles.classes)
        for key, output in saved.items()
    }

    kind = "labels" if labelled else "probabilities"
    rules = [
        (check, rule)
        for check, rule in all_rules(loaded.with_default(kind))
        if rule.when == "always" or BASELINE not in saved
    ]
    checks = {check for check, _ in rules} | {getattr(rule, "of", None) for _, rule in rules}
    confident = all(key in roles.confidence for key, output in saved.items() if output.form == "labels")
    if confident and "calibration" in checks:
        saved |= {k: replace(o, confidence=roles.confidence[k]) for k, o in saved.items() if o.form == "labels"}
    task = Classification(
        name=name,
        kind=kind,
        loss=chosen_loss(loaded, ["zero_one"] if labelled else ["log_loss", "brier", "zero_one"]),
        target=roles.target,
        models={key: output.columns for key, output in saved.items()},
        saved=saved,
        classes=classes,
        codes=codes,
        positive=positive,
        ignore=loaded.policy.ignore or (),
        every_probability=len(classes) == 2 or bool(checks & {"roc_auc", "pr_auc"}),
        top=_top([rule for check, rule in rules if getattr(rule, "of", check) == "accuracy"], classes, kind),
        lacking=_lacking(labelled=bool(labelled), confident=confident, positive=positive),
        notes=_notes(roles.target, targets, saved, loaded),
    )
    if loaded.policy.ignore is None and not stated and not names:
        refuse_padding(table, task, roles.reference, targets, list(labelled.values()))
    if roles.reference in unnamed and not stated:
        refuse_wrong_order(table, task, roles.reference)
    if loaded.policy.outputs is None:
        refuse_confidence(table, task, roles.reference)
    return with_thresholds(task, table, roles, loaded)


def class_columns(table: Table, model: dict[str, str], targets: Counter[str], loaded: Loaded) -> dict[str, str]:
    """Those of a pattern's columns that are scores of classes: `.pred_*` also matches `.pred_class`, and `*` anything.

    A column of a class that the target lacks is known by its values.
    """
    matcher = Matcher([*targets, *(stated_classes(loaded) or ())])
    known = {star: column for star, column in model.items() if matcher.index(star) is not None}
    others = [column for star, column in model.items() if star not in known and table.schema[column].is_numeric()]
    if len(known) < 2 or len(known) == len(model):
        return model
    if others and loaded.policy.outputs != "logits":
        inside = table.fold(
            others, lambda b: {c for c in others if are_probabilities(numbers(b[c])[:, None])}, operator.and_
        )
        others = [column for column in others if column in inside]
        rows = table.head([*known.values(), *others], PEEK)
        if are_probabilities(matrix(rows, list(known.values()))) and not are_probabilities(
            matrix(rows, [*known.values(), *others])
        ):
            others = []
    return {star: column for star, column in model.items() if star in known or column in others}


def _saved(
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
    for key, output in saved.items():
        if loaded.policy.outputs == "logits" and output.form != "labels" and not _are_probabilities(table, output):
            saved[key] = replace(output, form="logits")
    return saved


def _are_probabilities(table: Table, output: Output) -> bool:
    """One model may have been saved after its softmax. A second one would flatten it, and flatter the other model."""
    if len(output.columns) > 1 or (output.width or 1) > 1:
        return are_probabilities(matrix(table.head(output.columns, PEEK), output.columns, output.width))
    columns, width = output.columns, output.width
    return bool(table.fold(columns, lambda batch: are_probabilities(matrix(batch, columns, width)), operator.and_))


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


def _placed(
    output: Output,
    names: Sequence[str] | None,
    coder: Coder,
    positive: int | None,
    classes: Sequence[str],
    *,
    fitted: bool,
) -> Output:
    if names is not None:
        if output.width not in (None, len(names)):
            raise GateError(
                f"'{output.columns[0]}' has {output.width} numbers for the {len(names)} classes {listing(names)}."
            )
        return replace(output, places=coder.places(names, f"The columns {listing(output.columns)}", whole=not fitted))
    if output.form == "labels":
        return output
    if positive is None:
        raise GateError(
            f"'{output.columns[0]}' is the probability of which label: {listing(classes)}? "
            "Say so with --positive, or with `positive:` in the policy."
        )
    return replace(output, places=[positive])


def _top(rules: Sequence[Rule], classes: Sequence[str], kind: str) -> list[int]:
    top = sorted({getattr(rule, "k", None) or 1 for rule in rules} - {1})
    if top and kind == "labels":
        raise GateError(f"Accuracy with k = {top[0]} needs every class's score, and a model gives only labels.")
    if top and top[-1] >= len(classes):
        raise GateError(f"Accuracy with k = {top[-1]} is always 100%, as there are {len(classes)} classes. Lower k.")
    return top


def _lacking(*, labelled: bool, confident: bool, positive: int | None) -> dict[str, str]:
    lacking = {}
    if positive is None:
        lacking["cost"] = "a binary task with a `positive` label"
    if positive is None and labelled:
        lacking["bias"] = "probabilities, or a binary task with a `positive` label"
    if not confident:
        lacking["calibration"] = "probabilities, or each label's as columns.confidence and columns.baseline_confidence"
    return lacking


def _notes(target: str, targets: Counter[str], saved: Mapping[str, Output], loaded: Loaded) -> list[str]:
    forms, notes = {output.form for output in saved.values()}, []
    if "labels" in forms and len(forms) > 1:
        notes.append("One model gives labels only, so all are judged by their labels.")
    if len({label.strip().casefold() for label in targets}) < len(targets):
        notes.append(f"Some labels in '{target}' differ only in case or spaces. They count as different classes.")
    if loaded.policy.outputs == "logits" and (
        read := [o.columns[0] for o in saved.values() if o.form == "probabilities"]
    ):
        notes.append(f"'{listing(read)}' holds probabilities already, so it is not read as logits.")
    return notes
