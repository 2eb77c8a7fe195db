"""Works out a classifier's classes, its positive label, and whether each model gives labels or probabilities."""

from gate.core import limits
from gate.core.objects import BASELINE
from gate.core.problems import GateError
from gate.core.wording import listing, shorten, suggestion
from gate.inputs.labels import Distinct, Matcher, in_order, loosely
from gate.inputs.roles import Model, Roles, chosen_loss
from gate.policy.load import Loaded
from gate.policy.model import all_rules
from gate.tasks.base import Task
from gate.tasks.classification.task import Classification

_ZERO_ONE = {"0.0", "1.0"}


def classification(name: str, roles: Roles, values: Distinct, loaded: Loaded) -> Task:
    targets = values[roles.target]
    if targets is None:
        raise GateError(
            f"'{roles.target}' holds fractions or more classes than the limit of {limits.CLASSES:,}. "
            "If the model predicts a number, use --task regression."
        )
    scored = {key for key, model in roles.models.items() if _gives_scores(model, name, targets, values, loaded)}
    if name == "binary" and BASELINE in scored and loaded.policy.loss != "zero_one":
        # A model that collapsed to 0 must not be judged by labels alone.
        scored |= {key for key, model in roles.models.items() if _are_zeros_and_ones(values.get(str(model)))}
    label_columns = [str(model) for key, model in roles.models.items() if key not in scored]
    classes = _classes(name, roles, targets, [values[column] or set() for column in label_columns], loaded)
    matcher = Matcher(classes)
    codes: dict[str, int] = {}
    for column in [roles.target, *label_columns]:
        found = {label: matcher.index(label) for label in values[column] or ()}
        if unknown := in_order(label for label, index in found.items() if index is None):
            raise GateError(f"'{column}' holds {listing(unknown)}, but the model's classes are {listing(classes)}.")
        codes |= {label: index for label, index in found.items() if index is not None}
    notes = ["One model gives labels only, so all are judged by their labels."] * bool(scored and label_columns)
    if len({label.strip().casefold() for label in targets}) < len(targets):
        notes.append(f"Some labels in '{roles.target}' differ only in case or spaces. They count as different classes.")
    positive = _positive(classes, roles, scored, loaded) if name == "binary" else None
    signless = positive is None and bool(label_columns)
    rules = {name for name, _ in all_rules(loaded.policy)}
    rules |= (
        {"roc_auc"} if loaded.policy.checks is None and BASELINE not in roles.models else set()
    )  # the default without a baseline
    return Classification(
        name=name,
        kind="labels" if label_columns else "probabilities",
        loss=chosen_loss(loaded, ["zero_one"] if label_columns else ["log_loss", "brier", "zero_one"]),
        target=roles.target,
        models={key: _columns(model, classes) for key, model in roles.models.items()},
        scored=scored,
        classes=classes,
        codes=codes,
        positive=positive,
        lacking={"bias": "probabilities, or a binary task with a `positive` label"} if signless else {},
        threshold=loaded.policy.threshold,
        every_probability=len(classes) == 2 or bool(rules & {"roc_auc", "pr_auc"}),
        notes=notes,
    )


def _are_zeros_and_ones(labels: set[str] | None) -> bool:
    return labels is not None and set(map(loosely, labels)) <= _ZERO_ONE


def _gives_scores(model: Model, task: str, targets: set[str], values: Distinct, loaded: Loaded) -> bool:
    if isinstance(model, dict):
        return True
    predicted = values[model]
    if predicted is None:
        if task == "multiclass":
            raise GateError(
                f"'{model}' holds fractions or more than {limits.CLASSES:,} labels. A multiclass model needs a column "
                "of labels, or a pattern such as proba_* that matches a column for each class."
            )
        return True
    loose, known = set(map(loosely, predicted)), set(map(loosely, targets))
    numeric = all(label.lstrip("-").replace(".", "", 1).isdecimal() for label in loose)
    if task == "binary" and numeric and (not loose <= known | _ZERO_ONE or not known <= loose | _ZERO_ONE):
        return not loose <= known
    if task == "multiclass" and predicted and targets and not loose & known and len(loose) > 1:
        raise GateError(
            f"'{model}' holds {listing(in_order(predicted), 4)} and the target {listing(in_order(targets), 4)}: "
            "no label is in both. Write the predictions with the target's labels."
        )
    return task == "binary" and numeric and loaded.policy.loss in ("log_loss", "brier")


def _classes(task: str, roles: Roles, targets: set[str], predicted: list[set[str]], loaded: Loaded) -> list[str]:
    if patterns := [model for model in roles.models.values() if isinstance(model, dict)]:
        if len(patterns[0]) > limits.CLASSES:
            raise GateError(f"The pattern matches {len(patterns[0]):,} classes; the limit is {limits.CLASSES:,}.")
        spelt = {loosely(label): label for label in targets}
        classes = [star if star in targets else spelt.get(loosely(star), star) for star in patterns[0]]
    else:
        classes, matcher = list(targets), Matcher(targets)
        classes += {label for labels in predicted for label in labels if matcher.index(label) is None}
    if task == "binary" and len(classes) < 2 and not patterns:  # a table may hold only one of the two outcomes
        stated = loaded.policy.positive
        other = ["0", "1"] if _are_zeros_and_ones(set(classes)) else [stated or "", "other"]
        classes += [label for label in other if Matcher(classes).index(label) is None][: 2 - len(classes)]
    if (task == "binary" and len(classes) != 2) or (patterns and len(classes) < 2):
        raise GateError(
            f"A {task} task cannot have the classes {listing(in_order(classes))}. "
            "Mend labels that are misspelt, or choose another --task."
        )
    return in_order(classes)


def _columns(model: Model, classes: list[str]) -> list[str]:
    if isinstance(model, str):
        return [model]
    matcher, columns = Matcher(model), list(model.values())
    places = [matcher.index(label) for label in classes]
    if None in places or len(columns) != len(classes):
        raise GateError(f"The columns {listing(columns)} are not one for each of the classes {listing(classes)}.")
    return [columns[place] for place in places if place is not None]


def _positive(classes: list[str], roles: Roles, scored: set[str], loaded: Loaded) -> int | None:
    matcher, stated = Matcher(classes), loaded.policy.positive
    if stated is not None:
        if (index := matcher.index(stated)) is None:
            raise GateError(
                f"{loaded.at('positive')}there is no label '{shorten(stated)}'. {suggestion(stated, classes)}"
            )
        return index
    if set(map(loosely, classes)) in (_ZERO_ONE, {"-1.0", "1.0"}):
        return matcher.index("1")
    for key, model in roles.models.items():
        if key in scored and isinstance(model, str):
            raise GateError(
                f"'{model}' is the probability of which label: {listing(classes)}? "
                "Say so with --positive, or with `positive:` in the policy."
            )
    return None
