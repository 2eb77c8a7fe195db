"""summary.md, which is also the step summary and the pull-request comment. It holds no raw rows."""

from gate.core.escape import for_markdown
from gate.core.result import Result
from gate.core.wording import shorten
from gate.report.wording import headline, setting, slice_sentence

MOST_BYTES = 55_000  # leaves room for more in a GitHub comment of 65,536 characters
_MARKS = {"fail": "❌", "error": "❌", "warn": "⚠️", "inconclusive": "⚠️", "pass": "✅", "skipped": "⏭️"}


def markdown(result: Result, most_bytes: int = MOST_BYTES) -> str:
    head = [f"## {_MARKS[result.verdict]} {headline(result)}", ""]
    head += [for_markdown(setting(result)), ""] if result.checks else []
    head += _bullets("", result.problems)
    tail = _bullets("Notes", result.notes)
    for kind, title in (("regressed", "Regressed slices"), ("weak", "Weak slices"), ("strong", "Strong slices")):
        tail += _bullets(title, [slice_sentence(piece, result) for piece in result.slices if piece.kind == kind])
    tail += _bullets("What to try next", result.next_steps)
    table = ["| Status | Rule | Finding |", "|---|---|---|"] if result.checks else []
    room, cut = most_bytes - len("\n".join([*head, *table, *tail]).encode()) - 200, []
    for kept, check in enumerate(result.by_urgency):
        row = f"| {_MARKS[check.status]} {check.status} | {_text(check.label, 120)} | {_text(check.message, 600)} |"
        if (room := room - len(row.encode()) - 1) < 0:
            cut = [
                f"{len(result.checks) - kept:,} more rules, the least urgent, were cut. result.json has them all.",
                "",
            ]
            break
        table.append(row)
    text = "\n".join([*head, *table, "", *cut, *tail]).rstrip() + "\n"
    return text.encode()[:most_bytes].decode(errors="ignore")


def _text(text: str, most: int) -> str:
    return for_markdown(shorten(text, most))


def _bullets(title: str, items: list[str]) -> list[str]:
    lines = [f"- {_text(item, 500)}" for item in items[:20]] + [f"- ... and {len(items) - 20:,} more"] * (
        len(items) > 20
    )
    return [*([f"**{title}**", ""] if title else []), *lines, ""] if items else []
