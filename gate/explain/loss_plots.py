"""Plots of per-object loss, which every task has."""

import numpy as np

from gate.core.result import Result, Words
from gate.explain.marks import INKS, Ink, Mark, Panel, Plot, guide, off_scale, window
from gate.explain.view import View
from gate.stats.gini import gini
from gate.stats.stretches import Stretches

_POINTS = 1 - np.linspace(1, 0, 101) ** 1.5  # denser where the curve bends
_BINS = 20  # on each side of zero


def lorenz(view: View, result: Result) -> Plot:
    """A `gini` rule has seen every row, so its figures come before the sample's."""
    ruled = [(c.value, c.baseline_value) for c in result.checks if c.check == "gini" and c.segment is None]
    mass, marks, indices = view.mass, [guide([0, 100], [0, 100])], []
    for ink, model, known in zip(INKS, view.objects.models, ruled[0] if ruled else (None, None), strict=False):
        order = np.argsort(model["loss"])
        objects, loss = (np.append(0, np.cumsum(values[order])) for values in (mass, mass * model["loss"]))
        curve = np.interp(_POINTS, objects / objects[-1], loss / loss[-1]) if loss[-1] else _POINTS
        index = gini(model["loss"], mass, Stretches.whole(len(mass)))[0][0] if known is None else known
        marks.append(Mark("line", _POINTS * 100, curve * 100, ink, label=ink))
        indices.append(f"{index:.3f} for the {ink}")
    return Plot(
        name="lorenz",
        title="Lorenz curve of the loss",
        reading=f"The deeper the curve sags, the more of the loss falls on a few {result.words.objects}. "
        f"The Gini index is {' and '.join(indices)}.",
        x_label=f"% of {result.words.objects}, smallest loss first",
        y_label="% of the total loss",
        x_range=(0, 100),
        y_range=(0, 100),
        panels=[Panel(None, marks)],
    )


def loss_change(view: View, words: Words) -> Plot:
    """The heights are logarithmic: the few objects that changed most are the ones to see."""
    rise, mass = view.objects.rise, view.mass
    reach = max(np.abs(window([rise], mass, reach=4)))
    counts = {}
    sides: dict[Ink, int] = {"better": -1, "worse": 1}
    for ink, side in sides.items():
        rows = side * rise > 0
        counts[ink] = np.histogram(side * rise[rows], _BINS, (0, reach), weights=view.stands_for[rows])[0]
    heights = {ink: np.log10(np.maximum(count, 0.5)) for ink, count in counts.items()}
    edges, top = np.linspace(0, reach, _BINS + 1), max(*(height.max() + 0.3 for height in heights.values()), 1.3)
    sign = -1 if words.higher_is_better else 1
    marks = [Mark("bars", sign * side * edges, heights[ink], ink, 0.75, ink) for ink, side in sides.items()]
    return Plot(
        name="loss-change",
        title=f"Change in each {words.object}'s {words.score or 'loss'}",
        reading=f"A plain retrain gives mirrored halves. A longer red side means some {words.objects} were hurt badly.",
        x_label="candidate - baseline",
        y_label=f"{words.objects} (log scale)",
        x_range=(-reach, reach),
        y_range=(np.log10(0.5), top),
        y_ticks=[(power, f"{10 ** (power % 3)}{' kMGT'[power // 3]}".strip()) for power in range(int(top) + 1)],
        panels=[Panel(None, [*marks, *off_scale(sign * rise, (-reach, reach), 0)])],
    )
