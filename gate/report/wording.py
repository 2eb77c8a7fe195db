"""Figures and sentences that every output shares."""

from collections import Counter

from gate.core.result import Result, SliceResult
from gate.core.wording import counted, figure, shorten
from gate.policy.where import describe


def headline(result: Result) -> str:
    counts = Counter(check.status for check in result.checks)
    judged = len(result.checks) - counts["skipped"]
    if result.verdict == "error":
        return "ERROR: the model could not be judged"
    rest = [counted(n, "warning") for n in [counts["warn"] + counts["inconclusive"]] if n]
    rest += [f"{counts['skipped']:,} skipped"] if counts["skipped"] else []
    if result.verdict == "fail":
        return ", ".join([f"FAIL: {counts['fail']:,} of {counted(judged, 'rule')} breached", *rest])
    return ", ".join([f"PASS: {counted(judged, 'rule')} judged", *rest])


def setting(result: Result) -> str:
    """What was judged, and by which policy."""
    loss = (
        f"{result.loss} loss".replace("log_loss", "log")
        if (result.loss or "").isidentifier()
        else f"loss {result.loss}"
    )
    roles = {"prediction": "Judged", "baseline": "against", "target": "on"}
    read = " ".join(
        f"{word} '{shorten(result.columns[role])}'" for role, word in roles.items() if role in result.columns
    )
    what = f"{counted(result.rows, 'row')}, {result.task}, {loss}"
    return f"{read + ': ' if read else ''}{what}. Policy: {result.policy_source}."


def slice_sentence(piece: SliceResult, result: Result) -> str:
    if piece.kind == "weak" or piece.baseline_loss is None:
        against = f"{figure(result.mean_loss or 0.0)} overall"
    else:
        against = f"the baseline's {figure(piece.baseline_loss)}"
    return f"{describe(piece.where)}: loss {figure(piece.loss)} against {against}, {counted(piece.rows, 'row')}"


def to_open(result: Result) -> list[str]:
    """The files that tell most about this result."""
    sample = result.samples.get("regressed" if result.verdict == "fail" else "worst", result.samples.get("worst"))
    return [name for name in ("report.html", sample) if name and name in result.files]
