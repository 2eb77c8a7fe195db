"""The history as one HTML file, with a chart for each check. It has no script and needs no network."""

import math
from importlib.resources import files

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from gate.core.escape import visible
from gate.explain.marks import Ink, Mark, Panel, Plot, guide, padded
from gate.integrations.history.story import Story, change
from gate.integrations.history.trends import Trend
from gate.report.charts import draw

_MOST_CHARTS = 40
_MOST_DOTS = 60
_MOST_DATA_CHANGES = 20
_INKS: dict[str, Ink] = {"fail": "worse", "error": "worse", "warn": "warning", "inconclusive": "warning"}


def page(story: Story) -> str:
    template = (files("gate.integrations.history") / "page.html").read_text(encoding="utf-8")
    jinja = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, finalize=_visible)
    shown = sorted(story.trends, key=lambda trend: trend.decay is None)[:_MOST_CHARTS]
    charts = [(trend, _caption(trend), Markup(draw(_plot(trend, story)).panels[0])) for trend in shown]
    return jinja.from_string(template).render(story=story, charts=charts)


def _visible(value: object) -> object:
    return visible(value) if type(value) is str else value


def _caption(trend: Trend) -> str:
    first, last = trend.points[min(trend.points)], trend.points[max(trend.points)]
    return f"{change(first.value, last.value)}; {'higher' if last.higher_is_better else 'lower'} is better"


def _plot(trend: Trend, story: Story) -> Plot:
    count, points = len(story.releases), list(trend.points.values())
    runs, values = [place + 1 for place in trend.points], [point.value for point in points]
    baselines = [math.nan if point.baseline is None else point.baseline for point in points]
    known = values + [value for value in baselines if not math.isnan(value)]
    limits = padded(min(known), max(known))
    changes = story.data_changes if len(story.data_changes) <= _MOST_DATA_CHANGES else []
    marks = [guide([place + 0.5] * 2, limits) for place in changes]
    marks.append(Mark("line", runs, values, "candidate", label="candidate"))
    if len(known) > len(values):
        marks.append(Mark("line", runs, baselines, "baseline", label="baseline"))
        marks.append(Mark("dots", runs[-_MOST_DOTS:], baselines[-_MOST_DOTS:], "baseline"))
    for ink in ("candidate", "warning", "worse"):
        # Of many runs, only those that did not pass get a dot.
        own = [i for i, point in enumerate(points) if _INKS.get(point.status, "candidate") == ink]
        if ink != "candidate" or count <= _MOST_DOTS:
            marks.append(Mark("points", [runs[i] for i in own], [values[i] for i in own], ink))
    return Plot(
        name="history",
        title=f"{trend.label}: {_caption(trend)}",
        panels=[Panel(None, marks)],
        x_label="Run",
        x_range=(0.5, count + 0.5),
        y_range=limits,
        x_ticks=[(run, str(run)) for run in range(1, count + 1)] if count <= 12 else None,
    )
