"""The summary in the terminal: the verdict, the rules that need attention first, and what to open next."""

from collections import Counter

from gate.core.escape import for_log
from gate.core.result import CheckResult, Result
from gate.core.wording import shorten
from gate.report.wording import headline, setting, slice_sentence, to_open

_MOST_RULES = 25
_COLOURS = {"fail": 31, "error": 31, "warn": 33, "inconclusive": 33, "pass": 32, "skipped": 2}


def summary(result: Result, *, colour: bool = False) -> str:
    def paint(text: str, status: str) -> str:
        return f"\x1b[1;{_COLOURS[status]}m{text}\x1b[0m" if colour else text

    lines = [paint(headline(result), result.verdict)]
    lines += [for_log(setting(result))] if result.checks else []
    lines += [f"  {for_log(problem)}" for problem in result.problems]
    checks = _worth_a_line(result)
    shown, hidden = checks[:_MOST_RULES], Counter(check.status for check in checks[_MOST_RULES:])
    status_width = max((len(check.status) for check in shown), default=0)
    label_width = min(max((len(_label(check)) for check in shown), default=0), 28)
    lines += [""] if shown else []
    for check in shown:
        status = paint(check.status.ljust(status_width), check.status)
        lines.append(f"  {status}  {_label(check).ljust(label_width)}  {for_log(check.message)}")
    if hidden:
        lines.append(f"  ... and in result.json: {', '.join(f'{n:,} {status}' for status, n in hidden.items())}")
    after = [f"Regressed: {slice_sentence(s, result)}" for s in result.slices if s.kind == "regressed"][:3]
    after += [f"Note: {note}" for note in result.notes]
    if result.out and (files := to_open(result)):
        after.append("Open " + " or ".join(str(result.out / name) for name in files))
    return "\n".join([*lines, *([""] if after else []), *map(for_log, after)])


def _worth_a_line(result: Result) -> list[CheckResult]:
    """Every breach, and otherwise one line for each check: its most urgent rule's."""
    lines, seen = [], set()
    for check in result.by_urgency:
        name = (check.label, str([check.options.get(key) for key in ("k", "class", "test", "by", "feature")]))
        if check.status in ("fail", "error") or check.waiver or name not in seen:
            lines.append(check)
        seen.add(name)
    return sorted(lines, key=lambda check: check.status in ("pass", "skipped") and bool(check.segment))


def reasons(result: Result) -> str:
    """Only what stops the release, for an exception."""
    blocking = [f"{_label(check)}: {check.message}" for check in result.checks if check.status in ("fail", "error")]
    lines = [
        *result.problems,
        *blocking[:10],
        *([f"... and {len(blocking) - 10:,} more"] if len(blocking) > 10 else []),
    ]
    lines += [f"See {result.out / name}" for name in to_open(result)[:1] if result.out]
    return "\n  ".join([headline(result), *map(for_log, lines)])


def _label(check: CheckResult) -> str:
    return for_log(shorten(check.label, 80))
