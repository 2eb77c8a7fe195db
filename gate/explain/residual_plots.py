"""The classical plots of a model's residuals."""

from statistics import NormalDist

import numpy as np

from gate.core.objects import Array, Objects
from gate.core.result import Words
from gate.core.wording import shorten
from gate.data.table import ROW
from gate.data.unwrap import as_written
from gate.data.values import texts
from gate.explain import influence
from gate.explain.marks import (
    INKS,
    Mark,
    Panel,
    Plot,
    Range,
    centre_and_spread,
    cloud,
    guide,
    off_scale,
    padded,
    quantiles,
    trend,
    window,
)
from gate.explain.view import View
from gate.slices.leakage import honest_features
from gate.tasks.layout import Layout

_FINE = 6  # the density is computed on bins this many times finer than the histogram's


def errors(view: View) -> list[Array]:
    return [model.get("error", model["residual"]) for model in view.objects.models]


def error_label(layout: Layout, objects: Objects) -> str:
    task = layout.task
    if "error" not in objects.candidate:
        return "residual"
    if task.classes:
        return "outcome - probability"
    if task.loss == "percentage":
        return "1 - prediction / target"
    return "error / the series' mean size" if "size" in objects.shared else "target - prediction"


def _histogram_reading(view: View, words: Words) -> str:
    if "error" not in view.objects.candidate:
        return f"The more of it lies near {words.best:g}, the better. A second peak may be a group that fails."
    if view.layout.task.classes:
        return "Near zero the model was sure and right; near -1 or 1, sure and wrong. Two peaks are usual."
    if view.layout.task.levels and 0.5 not in view.layout.task.levels:
        return "Look for one narrow peak. These are residuals of the quantile nearest the median, and may lean."
    return "Look for one narrow peak at zero. A peak off zero is bias; a second one is a group the model misses."


def histogram(view: View, words: Words) -> Plot:
    """Of the task's score, where it has one."""
    mass, values = view.mass, errors(view)
    score = words.score or ("" if "error" in view.objects.candidate else "Loss")
    if score:
        values = [words.best + (-1 if words.higher_is_better else 1) * model["loss"] for model in view.objects.models]
    limits, bins = window(values, mass, reach=0.5), int(np.clip(np.sqrt(len(mass)) * 1.5, 5, 40))
    edges = np.linspace(*limits, bins * _FINE + 1)
    middles, step = (edges[1:] + edges[:-1]) / 2, edges[1] - edges[0]
    drawn = []
    for ink, error in zip(INKS, values, strict=False):
        fine = np.histogram(error, edges, weights=mass)[0] / (mass.sum() * step)
        # Silverman's rule, but no narrower than half a bar.
        bandwidth = max(
            0.67 * np.ptp(quantiles(error, mass, np.array([0.25, 0.75]))) * len(mass) ** -0.2, step * _FINE / 2
        )
        kernel = (
            np.exp(-0.5 * ((middles[:, None] - middles) / bandwidth) ** 2) * step / (bandwidth * np.sqrt(2 * np.pi))
        )
        bars = Mark("bars", edges[::_FINE], fine.reshape(bins, _FINE).mean(axis=1), ink, 0.45)
        # Scores often take only a few values, which a smooth curve would hide.
        drawn.append([bars] if score else [bars, Mark("line", middles[::2], (kernel @ fine)[::2], ink)])
    height = max(float(np.max(mark.y)) for marks in drawn for mark in marks) * 1.08 or 1.0
    return Plot(
        name="residual-histogram",
        title=f"{score} of each {words.object}" if score else "Residual histogram",
        reading=_histogram_reading(view, words),
        x_label=score or error_label(view.layout, view.objects),
        y_ticks=[],
        x_range=limits,
        y_range=(0, height),
        panels=[
            Panel(ink, [*marks, guide([words.best] * 2, [0, height]), *off_scale(error, limits, height * 0.03)])
            for ink, marks, error in zip(INKS, drawn, values, strict=False)
        ],
    )


def _against_fitted(view: View, values: list[Array], level: Range | None) -> tuple[Range, Range, list[Panel]]:
    fitted, mass = [model["prediction"] for model in view.objects.models], view.mass
    x_range, y_range = window(fitted, mass), window(values, mass)
    guides = [] if level is None else [guide(x_range, level)]
    panels = [
        Panel(ink, [*cloud(x, y, x_range, y_range, ink), *guides, trend(x, y, mass)])
        for ink, x, y in zip(INKS, fitted, values, strict=False)
    ]
    return x_range, y_range, panels


