"""What `gate history` needs of one run. It is kept in the run's tags, so that reading it downloads nothing."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import count, takewhile
from typing import Any

from pydantic import Field, ValidationError

from gate.core.result import URGENCY, CheckResult, Record, Result, Status, Verdict
from gate.core.wording import shorten
from gate.policy.values import allowance
from gate.report.story import story
from gate.report.wording import change, measure, scored, slice_name

_TAG = "gate.history."
_TAG_CHARACTERS = 5000  # the limit of older servers
_MOST_POINTS = 100
_WORST = 20
_Z95 = 1.96


class Point(Record):
    """One check's value on one segment."""

    status: Status
    value: float
    baseline: float | None = None
    error: float | None = None
    """The standard error of the value."""
    change_error: float | None = None
    """The standard error of the value less the baseline's."""
    slack: list[tuple[float, float]] = Field(default_factory=list)
    """For each rule that limits a change for the worse: the share that it allows, and the least amount."""
    higher_is_better: bool = False
    options: str = ""
    """The rule's own, such as `k`. Under other options the check measures something else."""


class Digest(Record):
    time: float
    verdict: Verdict
    rows: int
    loss: str | None = None
    mean_loss: float | None = None
    fingerprint: str | None = None
    model: str | None = None
    title: str = ""
    page: str = "summary.md"
    """The file to open first."""
    sentences: list[str] = Field(default_factory=list)
    """Why the run got its verdict. The first release kept none."""
    breached: list[str] = Field(default_factory=list)
    points: dict[str, Point] = Field(default_factory=dict)
    slices: Sequence[tuple[str, dict[str, Any]]] | None = None
    """The kind and the `where` of each weak or regressed slice. None if there was no search."""
    slice_details: Sequence[tuple[str, float]] = ()
    """The public description and the loss of each. The first release kept none."""
    id_column: str | None = None
    worst: list[str] = Field(default_factory=list)

    def as_tags(self) -> dict[str, str]:
        text = self.model_dump_json(exclude_defaults=True)
        starts = range(0, len(text), _TAG_CHARACTERS)
        return {f"{_TAG}{part}": text[start : start + _TAG_CHARACTERS] for part, start in enumerate(starts)}

    @classmethod
    def from_tags(cls, tags: Mapping[str, str]) -> "Digest | None":
        keys = takewhile(tags.__contains__, (f"{_TAG}{part}" for part in count()))
        try:
            return cls.model_validate_json("".join(tags[key] for key in keys))
        except ValidationError:
            return None


def prominence(check: CheckResult) -> tuple[bool, int]:
    """Where not every rule fits, the whole table's come first, and then the most urgent."""
    return check.segment is not None, URGENCY.index(check.status)


def first_page(result: Result) -> str:
    return "report.html" if "report.html" in result.files else "summary.md"


def digest(result: Result, worst: Sequence[Sequence[str]], time: float) -> Digest:
    """`worst` is the header and the rows of the sample of worst objects."""
    measured = [check for check in result.checks if check.value is not None]
    variants = Counter(label for label, _ in {(check.label, _options(check)) for check in measured})
    rules: dict[str, list[CheckResult]] = {}
    for check in measured:
        told_apart = f" ({_options(check)})" if variants[check.label] > 1 and check.options else ""
        rules.setdefault(check.label + told_apart, []).append(check)
    kept = set(sorted(rules, key=lambda label: min(map(prominence, rules[label])))[:_MOST_POINTS])
    points = {label: _point(checks) for label, checks in rules.items() if label in kept}
    if result.mean_loss is not None:
        unruled = Point(status="skipped", value=result.mean_loss, baseline=result.baseline_mean_loss)
        points = {"loss": unruled} | points
    searched = result.slices or "report.html" in result.files or any(c.label == "slices" for c in measured)
    slices = [piece for piece in result.slices if piece.kind != "strong" and not piece.within_noise][:20]
    return Digest(
        time=time,
        verdict=result.verdict,
        rows=result.rows,
        loss=result.loss,
        mean_loss=result.mean_loss,
        fingerprint=result.fingerprint,
        model=result.models.get("candidate"),
        title=result.title,
        page=first_page(result),
        sentences=[shorten(sentence, 400) for sentence in _reasons(result)],
        breached=list(dict.fromkeys(shorten(c.label, 120) for c in result.checks if c.status == "fail"))[:10],
        points=points,
        slices=[(piece.kind, piece.where) for piece in slices] if searched else None,
        slice_details=[(shorten(slice_name(piece), 200), piece.loss) for piece in slices],
        id_column=worst[0][0] if worst else None,
        worst=[shorten(row[0]) for row in worst[1 : _WORST + 1]],
    )


def _reasons(result: Result) -> list[str]:
    told, words = story(result), result.words
    if not result.passed:
        reasons = result.problems or [
            check.message if check.segment is None else f"{check.segment}: {check.message}" for check in told.breaches
        ]
        more = [f"And {len(reasons) - 2:,} more."] if len(reasons) > 2 else []
        return [*reasons[:2], *more, *told.causes[:1]]
    waived = [f"Waived: {check.label} ({check.waiver})." for check in result.checks if check.waiver][:1]
    if (new := result.mean_loss) is None:
        return waived
    name, old = measure(words), result.baseline_mean_loss
    against = (
        ", with no baseline"
        if old is None
        else f" against the baseline's {scored(old, words)} ({change(new, old, words)})"
    )
    return [f"{name[:1].upper()}{name[1:]} {scored(new, words)}{against}.", *waived]


def _options(check: CheckResult) -> str:
    return ", ".join(f"{key}={value}" for key, value in check.options.items())


def _point(checks: Sequence[CheckResult]) -> Point:
    first, slack = checks[0], []
    assert first.value is not None
    for check in checks:
        if (limit := check.limit.get("max_decrease" if check.higher_is_better else "max_increase")) is not None:
            share, amount = allowance(limit)
            slack.append((share, amount or float(check.limit.get("floor", 0))))
    return Point(
        status=min((check.status for check in checks), key=URGENCY.index),
        value=first.value,
        baseline=first.baseline_value,
        error=_error(first.interval),
        change_error=_error(first.change_interval),
        slack=slack,
        options=_options(first),
        higher_is_better=first.higher_is_better,
    )


def _error(interval: tuple[float, float] | None) -> float | None:
    return None if interval is None else float(f"{(interval[1] - interval[0]) / (2 * _Z95):.3g}")
