"""Which plots a run gets."""

from collections.abc import Sequence

import numpy as np

from gate.checks.base import CLASSIFIERS, NUMERIC
from gate.checks.response import Sweep
from gate.core.escape import safe_name
from gate.core.result import Result
from gate.core.wording import shorten
from gate.explain import class_plots, loss_plots, residual_plots
from gate.explain.marks import INKS, Mark, Panel, Plot, guide, padded
from gate.explain.view import View
from gate.policy.values import allowance

_MOST_SWEEPS = 6
_MOST_CURVES = 25


def plots_of(view: View, result: Result, sweeps: Sequence[Sweep]) -> list[Plot]:
    kind = view.layout.task.kind
    plots: list[Plot | None] = [_response(sweep, place) for place, sweep in enumerate(sweeps[:_MOST_SWEEPS], 1)]
    if kind == "probabilities":
        plots.append(class_plots.reliability(view))
    if kind in CLASSIFIERS:
        plots.append(class_plots.confusion(view))
    if kind != "labels":
        plots.append(residual_plots.histogram(view, result.words))
    if kind in NUMERIC:
        plots += [
            residual_plots.residuals_against_fitted(view),
            residual_plots.normal_qq(view),
            residual_plots.scale_location(view),
            residual_plots.cooks_distance(view),
        ]
    plots.append(loss_plots.lorenz(view, result))
    if view.objects.baseline is not None:
        plots.append(loss_plots.loss_change(view, result.words))
    return [plot for plot in plots if plot]


def _response(sweep: Sweep, place: int) -> Plot:
    rule, (relative, absolute) = sweep.rule, allowance(sweep.rule.change)
    x = np.linspace(-1, 1, 2 * rule.steps + 1) * (relative * 100 + absolute)
    moves = [curves - curves[:, [rule.steps]] for curves in sweep.curves]
    drawn = [np.vstack([move[:_MOST_CURVES], move.mean(axis=0)]) for move in moves]
    panels = [
        Panel(
            ink,
            [
                guide([x[0], x[-1]], [0, 0]),
                *(Mark("line", x, curve, ink, 0.35) for curve in curves[:-1]),
                Mark("line", x, curves[-1], "trend"),
            ],
        )
        for ink, curves in zip(INKS, drawn, strict=False)
    ]
    feature = shorten(rule.feature, 40)
    return Plot(
        name=f"response-{place}-{safe_name(rule.feature)}",
        title=f"Response to {feature}",
        reading=f"Each thin line is one object, and should {'rise' if rule.direction == 'increasing' else 'fall'}; "
        "the dark one is the mean of all. Along a level stretch the model is blind to the change.",
        x_label=f"change in {feature}" + (", %" if relative else ""),
        y_label="change in the prediction",
        x_range=(x[0], x[-1]),
        y_range=padded(min(curves.min() for curves in drawn), max(curves.max() for curves in drawn)),
        panels=panels,
    )
