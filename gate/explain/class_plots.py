"""Plots for classifiers."""

import numpy as np

from gate.core.wording import shorten
from gate.explain.marks import INKS, Mark, Panel, Plot, guide
from gate.explain.view import View

_BINS = 10
_MOST_CLASSES = 8
_MOST_WRITTEN = 6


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
        curve = [Mark("line", stated, stated + gap, ink), Mark("dots", stated, stated + gap, "trend")]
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
    """Of many classes, those with the candidate's most mistakes are shown, and the others as one."""
    target, mass, classes = view.objects.shared["target"], view.mass, view.layout.task.classes
    shown, many = np.arange(len(classes)), len(classes) > _MOST_CLASSES
    if many:
        mistakes = np.bincount(target, mass * (view.objects.candidate["label"] != target), len(classes))
        shown = np.sort(np.argsort(-mistakes, kind="stable")[: _MOST_CLASSES - 1])
    size, place = len(shown) + many, np.full(len(classes), len(shown))
    place[shown] = np.arange(len(shown))
    panels = []
    for ink, model in zip(INKS, view.objects.models, strict=False):
        counts = np.bincount(place[target] * size + place[model["label"]], mass, size**2).reshape(size, size)
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), np.finfo(float).tiny)
        texts = [
            (float(column), float(row), f"{share * 100:.0f}")
            for (row, column), share in np.ndenumerate(shares)
            if counts[row].any() and (size <= _MOST_WRITTEN or row == column or share >= 0.05)
        ]
        panels.append(Panel(ink, texts=texts, cells=shares))
    others = " The classes with the most mistakes are shown, and the rest as one." if many else ""
    return Plot(
        name="confusion",
        title="Confusion",
        reading="Each row splits one true class by what was predicted, in percent. The diagonal is right." + others,
        x_label="predicted class",
        y_label="true class",
        x_range=(-0.5, size - 0.5),
        y_range=(size - 0.5, -0.5),
        panels=panels,
        categories=[shorten(classes[index], 11) for index in shown.tolist()] + ["others"] * many,
    )
