"""What only a look at the rows can settle: the loss that suits both models, the real reruns, and dependence."""

from dataclasses import replace

import numpy as np

from gate.core.objects import Errors, Objects
from gate.core.wording import counted, percent
from gate.data.sample import Sample
from gate.engine.dependence import with_found_dependence
from gate.engine.plan import Plan
from gate.tasks.layout import Layout

_RERUN, _VERSION = 1.5, 1.05  # the largest ratio between the losses of two runs of one pipeline
_CLEAR_LEAN = 0.1  # in typical errors


def refitted(plan: Plan, layout: Layout, sample: Sample) -> tuple[Layout, list[str]]:
    """The layout, which is the same object if nothing changed, and a note on each change."""
    notes, plain = list[str](), sample.uniform().objects
    if plain.baseline is None or not len(plain):
        return layout, notes
    if plan.may_choose_loss and _aim_at_different_centres(plain):
        layout = replace(layout, task=replace(layout.task, loss="squared"))
        sample = replace(sample, objects=layout.objects(sample.frame))
        notes.append(
            "One model aims at the mean of the targets and the other nearer their median, which absolute errors would "
            "reward. So the loss is the squared error. If the median is wanted, say `predicts: median`."
        )
    most = _RERUN if layout.extrapolates else _VERSION
    if others := _no_reruns(layout, sample.uniform().objects, most):
        kept = tuple(name for name in layout.comparison.reruns if name not in others)
        layout = replace(layout, comparison=replace(layout.comparison, reruns=kept))
        notes.append(
            f"Left out {counted(len(others), 'rerun')} whose loss is more than {percent(most - 1)} from the baseline's."
            " That is another pipeline, and its difference would excuse a real regression."
        )
    if plan.looks_for_dependence and (found := with_found_dependence(sample, layout)):
        layout = found
        rows = f"are near in '{layout.time}'" if layout.time else f"share a value of '{layout.crossed[0]}'"
        notes.append(f"Rows that {rows} move together, and every test allows for that. `columns.group` overrides it.")
    return layout, notes


def _aim_at_different_centres(objects: Objects) -> bool:
    """Whether the model that is clearly further from the targets' mean is the nearer to their median."""
    typical = np.mean([objects.mean(np.abs(model["error"])) for model in objects.models])

    def from_median(model: Errors) -> float:
        return max(objects.mean(model["error"] > 0), objects.mean(model["error"] < 0), 0.5)

    nearer, further = sorted(objects.models, key=lambda model: abs(objects.mean(model["error"])))
    lean = abs(objects.mean(further["error"])) - abs(objects.mean(nearer["error"]))
    chance = 2 / np.sqrt(len(objects))
    return bool(lean > _CLEAR_LEAN * typical and from_median(further) < from_median(nearer) - chance)


def _no_reruns(layout: Layout, objects: Objects, most: float) -> list[str]:
    baseline = objects.mean(objects.models[1]["loss"])
    losses = {
        name: objects.mean(run["loss"]) for name, run in zip(layout.comparison.reruns, objects.reruns, strict=True)
    }
    return [name for name, loss in losses.items() if not baseline / most <= loss <= baseline * most]