def residuals_against_fitted(view: View) -> Plot:
    x_range, y_range, panels = _against_fitted(view, errors(view), (0, 0))
    return Plot(
        name="residuals-vs-fitted",
        title="Residuals against fitted",
        reading="The line is the mean residual, and should be level. A slope or bend is structure the model missed.",
        x_label="prediction",
        y_label=error_label(view.layout, view.objects),
        x_range=x_range,
        y_range=y_range,
        panels=panels,
    )


def _standardised(view: View) -> list[Array]:
    scales = [centre_and_spread(error, view.mass) for error in errors(view)]
    return [(error - centre) / (spread or 1) for error, (centre, spread) in zip(errors(view), scales, strict=True)]


def scale_location(view: View) -> Plot:
    x_range, y_range, panels = _against_fitted(view, [np.sqrt(np.abs(z)) for z in _standardised(view)], None)
    return Plot(
        name="scale-location",
        title="Scale-location",
        reading="A level line means errors of one size at every prediction. A rising one means that they grow with it.",
        x_label="prediction",
        y_label="√|standard residual|",
        x_range=x_range,
        y_range=y_range,
        panels=panels,
    )


def normal_qq(view: View) -> Plot:
    mass, normal, rows = view.mass, NormalDist(), round(view.stands_for.sum())
    end = -normal.inv_cdf(0.5 / rows)
    shares = (
        (np.arange(rows) + 0.5) / rows if rows <= 120 else np.array([*map(normal.cdf, np.linspace(-end, end, 120))])
    )
    expected, x_range = np.array([normal.inv_cdf(share) for share in shares]), padded(-end, end)
    y_range, panels = window(errors(view), mass, reach=4), []
    for ink, error in zip(INKS, errors(view), strict=False):
        low, high, *observed = quantiles(error, mass, np.array([0.25, 0.75, *shares]))
        line = (low + high) / 2 + (high - low) / (2 * normal.inv_cdf(0.75)) * expected
        inside = (y_range[0] <= line) & (line <= y_range[1])
        normal_line = guide(expected[inside][[0, -1]], line[inside][[0, -1]]) if inside.any() else guide([], [])
        panels.append(Panel(ink, [*cloud(expected, np.array(observed), x_range, y_range, ink), normal_line]))
    return Plot(
        name="normal-qq",
        title="Normal Q-Q",
        reading="Normal residuals follow the line. Ends that bend away from it are long tails: rare, large errors.",
        x_label="normal quantile",
        y_label=error_label(view.layout, view.objects),
        x_range=x_range,
        y_range=y_range,
        panels=panels,
    )


def cooks_distances(view: View) -> tuple[Array, list[Array]] | None:
    """Each row's leverage, and its distance under each model. None if there is no linear fit to take leverage from."""
    names = sorted(view.layout.features)[: 2 * influence.MOST_TERMS]  # enough to fill the design
    terms = influence.design(view.frame, honest_features(view.frame, names, view.objects))
    hat, rank = influence.leverage(terms, view.stands_for, view.objects.weight)
    if not 1 < rank < len(hat):
        return None
    return hat, [influence.cooks_distance(e, hat, rank, view.stands_for, view.objects.weight) for e in errors(view)]


def cooks_distance(view: View) -> Plot | None:
    if (found := cooks_distances(view)) is None:
        return None
    hat, distances = found
    x_range, y_range = padded(0, hat.max()), padded(0, max(distance.max() for distance in distances) * 1.08)
    panels = []
    for ink, distance in zip(INKS, distances, strict=False):
        row = int(distance.argmax())
        name = Mark("texts", hat[[row]], distance[[row]], ink, texts=[_row_name(view, row) if distance[row] else ""])
        panels.append(Panel(ink, [*cloud(hat, distance, x_range, y_range, ink), name]))
    return Plot(
        name="cooks-distance",
        title="Cook's distance",
        reading="High points have both a large error and unusual features: check their data first. "
        "The model is a black box, so leverage comes from a linear fit on the features.",
        x_label="leverage",
        y_label="Cook's distance",
        x_range=x_range,
        y_range=y_range,
        panels=panels,
    )


def _row_name(view: View, row: int) -> str:
    if not len(view.extremes["worst"]):  # the policy asks for no raw rows
        return ""
    if view.layout.id and view.layout.id in as_written(view.frame):
        return f"id {shorten(texts(view.frame[view.layout.id][row : row + 1])[0] or '', 16)}"
    return f"row {view.frame[ROW][row]}" if ROW in view.frame else ""
