"""The summary in the terminal: who is hurt and why, the other checks, and the ways forward."""

from collections import Counter
from collections.abc import Sequence

from gate.core.escape import for_log
from gate.core.result import CheckResult, Result
from gate.core.wording import shorten
from gate.report import leaderboard
from gate.report.story import story, to_open
from gate.report.wording import noise, setting

_MOST_CHECKS, _MOST_LINES = 20, 3
_COLOURS = {"fail": 31, "error": 31, "warn": 33, "inconclusive": 33, "pass": 32, "skipped": 2}


def summary(result: Result, *, colour: bool = False) -> str:
    def paint(text: str, status: str) -> str:
        return f"\x1b[1;{_COLOURS[status]}m{text}\x1b[0m" if colour else text

    told = story(result)
    checks = [*told.breaches, *told.others]
    shown, hidden = checks[:_MOST_CHECKS], Counter(check.status for check in checks[_MOST_CHECKS:])
    status_width = max((len(check.status) for check in shown), default=0)
    label_width = min(max((len(_label(check)) for check in shown), default=0), 28)
    table = [
        f"  {paint(c.status.ljust(status_width), c.status)}  {_label(c).ljust(label_width)}  {for_log(c.message)}"
        for c in shown
    ]
    if hidden:
        table.append(f"  ... and in result.json: {', '.join(f'{n:,} {status}' for status, n in hidden.items())}")
    notes = [f"Note: {note}" for note in result.notes]
    if result.out and (files := to_open(result)):
        notes.append("Open " + " or ".join(str(result.out / name) for name in files))
    ways = [f"  {place}. {for_log(way)}" for place, way in enumerate(told.ways, 1)]
    paragraphs = [
        *leaderboard.for_terminal(result, paint),
        [
            paint(told.headline, result.verdict),
            *(for_log(line) for line in (setting(result), noise(result)) if line and result.checks),
            *(f"  {for_log(problem)}" for problem in result.problems),
        ],
        table[: len(told.breaches)],
        [*_lines("Regressed", told.also_hurt), *_lines("Why", told.causes)],
        table[len(told.breaches) :],
        list(map(for_log, notes)),
        ["Ways forward:", *ways] if ways else [],
        told.waiver.splitlines(),
    ]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def reasons(result: Result) -> str:
    """Only what stops the release, for an exception."""
    told = story(result)
    blocking = [f"{_label(check)}: {check.message}" for check in told.breaches]
    lines = [*result.problems, *blocking[:10]]
    lines += [f"... and {len(blocking) - 10:,} more"] if len(blocking) > 10 else []
    lines += _lines("Why", told.causes)
    lines += [f"See {result.out / name}" for name in to_open(result)[:1] if result.out]
    ranking = [for_log(leaderboard.title(result.leaderboard))] if result.leaderboard else []
    return "\n  ".join([*ranking, told.headline, *map(for_log, lines)])


def _lines(title: str, sentences: Sequence[str]) -> list[str]:
    return [f"{title}: {for_log(sentence)}" for sentence in sentences[:_MOST_LINES]]


def _label(check: CheckResult) -> str:
    return for_log(shorten(check.label, 80))
