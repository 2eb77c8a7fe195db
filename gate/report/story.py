"""What a result has to say, in the order in which every output says it: who is hurt, why, and what to do."""

from collections import Counter
from dataclasses import dataclass

from gate.core.result import URGENCY, CheckResult, Result, SliceResult, Verdict
from gate.core.wording import counted
from gate.report.snippets import waivers
from gate.report.wording import slice_figures, slice_name

BLOCKING = ("fail", "error")
_NAMING_OPTIONS = ("k", "class", "test", "by", "feature", "of")
_CHANGES = {"max_increase", "max_decrease"}
_RERUNS = "If this may be retraining noise, measure that: give other runs of the baseline's pipeline as --reruns."


@dataclass(frozen=True)
class Story:
    headline: str
    breaches: list[CheckResult]
    also_hurt: list[str]
    """The groups that regressed, and that no finding names."""
    causes: list[str]
    others: list[CheckResult]
    """The findings that do not block, the most urgent first."""
    ways: list[str]
    """After a block. The last of them introduces the waiver."""
    waiver: str
    ideas: list[str]
    """What else could improve the model."""


def story(result: Result, *, public: bool = True) -> Story:
    """A public story holds no value that could be one person's."""
    found = findings(result)
    breaches = [check for check in found if check.status in BLOCKING]
    named = [check.details.get("where") for check in found if check.status != "pass"]
    unnamed = [
        piece
        for _, piece in slices(result)
        if piece.kind == "regressed" and piece.where not in named and not piece.within_noise
    ]
    ways, waiver = _ways_forward(result, breaches, public=public) if result.verdict == "fail" else ([], "")
    told = {*ways, *(check.advice for check in breaches if result.causes)}
    ideas = [*(opportunity.message for opportunity in result.opportunities), *result.next_steps]
    return Story(
        headline=_headline(result.verdict, found),
        breaches=breaches,
        also_hurt=[f"{slice_name(piece)}: {slice_figures(piece, result)}." for piece in unnamed],
        causes=[cause.message for cause in result.causes],
        others=found[len(breaches) :],
        ways=ways,
        waiver=waiver,
        ideas=[idea for idea in ideas if idea not in told],
    )


def findings(result: Result) -> list[CheckResult]:
    """The most urgent rule on each figure. Rules that set several bars for one figure make one finding.

    A limit on the value and one on its change are two findings when both are breached.
    """
    found: dict[object, CheckResult] = {}
    figures = set()
    for check in sorted(
        (c for c in result.checks if not c.repeats), key=lambda c: (c.status not in BLOCKING, not c.waiver, _rank(c))
    ):
        figure = (check.label, str([*map(check.options.get, _NAMING_OPTIONS)]))
        if check.status in BLOCKING or figure not in figures:
            found.setdefault((figure, "min" in check.limit, "max" in check.limit), check)
        figures.add(figure)
    return sorted(found.values(), key=_place)


def _place(check: CheckResult) -> tuple[bool, int, bool]:
    """Of the breaches, those that say who is hurt come first. Segments with nothing to report come last."""
    says_who = check.status == "fail" and bool(check.details.get("where") or check.check == "classes")
    return check.status in ("pass", "skipped") and bool(check.segment), _rank(check), not says_who


def _rank(check: CheckResult) -> int:
    return URGENCY.index(check.status)


def _headline(verdict: Verdict, found: list[CheckResult]) -> str:
    if verdict == "error":
        return "ERROR: the model could not be judged"
    counts = Counter(check.status for check in found)
    judged = counted(counts.total() - counts["skipped"], "check")
    rest = [counted(n, "warning") for n in [counts["warn"] + counts["inconclusive"]] if n]
    rest += [f"{counts['skipped']:,} skipped"] if counts["skipped"] else []
    start = f"FAIL: {counts['fail']:,} of {judged} breached" if verdict == "fail" else f"PASS: {judged} judged"
    return ", ".join([start, *rest])


def slices(result: Result) -> list[tuple[int, SliceResult]]:
    """Each with its number. A slice that regressed is not listed again as weak."""
    wheres = [piece.where for piece in result.slices]
    return [(place + 1, piece) for place, piece in enumerate(result.slices) if wheres.index(piece.where) == place]


def to_open(result: Result) -> list[str]:
    """The files that tell most about this result."""
    kinds = ("slice 1", "regressed", "worst") if result.verdict == "fail" else ("worst",)
    sample = next((result.samples[kind] for kind in kinds if kind in result.samples), None)
    return [name for name in ("report.html", sample) if name and name in result.files]


def _ways_forward(result: Result, breaches: list[CheckResult], *, public: bool) -> tuple[list[str], str]:
    advice = list(dict.fromkeys(check.advice for check in breaches if check.advice))
    ways = ["Repair the cause named above, and run the gate again."] if result.causes else advice[:1]
    repairs = sorted(result.opportunities, key=lambda opportunity: opportunity.action != "keep_baseline")
    ways += [opportunity.message for opportunity in repairs[:1]]
    if result.noise and result.noise.source == "table" and any(check.limit.keys() & _CHANGES for check in breaches):
        ways.append(_RERUNS)
    waiver = waivers(result, public=public)
    if waiver:
        ways.append("To ship it knowingly, add this to the policy, with your reason:")
    elif waivers(result, public=False):
        source = "report.html has it ready to paste" if "report.html" in result.files else "result.json has its `where`"
        ways.append(f"To ship it knowingly, add a waiver to the policy. It holds values that a log may not; {source}.")
    return ways, waiver
