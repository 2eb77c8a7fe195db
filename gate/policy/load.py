"""Finds the policy, validates it, and reports every problem at once with its line."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.resources import files
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from gate.core import limits
from gate.core.problems import GateError
from gate.core.request import Request
from gate.core.wording import shorten, suggestion
from gate.policy.model import TASKS, Checks, Policy, Registry, rules_of
from gate.policy.plugins import import_plugins
from gate.policy.schema import whole_policy
from gate.policy.yaml_text import Document, Location, parse

_MOST_PROBLEMS = 30
_POLICY_NAME = re.compile(r"(?i)\.?(residual[-_])?gate([-_.]policy)?\.(ya?ml(\.txt)?|json|toml)")


@dataclass(frozen=True)
class Loaded:
    policy: Policy
    document: Document | None = None
    """None when the user gave no policy."""
    registry: Registry = field(default_factory=dict)

    def default(self, kind: str) -> "Loaded":
        """The built-in policy for this kind of model."""
        return validate(parse(default_text(kind).encode(), "built-in default"), self.registry)

    def with_default(self, kind: str) -> Policy:
        """The policy, with the built-in rules if it has none of its own."""
        if self.policy.checks is not None:
            return self.policy
        return self.policy.model_copy(update={"checks": self.default(kind).policy.checks})

    def line(self, *location: str | int) -> int | None:
        return self.document.line(location) if self.document else None

    def stated(self, *location: str | int) -> bool:
        return self.document is not None and location in self.document.lines

    def at(self, *location: str | int) -> str:
        """The start of a message about this place, such as `gate.yaml, line 4: `."""
        return f"{self.document.at(self.line(*location))}: " if self.document else ""

    def updated(self, **values: Any) -> "Loaded":
        return replace(self, policy=self.policy.model_copy(update=values))

    def with_columns(self, **names: Any) -> "Loaded":
        return self.updated(columns=self.policy.columns.model_copy(update=names))


def load(request: Request, registry: Registry) -> Loaded:
    """The request's policy, else ./gate.yaml, else an empty one; with the request's overrides."""
    source = _found_unasked() if request.policy is None else request.policy
    if source is None:
        loaded = Loaded(Policy(), None, registry)
    else:
        document = _from_mapping(source) if isinstance(source, Mapping) else _from_file(Path(source))
        import_plugins(document, Path() if isinstance(source, Mapping) else Path(source).parent)
        loaded = validate(document, registry)
    if request.task is not None:
        if request.task not in TASKS:
            raise GateError(f"Unknown task '{shorten(request.task)}'. {suggestion(request.task, TASKS)}")
        loaded = loaded.updated(task=request.task)
    if request.positive is not None:
        loaded = loaded.updated(positive=str(request.positive))
    roles = {role: getattr(request, role) for role in ("target", "prediction", "baseline", "id")}
    return loaded.with_columns(**{role: name for role, name in roles.items() if isinstance(name, str)})


def default_text(kind: str) -> str:
    return (files("gate.configs") / f"default-{kind}.yaml").read_text(encoding="utf-8")


def _found_unasked() -> Path | None:
    """A policy under nearly the right name must not be passed over in favour of the built-in default."""
    if os.path.lexists("gate.yaml"):
        return Path("gate.yaml")
    if near := sorted(filter(_POLICY_NAME.fullmatch, os.listdir())):
        raise GateError(f"Is {near[0]} the policy? Only gate.yaml is found unasked. Rename it, or give it to --policy.")
    return None


def _from_file(path: Path) -> Document:
    try:
        with path.open("rb") as file:
            return parse(file.read(limits.POLICY_BYTES + 1), str(path))
    except OSError as error:
        raise GateError(f"Cannot read the policy {path}: {error.strerror}. `gate init DATA` writes one.") from None


def _from_mapping(mapping: Mapping[str, Any]) -> Document:
    """A mapping goes through its text, so that it meets the same limits and conversions as a file."""
    try:
        text = json.dumps(dict(mapping), default=str, ensure_ascii=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise GateError(f"policy: not plain data ({error}).") from None
    document = parse(text.encode(errors="replace"), "policy")
    return replace(document, lines={})


def validate(document: Document, registry: Registry) -> Loaded:
    if document.value in (None, {}):
        raise GateError(f"{document.name} is empty, so nothing would be judged. Delete it to use the built-in default.")
    problems = [(line, f"{document.at(line)}: {text}") for line, text in document.problems]
    try:
        policy = Policy.model_validate(document.value, context=registry)
        found = list(_contradictions(policy, registry))
    except ValidationError as error:
        schema = whole_policy(registry)
        found = [(detail["loc"], _explain(detail, schema)) for detail in error.errors()[: _MOST_PROBLEMS + 1]]
    for location, text in found:
        line = document.line(location)
        path = shorten(".".join(step for step in location if isinstance(step, str)), 100)
        problems.append((line or 0, f"{document.at(line)}: {path + ': ' if path else ''}{text}"))
    if problems:
        texts = [text for _, text in sorted(problems)]
        raise GateError(*texts[:_MOST_PROBLEMS], *(["... and more."] if len(texts) > _MOST_PROBLEMS else []))
    return Loaded(policy, document, registry)


def _contradictions(policy: Policy, registry: Registry) -> Iterator[tuple[Location, str]]:
    """Problems between parts that are each valid alone."""
    sections: list[tuple[Location, Checks | None]] = [(("checks",), policy.checks)]
    sections += [(("segments", index, "checks"), segment.checks) for index, segment in enumerate(policy.segments)]
    if policy.checks is not None and not any(any(rules_of(checks)) for _, checks in sections):
        yield ("checks",), "there is no rule, so nothing would be judged. Add one, or remove the key for the default."
    for location, checks in sections:
        names = {name for name, _, _ in rules_of(checks)}
        for name, index, rule in rules_of(checks):
            if rule.together_with is not None and rule.together_with not in names - {name}:
                yield (*location, name, index, "together_with"), "must name another check in the same list of checks."
    titles: set[tuple[str, ...]] = set()
    for index, segment in enumerate(policy.segments):
        if (segment.title, *segment.by) in titles:
            yield ("segments", index), "this segment is given twice. Merge the two, or give each its own name."
        titles.add((segment.title, *segment.by))
    for index, waiver in enumerate(policy.waivers):
        if waiver.rule not in registry:
            yield ("waivers", index, "rule"), f"unknown check. {suggestion(waiver.rule, registry)}"
        if waiver.where and waiver.segment:
            yield ("waivers", index), "give 'segment' or 'where', not both."


def _explain(error: ErrorDetails, schema: type[Policy]) -> str:
    match error["type"]:
        case "extra_forbidden":
            return f"unknown key. {suggestion(str(error['loc'][-1]), _keys_at(error['loc'][:-1], schema))}"
        case "literal_error":
            options = [word.strip("',") for word in error["ctx"]["expected"].split() if word != "or"]
            return f"unknown value '{shorten(str(error['input']))}'. {suggestion(str(error['input']), options)}"
        case "model_type" | "dict_type":
            return "expected keys with values, such as {max: 0.1}."
        case "none_required":
            return "this limit does not apply to the check, whose value is itself a comparison. Use max."
        case "missing":
            return "this key is required."
    text = error["msg"].removeprefix("Value error, ").replace("Input should be", "expected")
    return text if text.endswith("?") else text + "."


def _keys_at(location: Sequence[str | int], model: type[BaseModel]) -> list[str]:
    for step in location:
        if isinstance(step, str) and step in model.model_fields:
            model = next(_models_in(model.model_fields[step].annotation), model)
    return [field.alias or name for name, field in model.model_fields.items()]


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
