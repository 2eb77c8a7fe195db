"""All that `gate history` tells, worded once for the terminal and the page. Runs are numbered from 1."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise

from gate.core.result import Verdict
from gate.core.wording import counted, figure, listing, percent
from gate.integrations.history.digest import Digest
from gate.integrations.history.recurring import slice_sentences, worst_objects
from gate.integrations.history.runs import Runs
from gate.integrations.history.trends import FEWEST_PASSES, Trend, same_data, trends
from gate.policy.where import describe


@dataclass(frozen=True)
class Release:
    number: int
    time: str
    verdict: Verdict
    title: str
    sentence: str
    data: str
    """How many rows, and whether they are those of the run before."""
    run_id: str
    link: str | None


@dataclass(frozen=True)
class Story:
    headline: str
    releases: list[Release]
    viewer: str | None
    data_changes: list[int]
    """The places of the runs whose evaluation data differs from that of the run before."""
    trends: list[Trend]
    decay: list[str]
    no_decay: str
    """What to say where there is none."""
    notes: list[str]
    slices: list[str]
    objects: dict[str, list[str]]
    """The ids that persist, appeared and are gone. They are for the page alone."""


def tell(found: Runs) -> Story:
    runs = [run.digest for run in found.runs]
    judged = [place for place, run in enumerate(runs) if run.fingerprint]
    alike = {after: same_data(runs[before], runs[after]) for before, after in pairwise(judged)}
    words = {True: ", same data", False: ", new data", None: ""}
    releases = [
        Release(
            number=place + 1,
            time=datetime.fromtimestamp(run.time, UTC).strftime("%Y-%m-%d %H:%M UTC"),
            verdict=run.verdict,
            title=run.title or (run.model or "").removeprefix("models:/"),
            sentence=" ".join(run.sentences or _from_figures(run)),
            data=counted(run.rows, "row") + words[alike.get(place)] if run.rows else "",
            run_id=found.runs[place].id,
            link=found.runs[place].link,
        )
        for place, run in enumerate(runs)
    ]
    changes = [place for place, same in alike.items() if same is False]
    unknown = [place for place, same in alike.items() if same is None]
    losses = [after for before, after in pairwise(judged) if runs[before].loss != runs[after].loss]
    notes = [
        f"{what} at {'run' if len(places) == 1 else 'runs'} {listing([place + 1 for place in places])}: {effect}."
        for places, what, effect in (
            (changes, "The evaluation data changed", "values before and after also differ by their rows"),
            (unknown, "The kind of fingerprint changed", "whether the data changed there is not known"),
            (losses, "The loss changed", "checks are followed only over the runs with the latest loss"),
        )
        if places
    ]
    verdicts = ", ".join(f"{count:,} {verdict}" for verdict, count in Counter(run.verdict for run in runs).items())
    moved = trends(runs)
    if still := [trend.label for trend in moved if trend.still]:
        notes.append(f"The same in every run: {listing(still)}.")
    return Story(
        headline=f"{found.experiment}: {'the last ' * found.more}{counted(len(runs), 'gated run')} ({verdicts})",
        releases=releases,
        viewer=found.viewer,
        data_changes=changes,
        trends=[trend for trend in moved if not trend.still],
        decay=[sentence for trend in moved if (sentence := _decay(trend))],
        no_decay=_no_decay(runs, moved),
        notes=notes,
        slices=slice_sentences(runs),
        objects=_objects(runs),
    )


def change(before: float, after: float) -> str:
    share = (
        f" ({'+' * (after > before)}{percent((after - before) / abs(before))})" if before and after != before else ""
    )
    return f"{figure(before)} to {figure(after)}{share}"


def _decay(trend: Trend) -> str | None:
    if (decay := trend.decay) is None:
        return None
    moved = change(trend.points[decay.start].value, trend.points[decay.end].value)
    cause = "on the same data" if decay.same_data else "on other data, so the model or the data may be the cause"
    return f"{trend.label} went from {moved} over the passing runs {decay.start + 1} to {decay.end + 1}, {cause}."


def _no_decay(runs: list[Digest], moved: list[Trend]) -> str:
    passes = max((sum(runs[place].verdict == "pass" for place in trend.points) for trend in moved), default=0)
    if passes < FEWEST_PASSES:
        return f"Not known yet: that takes {FEWEST_PASSES} passing runs, and {passes} can be compared."
    return f"None found over {passes:,} passing runs."


def _from_figures(run: Digest) -> Iterator[str]:
    """For a run that kept no sentences."""
    regressed = [describe(where) for kind, where in run.slices or () if kind == "regressed"]
    for label in run.breached[:2] or ["loss"]:
        if label == "slices" and regressed:
            yield f"Worse than the baseline where {regressed[0]}."
        elif point := run.points.get(label):
            against = "" if point.baseline is None else f" against the baseline's {figure(point.baseline)}"
            yield f"{f'Breached: {label}' if run.breached else 'Loss'} {figure(point.value)}{against}."
        else:
            yield f"Breached: {label}." if run.breached else "The model could not be judged."


def _objects(runs: list[Digest]) -> dict[str, list[str]]:
    found = sorted(worst_objects(runs), key=lambda one: -one.runs)
    groups = {
        "Persist": [f"{one.item} ({one.runs} runs)" for one in found if one.state == "persists"],
        "Appeared": [one.item for one in found if one.state == "appeared"],
        "No longer among the worst": [one.item for one in found if one.state == "gone"],
    }
    return {title: names for title, names in groups.items() if names}
