"""Workflow commands that mark the breached lines of the policy."""

import re
from collections.abc import Iterator

from gate.core.escape import for_log
from gate.core.result import Result
from gate.core.wording import shorten

_MOST = 10  # GitHub shows no more of each level for a step
_LEVELS = {"error": ("fail", "error"), "warning": ("warn", "inconclusive")}


def annotation(level: str, title: str, message: str, file: str | None = None, line: int | None = None) -> str:
    place = {"file": file, "line": str(line)} if file and line else {}
    properties = (place | {"title": for_log(shorten(title, 200))}).items()
    listed = ",".join(f"{key}={_escaped(value).replace(':', '%3A').replace(',', '%2C')}" for key, value in properties)
    return f"::{level} {listed}::{_escaped(shorten(for_log(message), 1000))}"


def annotations(result: Result, policy: str | None) -> Iterator[str]:
    """One for each line, however many segments breach it. `policy` is the file that the lines belong to."""
    for level, statuses in _LEVELS.items():
        found = [(_line_in(p, policy), "Could not judge", p) for p in result.problems] if level == "error" else []
        found += [(check.line, check.label, check.message) for check in result.by_urgency if check.status in statuses]
        places: dict[object, list[tuple[int | None, str, str]]] = {}
        for item in found:
            places.setdefault(item[0] or item, []).append(item)
        for (line, title, message), *rest in list(places.values())[:_MOST]:
            more = f" And {len(rest):,} more on this line." if rest else ""
            yield annotation(level, title, shorten(message, 900) + more, policy, line)


def _line_in(problem: str, policy: str | None) -> int | None:
    found = re.match(rf"{re.escape(policy)}, line (\d+)", problem) if policy else None
    return int(found[1]) if found else None


def _escaped(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
