"""The history as one HTML file, with a chart for each check. It has no script and needs no network."""

from dataclasses import dataclass
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from gate.core.escape import visible
from gate.core.wording import figure
from gate.integrations.history.story import RUN_COLUMNS, Story, change
from gate.integrations.history.trends import Trend

_LEFT, _RIGHT, _TOP, _BOTTOM = 58, 346, 12, 132  # the plot, inside the template's view box of 360 by 156
_MOST_DOTS = 60
_MOST_CHARTS = 40


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    status: str
    title: str


@dataclass(frozen=True)
class Chart:
    trend: Trend
    caption: str
    candidate: str
    baseline: str
    """The points of each model's line."""
    dots: list[Dot]
    y_ticks: dict[float, str]
    x_ticks: dict[float, int]
    data_changes: list[float]


def page(story: Story) -> str:
    template = (files("gate.integrations.history") / "page.html").read_text(encoding="utf-8")
    jinja = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, finalize=_visible)
    shown = sorted(story.trends, key=lambda trend: trend.decay is None)[:_MOST_CHARTS]
    return jinja.from_string(template).render(
        story=story,
        columns=RUN_COLUMNS,
        charts=[_chart(trend, story) for trend in shown],
        box={"left": _LEFT, "right": _RIGHT, "top": _TOP, "bottom": _BOTTOM},
    )


def _visible(value: object) -> object:
    return visible(value) if isinstance(value, str) else value


def _chart(trend: Trend, story: Story) -> Chart:
    values = {place: point.value for place, point in trend.points.items()}
    baselines = {place: point.baseline for place, point in trend.points.items() if point.baseline is not None}
    low, high = (pick([*values.values(), *baselines.values()]) for pick in (min, max))
    last = len(story.runs) - 1

    def x(place: float) -> float:
        return round(_LEFT + 8 + (_RIGHT - _LEFT - 16) * (place / last if last else 0.5), 1)

    def y(value: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * ((value - low) / (high - low) if high > low else 0.5), 1)

    # Of many runs, the latest that did not pass keep their dots.
    marked = [p for p, point in trend.points.items() if last < _MOST_DOTS or point.status not in ("pass", "skipped")]
    series = list(values.values())
    direction = "higher" if next(iter(trend.points.values())).higher_is_better else "lower"
    return Chart(
        trend=trend,
        caption=f"{change(series[0], series[-1])}; {direction} is better",
        candidate=" ".join(f"{x(place)},{y(value)}" for place, value in values.items()),
        baseline=" ".join(f"{x(place)},{y(value)}" for place, value in baselines.items()),
        dots=[
            Dot(x(p), y(values[p]), trend.points[p].status, f"Run {p + 1}: {figure(values[p])}")
            for p in marked[-_MOST_DOTS:]
        ],
        y_ticks={y(value): figure(value) for value in (low, (low + high) / 2, high)},
        x_ticks={x(place): place + 1 for place in {round(last * quarter / 4) for quarter in range(5)}},
        data_changes=[x(place - 0.5) for place in story.data_changes] if len(story.data_changes) <= 20 else [],
    )
