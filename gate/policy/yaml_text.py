"""YAML read as plain text values, with the line of each.

Nothing is typed here, so `NO`, `010` and `1e-3` stay as written until the policy's model knows what they are for.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import yaml

from gate.core import limits
from gate.core.problems import GateError
from gate.core.wording import shorten

Location = tuple[str | int, ...]
_NULLS = ("", "~", "null", "Null", "NULL")
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


@dataclass
class Document:
    name: str
    value: Any = None
    lines: dict[Location, int] = field(default_factory=dict)
    problems: list[tuple[int, str]] = field(default_factory=list)

    def line(self, location: Sequence[str | int]) -> int | None:
        """The line of the deepest part of the location that the text has."""
        found: Location = ()
        for step in location:
            if (*found, step) in self.lines:
                found = (*found, step)
        return self.lines.get(found)

    def at(self, line: int | None) -> str:
        return f"{self.name}, line {line}" if line else self.name


def parse(text: bytes, name: str) -> Document:
    if len(text) > limits.POLICY_BYTES:
        raise GateError(f"{name}: a policy may have up to {limits.POLICY_BYTES:,} bytes. Is this the right file?")
    document = Document(name)
    try:
        _refuse_deep(text, document)
        root = yaml.compose(text, _LOADER)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        raise GateError(
            f"{document.at(mark.line + 1 if mark else None)}: not valid YAML ({error.problem}). "
            "Indent with spaces, and quote values that start with *, >, % or @."
        ) from None
    except yaml.reader.ReaderError as error:
        raise GateError(f"{name}: cannot be read as text at byte {error.position}. Save it as UTF-8.") from None
    document.value = None if root is None else _Expansion(document).value(root, ())
    return document


def _refuse_deep(text: bytes, document: Document) -> None:
    """Runs before composing, which recurses once for each level."""
    depth = 0
    for count, event in enumerate(yaml.parse(text, _LOADER)):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        _refuse_large(document, depth, count // 3, event.start_mark.line + 1 if event.start_mark else 1)


def _refuse_large(document: Document, depth: int, values: int, line: int) -> None:
    if depth > limits.POLICY_DEPTH:
        raise GateError(f"{document.at(line)}: nested deeper than the limit of {limits.POLICY_DEPTH} levels.")
    if values > limits.POLICY_VALUES:
        raise GateError(
            f"{document.at(line)}: past the limit of {limits.POLICY_VALUES:,} values, counting each use of an alias."
        )


@dataclass
class _Expansion:
    document: Document
    values: int = 0

    def value(self, node: yaml.Node, location: Location, merges: int = 0) -> Any:
        self.values += 1
        line = node.start_mark.line + 1
        _refuse_large(self.document, len(location) + merges, self.values, line)
        self.document.lines.setdefault(location, line)
        if isinstance(node, yaml.SequenceNode):
            return [self.value(item, (*location, index), merges) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, location, merges)
        return None if node.value in _NULLS and not getattr(node, "style", None) else node.value

    def _mapping(self, node: yaml.MappingNode, location: Location, merges: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key, item in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                self.document.problems.append((line, "a key must be a plain name."))
            elif key.value == "<<":
                for source in item.value if isinstance(item, yaml.SequenceNode) else [item]:
                    if isinstance(value := self.value(source, location, merges + 1), dict):
                        merged = value | merged
                    else:
                        self.document.problems.append((line, "'<<' merges mappings only."))
            elif key.value in own:
                self.document.problems.append(
                    (line, f"'{shorten(key.value)}' is given twice. Keep one; several rules of a check go in a list.")
                )
            else:
                self.document.lines[(*location, key.value)] = line
                own[key.value] = self.value(item, (*location, key.value), merges)
        return merged | own
