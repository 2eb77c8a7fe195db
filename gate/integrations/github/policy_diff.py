"""How a pull request changes its own policy, setting by setting. Comments and layout are no change."""

import json
from collections.abc import Iterator
from typing import Any

from gate.core.escape import for_markdown
from gate.core.problems import GateError
from gate.core.wording import shorten
from gate.policy.values import number
from gate.policy.yaml_text import parse

_MOST_BYTES = 7000
_LOOSER_IF_HIGHER = {"max": True, "max_increase": True, "max_decrease": True, "floor": True, "margin": True}
_LOOSER_IF_HIGHER |= {"min": False, "min_p_value": False}

Setting = tuple[str, ...]


def policy_diff(base: bytes | None, head: bytes | None) -> list[str]:
    """Lines of Markdown; none if the two policies say the same."""
    if base == head:
        return []
    try:
        before, after = (dict(_settings(parse(text or b"", "policy").value, ())) for text in (base, head))
    except GateError:
        return ["One of the two is not valid YAML, so they cannot be compared."]
    changes = [(key, before.get(key), after.get(key)) for key in before | after if before.get(key) != after.get(key)]
    changes.sort(key=lambda change: _effect(*change) != "looser")
    lines, room = ["| Setting | Base | Here | Effect |", "|---|---|---|---|"], _MOST_BYTES
    for shown, (key, old, new) in enumerate(changes):
        cells = (shorten(".".join(key), 150), shorten(old or "not set"), shorten(new or "not set"))
        row = f"| {' | '.join(map(for_markdown, cells))} | {_effect(key, old, new)} |"
        if (room := room - len(row.encode())) < 0:
            return [*lines, "", f"{len(changes) - shown:,} more changes were cut."]
        lines.append(row)
    return lines if changes else []


def _settings(value: Any, key: Setting) -> Iterator[tuple[Setting, str]]:
    """Each setting with its value as text. A `where` is one value, and so is a list of plain values."""
    if isinstance(value, dict) and value and key[-1:] != ("where",):
        for name, item in value.items():
            yield from _settings(item, (*key, name))
    elif isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        names = [str(item.get("name") or item.get("by") or item.get("rule") or "") for item in value]
        for place, item in enumerate(value):
            if key[-2:-1] == ("checks",) and place == 0:  # a check's first rule, with or without a list around it
                yield from _settings(item, key)
            else:
                unique = names[place] and names.count(names[place]) == 1
                yield from _settings(item, (*key, names[place] if unique else str(place + 1)))
    elif key:
        yield key, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True)


def _effect(key: Setting, old: str | None, new: str | None) -> str:
    """`looser` or `stricter` where that is certain from this setting alone."""
    if key[0] == "waivers" and key[-1] in ("rule", "expires"):
        looser = (new or "") > (old or "") if key[-1] == "expires" or not (old and new) else None
    elif key[-1] in ("severity", "inconclusive"):
        default = "fail" if key[-1] == "severity" else "warn"
        looser = None if (old or default) == (new or default) else (new or default) == "warn"
    elif "checks" in key and key[-1] in _LOOSER_IF_HIGHER:
        looser = _limit_is_looser(key[-1], old, new)
    else:
        looser = None
    return {True: "looser", False: "stricter", None: ""}[looser]


def _limit_is_looser(name: str, old: str | None, new: str | None) -> bool | None:
    if old is None or new is None:
        return new is None if name.startswith("max") or name == "min" else None
    if name in ("max_increase", "max_decrease") and old.endswith("%") != new.endswith("%"):
        return None  # one is relative and one absolute
    try:
        return None if number(new) == number(old) else (number(new) > number(old)) == _LOOSER_IF_HIGHER[name]
    except ValueError:
        return None
