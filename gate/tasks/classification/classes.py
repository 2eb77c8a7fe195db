"""Works out a classifier's classes, and which class each label, column and entry of a list stands for."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from gate.core import limits
from gate.core.problems import GateError
from gate.core.wording import counted, listing, shorten, suggestion
from gate.inputs.labels import Matcher, in_order, loosely, public
from gate.policy.load import Loaded

ZERO_ONE = {"0.0", "1.0"}


def are_zeros_and_ones(labels: Iterable[str] | None) -> bool:
    return labels is not None and set(map(loosely, labels)) <= ZERO_ONE


def stated_classes(loaded: Loaded) -> list[str] | None:
    """The policy's list, or that of the JSON file that it names, such as a Hugging Face model's config.json."""
    classes = loaded.policy.classes
    if classes and len(classes) == 1 and classes[0].lower().endswith(".json"):
        try:
            content = json.loads(Path(classes[0]).read_bytes())
            by_id = content.get("id2label", content) if isinstance(content, dict) else dict(enumerate(content))
            classes = [str({int(place): label for place, label in by_id.items()}[i]) for i in range(len(by_id))]
        except OSError as error:
            raise GateError(f"{loaded.at('classes')}cannot read {classes[0]}: {error.strerror}.") from None
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
            raise GateError(
                f"{loaded.at('classes')}{classes[0]} has no `id2label` that maps 0, 1, 2 and so on to the classes."
            ) from None
    if classes is not None and not 2 <= len(classes) <= limits.CLASSES:
        raise GateError(f"{loaded.at('classes')}list from 2 to {limits.CLASSES:,} classes, not {len(classes):,}.")
    if twice := [label for label, count in Counter(classes or ()).items() if count > 1]:
        raise GateError(f"{loaded.at('classes')}'{shorten(twice[0])}' is listed twice. Give each class its own name.")
    return classes


def assumed_order(column: str, width: int, targets: Mapping[str, int], *, numeric: bool) -> list[str]:
    """The classes of a list's entries where nothing names them: the sorted labels, as `predict_proba` has them."""
    numbered = [str(place) for place in range(width)]
    if len(targets) == width:
        return sorted(targets, key=float if numeric else None)
    if set(map(loosely, targets)) <= set(map(loosely, numbered)):
        return numbered
    raise GateError(
        f"'{column}' has {width:,} columns, and the target {counted(len(targets), 'different value')}. List the "
        "classes in the columns' order as `classes` in the policy, and any label that is only padding as `ignore`."
    )


class Classes:
    """Finds a label's class: by its name or, where the policy lists the classes, by its place, as 2 or LABEL_2."""

    def __init__(self, names: Sequence[str], *, stated: bool) -> None:
        self.names, self._matcher = names, Matcher(names)
        self._by_place = stated and not any(re.fullmatch(r"\d+\.0", loosely(label)) for label in names)

    def index(self, label: str) -> int | None:
        if (index := self._matcher.index(label)) is not None or not self._by_place:
            return index
        place = re.fullmatch(r"(?:label_)?(\d{1,9})(?:\.0)?", loosely(label))
        return int(place[1]) if place and int(place[1]) < len(self.names) else None

    def codes(self, column: str, labels: Counter[str]) -> dict[str, int]:
        found = {label: self.index(label) for label in labels}
        if unknown := [label for label, index in found.items() if index is None]:
            shown, private = public(unknown, labels)
            raise GateError(
                f"'{column}' holds {shown}, but the model's classes are {listing(self.names)}. "
                "Name the classes as `classes` in the policy, and any label that is only padding as `ignore`.",
                private=private,
            )
        return {label: index for label, index in found.items() if index is not None}

    def places(self, names: Sequence[str], columns: Sequence[str], *, whole: bool) -> list[int]:
        """The class of each of a model's scores. Unless it is a fitted model, it needs one for every class."""
        places = [index for name in names if (index := self.index(name)) is not None]
        if len(set(places)) < len(names) or (whole and len(places) != len(self.names)):
            raise GateError(
                f"The columns {listing(columns)} are not one for each of the classes {listing(self.names)}."
            )
        return places


def found_classes(
    task: str,
    stated: Sequence[str] | None,
    scored: Sequence[Sequence[str]],
    labels: Sequence[Counter[str]],
    loaded: Loaded,
    *,
    keep_order: bool,
) -> Classes:
    """The stated classes, else those that the models have scores for, else those that the columns of labels hold.

    The target is the first of those columns. Keeping the order of a list's entries spares rearranging every list.
    """
    targets = labels[0]
    if stated:
        names = list(stated)
    elif scored:
        spelt = {loosely(label): label for label in targets}
        names = _merged([[n if n in targets else spelt.get(loosely(n), n) for n in model] for model in scored])
    else:
        names = _merged(labels)
        if task == "binary" and len(names) < 2:  # a table may hold only one of the two outcomes
            other = ["0", "1"] if are_zeros_and_ones(names) else [loaded.policy.positive or "", "other"]
            names = _merged([names, other])[:2]
    if len(names) > limits.CLASSES and scored:
        raise GateError(f"The model has scores for {len(names):,} classes; the limit is {limits.CLASSES:,}.")
    if (task == "binary" and len(names) != 2) or (scored and len(names) < 2):
        shown, private = (listing(names), []) if stated or scored else public(names, sum(labels, Counter()))
        raise GateError(
            f"A {task} task cannot have the classes {shown}. Mend labels that are misspelt, "
            "leave out padding with `ignore` in the policy, or choose another --task.",
            private=private,
        )
    return Classes(names if stated or keep_order else in_order(names), stated=bool(stated))


def _merged(lists: Sequence[Iterable[str]]) -> list[str]:
    """The first list, and the others' labels that it lacks however they are spelt."""
    matcher = Matcher(lists[0])
    return [*lists[0], *dict.fromkeys(name for names in lists[1:] for name in names if matcher.index(name) is None)]


def positive_class(classes: Classes, targets: Counter[str], loaded: Loaded) -> int | None:
    if (stated := loaded.policy.positive) is not None:
        if (index := classes.index(stated)) is None:
            raise GateError(
                f"{loaded.at('positive')}there is no label '{shorten(stated)}'. {suggestion(stated, classes.names)}"
            )
        return index
    if set(map(loosely, classes.names)) in (ZERO_ONE, {"-1.0", "1.0"}) or (targets and are_zeros_and_ones(targets)):
        return classes.index("1")
    return None
