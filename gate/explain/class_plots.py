"""Plots for classifiers."""

import numpy as np

from gate.core.wording import shorten
from gate.explain.marks import INKS, Mark, Panel, Plot, guide
from gate.explain.view import View

_BINS = 10
_MOST_MISTAKES = 5


def reliability(view: View) -> Plot:
    mass, panels = view.mass, []
    for ink, model in zip(INKS, view.objects.models, strict=False):
        place = np.minimum(model["prediction"] * _BINS, _BINS - 1).astype(np.intp)
        total = np.bincount(place, mass, _BINS)
        # The extreme rows alone would make a bin that no random row fell in look absurd.
        seen = np.bincount(place[: view.random], minlength=_BINS) >= min(5, view.random // 20 + 1)
        stated, gap = (
            np.bincount(place, mass * model[name], _BINS)[seen] / total[seen] for name in ("prediction", "error")
        )
        bars = Mark("bars", np.linspace(0, 1, _BINS + 1), total / total.sum(), ink, 0.2)
        curve = [Mark("line", stated, stated + gap, ink), Mark("points", stated, stated + gap, ink)]
        panels.append(Panel(ink, [bars, guide([0, 1], [0, 1]), *curve]))
    top_class = view.layout.task.positive is None
    return Plot(
        name="reliability",
        title="Reliability",
        reading="On the diagonal, a stated 70% comes true 70% of the time. Bars show each bin's share of objects.",
        x_label="confidence in the top class" if top_class else "predicted probability",
        y_label="share that is right" if top_class else "share that is positive",
        x_range=(-0.02, 1.02),
        y_range=(0, 1.02),
        panels=panels,
    )


def confusion(view: View) -> Plot:
    """The cells of the confusion matrix that grew most or, without a baseline, that hold the most mistakes."""
    target, mass, classes = view.objects.shared["target"].astype(np.int64), view.mass, view.layout.task.classes
    of_rows = [target * len(classes) + model["label"] for model in view.objects.models]
    cells, places = np.unique(of_rows, return_inverse=True)
    counts = np.array([np.bincount(place, mass, len(cells)) for place in places.reshape(len(of_rows), -1)])
    true, predicted = np.divmod(cells, len(classes))
    growth = counts[0] - counts[1:].sum(axis=0)
    order = np.argsort(-growth, kind="stable")
    shown = order[true[order] != predicted[order]][:_MOST_MISTAKES]
    shares = 100 * counts[:, shown] / np.bincount(target, mass)[true[shown]]
    names = [shorten(f"{shorten(classes[true[cell]], 26)} → {classes[predicted[cell]]}", 46) for cell in shown]
    lines = -np.arange(len(shown), dtype=float)
    marks = [Mark("texts", np.zeros(len(shown)), lines + 0.45, "trend", texts=names)]
    marks += [Mark("line", pair, [line] * len(pair), "trend", 0.4) for pair, line in zip(shares.T, lines, strict=True)]
    marks += [Mark("points", share, lines, ink, label=ink) for ink, share in zip(INKS, shares, strict=False)]
    return Plot(
        name="confusion",
        title="Mistakes that grew most" if len(counts) > 1 else "Commonest mistakes",
        reading="Each line reads true class → predicted class.",
        x_label="% of the true class",
        x_range=(0, max(shares.max(initial=0) * 1.05, 1)),
        y_range=(0.6 - max(len(shown), 2), 0.8),
        y_ticks=[],
        panels=[Panel(None, marks)],
    )
