"""The history in the terminal."""

from collections.abc import Sequence

from gate.core.escape import for_log
from gate.core.wording import shorten
from gate.integrations.history.story import Release, Story, change
from gate.integrations.history.trends import Trend

_MOST_RUNS = 15
_MOST_TRENDS = 20
_BARS = "▁▂▃▄▅▆▇█"


def text(story: Story) -> str:
    releases = [line for release in story.releases[::-1][:_MOST_RUNS] for line in _release(release)]
    moved = [_trend(trend) for trend in story.trends[:_MOST_TRENDS]]
    sections = {
        story.headline: releases + _rest(len(story.releases) - _MOST_RUNS),
        "Slow decay": story.decay or [story.no_decay],
        "Checks, from the first run to the latest": _table(moved) + _rest(len(story.trends) - _MOST_TRENDS),
        "Slices": story.slices,
        "Worst objects (the page has their ids)": [f"{title}: {len(ids)}" for title, ids in story.objects.items()],
        "Notes": story.notes,
    }
    blocks = [[title, *(f"  {line}" for line in lines)] for title, lines in sections.items() if lines]
    return "\n\n".join("\n".join(map(for_log, block)) for block in blocks)


def _release(release: Release) -> list[str]:
    about = ", ".join(filter(None, [release.time, release.data]))
    first = "  ".join(filter(None, [f"{release.number:>3}", f"{release.verdict:5}", shorten(release.title), about]))
    return [f"{first}, run {release.run_id[:8]}", f"     {release.sentence}"]


def _rest(count: int) -> list[str]:
    return [f"... and {count:,} more on the page"] if count > 0 else []


def _trend(trend: Trend) -> tuple[str, ...]:
    values = [point.value for point in trend.points.values()]
    recent = values[-_MOST_RUNS:]
    span = (max(recent) - min(recent)) or 1.0
    bars = "".join(_BARS[round((value - min(recent)) / span * (len(_BARS) - 1))] for value in recent)
    breaches = sum(point.status == "fail" for point in trend.points.values())
    return trend.label, bars, change(values[0], values[-1]), f"breached in {breaches:,}" if breaches else ""


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Without the columns that are empty."""
    columns = [[shorten(cell) for cell in column] for column in zip(*rows, strict=True)]
    padded = [[cell.ljust(max(map(len, c))) for cell in c] for c in columns if any(c)]
    return ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]
