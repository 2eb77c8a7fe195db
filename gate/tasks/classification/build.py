"""Builds a classifier's task from its columns and the policy."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from gate.core import limits
from gate.core.objects import BASELINE
from gate.core.problems import GateError
from gate.core.wording import listing
from gate.data.table import Table
from gate.inputs.labels import Distinct
from gate.inputs.roles import Roles
from gate.policy.load import Loaded
from gate.policy.model import all_rules
from gate.policy.plugins import LOSSES, METRICS
from gate.tasks.base import chosen_loss
from gate.tasks.classification.classes import Classes, assumed_order, found_classes, positive_class, stated_classes
from gate.tasks.classification.forms import class_columns, find_forms
from gate.tasks.classification.misread import refuse_confidence, refuse_padding, refuse_wrong_order
from gate.tasks.classification.outputs import Output
from gate.tasks.classification.task import Classification
from gate.tasks.classification.thresholds import with_thresholds
from gate.tasks.classification.wide import digested


def classification(
    name: str | None, table: Table, roles: Roles, widths: Mapping[str, int], values: Distinct, loaded: Loaded
) -> tuple[Table, Classification]:
    """Without a `name`, the number of classes decides. `widths` has the models whose column holds lists."""
    target, stated = str(roles.target), stated_classes(loaded)
    if (targets := values[target]) is None:
        raise GateError(
            f"'{target}' holds fractions or more classes than the limit of {limits.CLASSES:,}. "
            "If the model predicts a number, use --task regression."
        )
    patterns = {k: class_columns(table, m, targets, loaded) for k, m in roles.models.items() if isinstance(m, dict)}
    roles = replace(roles, models={**roles.models, **patterns})
    unnamed = [key for key, width in widths.items() if width > 1 and key not in roles.classes]
    numeric = table.schema[target].is_numeric()
    # For each model with several scores, the class of each.
    scored: dict[str, Sequence[str]] = {
        **{k: stated or assumed_order(str(roles.models[k]), widths[k], targets, numeric=numeric) for k in unnamed},
        **roles.classes,
        **{key: list(pattern) for key, pattern in patterns.items()},
    }
    name = name or ("binary" if max(map(len, [stated or (), *scored.values()])) <= 2 else "multiclass")
    saved = find_forms(name, table, roles, widths, values, loaded)
    labelled = {o.columns[0]: values[o.columns[0]] or Counter() for o in saved.values() if o.form == "labels"}
    labels = {target: targets, **labelled}
    classes = found_classes(
        name, stated, list(scored.values()), list(labels.values()), loaded, keep_order=bool(unnamed)
    )
    codes = {label: code for column, found in labels.items() for label, code in classes.codes(column, found).items()}
    positive = positive_class(classes, targets, loaded) if name == "binary" else None
    saved = {k: _placed(o, scored.get(k), classes, positive, fitted=k in roles.classes) for k, o in saved.items()}
    task = Classification(
        name=name,
        kind="labels" if labelled else "probabilities",
        loss=chosen_loss(loaded, ["zero_one"] if labelled else ["log_loss", "brier", "zero_one"]),
        target=target,
        models={key: output.columns for key, output in saved.items()},
        saved=saved,
        classes=classes.names,
        codes=codes,
        positive=positive,
        ignore=loaded.policy.ignore or (),
        notes=_notes(target, targets, saved, loaded),
    )
    table, task = digested(table, _for_rules(task, roles.confidence, loaded))
    if loaded.policy.ignore is None and not stated and not scored:
        refuse_padding(table, task, roles.reference, targets, list(labelled.values()))
    if roles.reference in unnamed and not stated:
        refuse_wrong_order(table, task, roles.reference)
    if loaded.policy.outputs is None:
        refuse_confidence(table, task, roles.reference)
    return table, with_thresholds(task, table, roles, loaded)


def _placed(
    output: Output, scored: Sequence[str] | None, classes: Classes, positive: int | None, *, fitted: bool
) -> Output:
    if scored is not None:
        if output.width not in (None, len(scored)):
            raise GateError(
                f"'{output.columns[0]}' has {output.width} numbers for the {len(scored)} classes {listing(scored)}."
            )
        return replace(output, places=classes.places(scored, output.columns, whole=not fitted))
    if output.form == "labels":
        return output
    if positive is None:
        raise GateError(
            f"'{output.columns[0]}' is the probability of which label: {listing(classes.names)}? "
            "Say so with --positive, or with `positive:` in the policy."
        )
    return replace(output, places=[positive])


def _for_rules(task: Classification, confidence: Mapping[str, str], loaded: Loaded) -> Classification:
    """With what the policy's rules ask for beyond each row's loss, and with what they cannot have."""
    rules = [
        (getattr(rule, "of", check), rule)
        for check, rule in all_rules(loaded.with_default(task.kind))
        if {"no_baseline": BASELINE not in task.models, "binary": len(task.classes) == 2}.get(rule.when, True)
    ]
    checks, saved, lacking = {check for check, _ in rules}, dict(task.saved), {}
    labelled = [key for key, output in saved.items() if output.form == "labels"]
    if not set(labelled) <= set(confidence):
        lacking["calibration"] = "probabilities, or each label's as columns.confidence and columns.baseline_confidence"
    elif "calibration" in checks:
        saved |= {key: replace(saved[key], confidence=confidence[key]) for key in labelled}
    if task.positive is None:
        lacking["cost"] = "a binary task with a `positive` label"
    if task.positive is None and labelled:
        lacking["bias"] = "probabilities, or a binary task with a `positive` label"
    top = sorted({getattr(rule, "k", None) or 1 for check, rule in rules if check == "accuracy"} - {1})
    if top and labelled:
        raise GateError(f"Accuracy with k = {top[0]} needs every class's score, and a model gives only labels.")
    if top and top[-1] >= len(task.classes):
        raise GateError(f"Accuracy with k = {top[-1]} is always 100%: there are {len(task.classes)} classes. Lower k.")
    every = len(task.classes) == 2 or bool(checks & {"roc_auc", "pr_auc", *METRICS}) or loaded.policy.loss in LOSSES
    return replace(task, saved=saved, lacking=lacking, top=top, every_probability=every)


def _notes(target: str, targets: Counter[str], saved: Mapping[str, Output], loaded: Loaded) -> list[str]:
    forms, notes = {output.form for output in saved.values()}, []
    if "labels" in forms and len(forms) > 1:
        notes.append("One model gives labels only, so all are judged by their labels.")
    if len({label.strip().casefold() for label in targets}) < len(targets):
        notes.append(f"Some labels in '{target}' differ only in case or spaces. They count as different classes.")
    ready = [output.columns[0] for output in saved.values() if output.form == "probabilities"]
    if ready and loaded.policy.outputs == "logits":
        notes.append(f"'{listing(ready)}' holds probabilities already, so it is not read as logits.")
    return notes
