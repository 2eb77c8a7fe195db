"""All that `gate history` tells, worded once for the terminal and the page. Runs are numbered from 1."""

from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise

from gate.core.wording import counted, figure, listing, percent
from gate.integrations.history.recurring import Fate, object_fates, slice_fates
from gate.integrations.history.runs import Runs
from gate.integrations.history.trends import Trend, same_data, trends

RUN_COLUMNS = ("#", "Judged (UTC)", "Verdict", "Model", "Rows", "Mean loss", "Data", "Breached", "Run")


@dataclass(frozen=True)
class Story:
    headline: str
    runs: list[tuple[str, ...]]
    """A row of RUN_COLUMNS for each."""
    data_changes: list[int]
    """The places of the runs whose evaluation data differs from that of the run before."""
    trends: list[Trend]
    decay: list[str]
    notes: list[str]
    slices: list[str]
    objects: list[str]


def tell(found: Runs) -> Story:
    runs = [run.digest for run in found.runs]
    judged = [place for place, run in enumerate(runs) if run.fingerprint]
    alike = {after: same_data(runs[before], runs[after]) for before, after in pairwise(judged)}
    words = {True: "same", False: "changed", None: "unknown"}
    rows: list[tuple[str, ...]] = [
        (
            str(place + 1),
            datetime.fromtimestamp(run.time, UTC).strftime("%Y-%m-%d %H:%M"),
            run.verdict,
            (run.model or "").removeprefix("models:/"),
            f"{run.rows:,}",
            "" if run.mean_loss is None else figure(run.mean_loss),
            words[alike[place]] if place in alike else "",
            listing(run.breached, 3),
            found.runs[place].id,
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
    return Story(
        headline=f"{found.experiment}: {'the last ' * found.more}{counted(len(runs), 'gated run')} ({verdicts})",
        runs=rows,
        data_changes=changes,
        trends=moved,
        decay=[sentence for trend in moved if (sentence := _decay(trend))],
        notes=notes,
        slices=[f"{fate.name} {_fate(fate)}" for fate in slice_fates(runs)],
        objects=_objects(object_fates(runs)),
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


def _fate(fate: Fate) -> str:
    if fate.state == "fixed":
        return f"was fixed after {counted(fate.runs, 'run')}"
    return "appeared" if fate.state == "appeared" else f"persists ({fate.runs} runs)"


def _objects(fates: list[Fate]) -> list[str]:
    fates = sorted(fates, key=lambda fate: -fate.runs)
    groups = {
        "Persist": [f"{fate.name} ({fate.runs} runs)" for fate in fates if fate.state == "persists"],
        "Appeared": [fate.name for fate in fates if fate.state == "appeared"],
        "No longer among the worst": [fate.name for fate in fates if fate.state == "fixed"],
    }
    return [f"{title}: {listing(names)}" for title, names in groups.items() if names]
