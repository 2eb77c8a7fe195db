"""Which columns hold the target, the ids and each model's predictions."""

import glob
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from gate.core.objects import BASELINE, CANDIDATE, RERUN
from gate.data.names import Finder, folded
from gate.inputs.series import Axes
from gate.inputs.sources import TARGET, Fitted, Saved, Source, Values, role_of
from gate.inputs.usual import TABULAR, USUAL, find_column, place_of, usual_columns
from gate.policy.load import Loaded
from gate.policy.model import named_columns
from gate.policy.values import listed

CONFIDENCE = "_confidence"
"""After the name of a model's column of labels, the name of the column of their probabilities."""

Model = str | dict[str, str]
"""A column, or the columns of a pattern by what the * stands for."""
Located = Model | Values | Fitted | Saved
"""The table's columns for a role, or what has yet to be added to it."""


@dataclass(frozen=True, kw_only=True)
class Roles:
    target: str | None
    models: Mapping[str, Model]
    """By name: the candidates, then the baseline, then its reruns."""
    targets: Mapping[str, str] = field(default_factory=dict)
    """In place of `target`, the columns of several outputs."""
    key: tuple[str, ...] = ()
    """The columns that together are a row's id."""
    axes: Axes | None = None
    """Where the table is, or may be, a backtest of forecasts."""
    confidence: Mapping[str, str] = field(default_factory=dict)
    """For a model that gives labels, the column of each label's probability."""
    classes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For a fitted classifier, the class of each entry of its column of probabilities."""
    thresholds: Mapping[str, tuple[str, float]] = field(default_factory=dict)
    """For a classifier with a threshold of its own: a label, and the probability from which it is predicted."""
    model_features: frozenset[str] = frozenset()
    """The columns that a fitted model names as its features."""
    elsewhere: Mapping[str, Source] = field(default_factory=dict)
    """The roles that the task reads itself, such as folders of masks."""

    @property
    def reference(self) -> str:
        """The model that shows what sound outputs look like: the baseline, if there is one."""
        return BASELINE if BASELINE in self.models else next(iter(self.models))


def columns_of(models: Iterable[object]) -> list[str]:
    """The columns of those that are in the table."""
    found = (
        [model] if isinstance(model, str) else model.values() if isinstance(model, dict) else () for model in models
    )
    return [column for columns in found for column in columns]


def find_key(stated: Sequence[str], task: str, loaded: Loaded, finder: Finder) -> list[str]:
    if stated:
        return list(dict.fromkeys(finder.find(name, place_of("id", loaded)) for name in stated))
    usual = usual_columns("id", task, loaded, finder)
    return usual if len(usual) == 1 and usual[0] not in (loaded.policy.columns.features or ()) else []


def grouping_columns(loaded: Loaded, finder: Finder) -> list[str]:
    """The groups and the weight. The plan reports those that are absent."""
    names = [*listed(loaded.policy.columns.group), loaded.policy.columns.weight]
    return [column for name in names if name and (column := finder.first([folded(name)]))]


def confidence_columns(models: Mapping[str, Model], loaded: Loaded, finder: Finder) -> dict[str, str]:
    found = {}
    for name, model in models.items():
        role = {CANDIDATE: "confidence", BASELINE: "baseline_confidence"}.get(name)
        stated = role and getattr(loaded.policy.columns, role)
        if isinstance(model, str) and (usual := finder.first([folded(model) + CONFIDENCE])):
            found[name] = usual
        if role and stated and not str(model).startswith(f"{name}:"):  # a file's column came with the file
            found[name] = finder.find(stated, place_of(role, loaded))
    return found


def locate(
    given: Mapping[str, Source], task: str, loaded: Loaded, finder: Finder, taken: set[str]
) -> dict[str, Located]:
    """Looks every name up in the table. A pattern matches no column that is `taken` or has another role."""
    found: dict[str, Located] = {}
    for name, source in given.items():
        role = role_of(name)
        if source is None:
            needed = "" if role == BASELINE else f"the {role}"
            source = find_column(role, task, loaded, finder, needed=needed) if role in USUAL[task] else None
        elif isinstance(source, str) and _is_path(source, finder.columns):
            source = Saved(source)
        elif isinstance(source, str) and ((role == TARGET and task != TABULAR) or not finder.is_pattern(source)):
            source = finder.find(source, place_of(role, loaded))
        if source is not None:
            found[name] = source
    patterns = {name: text for name, text in found.items() if isinstance(text, str) and finder.is_pattern(text)}
    taken = taken | set(columns_of(model for name, model in found.items() if name not in patterns))
    for name, pattern in sorted(patterns.items(), key=lambda item: (role_of(item[0]) == "reruns", -len(item[1]))):
        matched = finder.matching(pattern, place_of(role_of(name), loaded))
        found[name] = own = {star: column for star, column in matched.items() if column not in taken} or matched
        taken |= set(own.values())
    found = _with_each_rerun(found)
    _find_clashes(found, finder)
    if finder.problems and task == TABULAR:  # so that every unknown name is reported at once
        for location, name in named_columns(loaded.policy):
            finder.find(name, loaded.at(*location))
    return found


def _is_path(text: str, columns: Sequence[str]) -> bool:
    """A column, or a pattern that matches one, wins over a file of that name."""
    looking = Finder("", columns)
    if looking.matching(text) if looking.is_pattern(text) else looking.first([folded(text)]):
        return False
    return "://" in text or os.path.exists(text.partition("#")[0]) or ("." in text and bool(glob.glob(text)))


def _with_each_rerun(found: Mapping[str, Located]) -> dict[str, Located]:
    """Where each model has one column, a pattern stands for several reruns. So does a glob of files."""
    others = {name: model for name, model in found.items() if role_of(name) != "reruns"}
    one_column = not any(isinstance(model, dict) for model in others.values())
    reruns: list[Located] = []
    for model in (model for name, model in found.items() if name not in others):
        if isinstance(model, dict) and one_column:
            reruns += sorted(model.values())
        elif isinstance(model, Saved) and isinstance(model.data, str) and "*" in model.data:
            reruns += map(Saved, sorted(glob.glob(model.data)) or [model.data])
        else:
            reruns.append(model)
    # A run that is listed twice, or is the baseline itself, would make retraining look steadier than it is.
    seen, kept = [columns_of([others.get(BASELINE)])], []
    for model in reruns:
        if not (columns := columns_of([model])) or columns not in seen:
            kept.append(model)
        seen.append(columns)
    return others | {f"{RERUN}{number}": model for number, model in enumerate(kept, 1)}


def _find_clashes(found: Mapping[str, Located], finder: Finder) -> None:
    def columns(*roles: str) -> set[str]:
        return set(columns_of(model for name, model in found.items() if role_of(name) in roles))

    for column in sorted(columns(TARGET) & columns("prediction", BASELINE, "reruns")):
        finder.problems.append(f"'{column}' is named as the target and as a prediction, so there is no error to judge.")
    for column in sorted(columns("prediction") & columns("reruns"))[:1]:
        finder.problems.append(
            f"'{column}' is named as a candidate and as a rerun, so it would excuse its own errors. Keep one."
        )
