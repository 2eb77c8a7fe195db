"""summary.md, which is also the step summary and the pull-request comment. It holds no raw rows."""

from collections.abc import Sequence

from gate.core.escape import for_markdown
from gate.core.result import Result
from gate.core.wording import shorten
from gate.report import leaderboard
from gate.report.story import slices, story
from gate.report.wording import noise, setting, slice_figures, slice_name

MOST_BYTES = 55_000  # leaves room for more in a GitHub comment of 65,536 characters
_MOST_BULLETS = 10
_MARKS = {"fail": "❌", "error": "❌", "warn": "⚠️", "inconclusive": "⚠️", "pass": "✅", "skipped": "⏭️"}


def markdown(result: Result, most_bytes: int = MOST_BYTES) -> str:
    told = story(result)
    head = [*leaderboard.as_markdown(result), f"## {_MARKS[result.verdict]} {told.headline}", ""]
    head += _bullets("", result.problems)
    leading = told.breaches[:_MOST_BULLETS]
    head += [*(f"- **{_text(c.label, 120)}**: {_text(c.message, 600)}" for c in leading), ""] if leading else []
    head += [*_bullets("Regressed", told.also_hurt), *_bullets("Why", told.causes)]
    head += [for_markdown(f"{setting(result)} {noise(result)}".strip()), ""] if result.checks else []

    tail = _bullets("Notes", result.notes)
    for kind in ("weak", "strong"):
        found = [f"{slice_name(s)}: {slice_figures(s, result)}" for _, s in slices(result) if s.kind == kind]
        tail += _bullets(f"{kind.capitalize()} slices", found)
    tail += [*_bullets("What could improve the model", told.ideas), *_bullets("Ways forward", told.ways)]
    tail += ["```yaml", told.waiver, "```"] if told.waiver else []

    checks = [*told.breaches[_MOST_BULLETS:], *told.others]
    table = ["| Status | Check | Finding |", "|---|---|---|"] if checks else []
    room = most_bytes - len("\n".join([*head, *table, *tail]).encode()) - 200
    for kept, check in enumerate(checks):
        row = f"| {_MARKS[check.status]} {check.status} | {_text(check.label, 120)} | {_text(check.message, 600)} |"
        if (room := room - len(row.encode()) - 1) < 0:
            table += ["", f"{len(checks) - kept:,} more checks, the least urgent, were cut. result.json has them all."]
            break
        table.append(row)
    text = "\n".join([*head, *table, "", *tail]).rstrip() + "\n"
    return text.encode()[:most_bytes].decode(errors="ignore")


def _text(text: str, most: int) -> str:
    return for_markdown(shorten(text, most))


def _bullets(title: str, items: Sequence[str]) -> list[str]:
    lines = [f"- {_text(item, 500)}" for item in items[: 2 * _MOST_BULLETS]]
    lines += [f"- ... and {len(items) - len(lines):,} more"] if len(items) > len(lines) else []
    return [*([f"**{title}**", ""] if title else []), *lines, ""] if items else []
