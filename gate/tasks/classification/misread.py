"""Refuses outputs whose own values show that they do not mean what the gate took them for.

Each test looks at the reference model, the baseline if there is one. A candidate that alone looks like this has
regressed, and is judged.
"""

import operator
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from statistics import NormalDist

import numpy as np
import polars as pl

from gate.core.objects import Array
from gate.core.problems import GateError
from gate.core.wording import counted, shorten
from gate.data.table import Table
from gate.tasks.classification.task import Classification

_SURE = 3.0
"""Standard errors."""
_FALSE_ALARMS = 0.01
"""How often a model that knows nothing is taken for one whose classes are out of order."""
_FEW_ROWS = 10


def refuse_padding(
    table: Table, task: Classification, model: str, targets: Counter[str], predicted: Sequence[Counter[str]]
) -> None:
    """Every model is wrong on padding, which dilutes any change. It is a label that no model ever predicts, and that
    either is a number apart from the others, or accounts for most of the errors. A number such as -100 is suspect even
    if it was copied into the predictions, where it would count as right."""
    seen = {task.codes[label] for labels in predicted for label in labels}
    never = [label for label, _ in targets.most_common() if task.codes[label] not in seen]
    if task.name == "binary" or len(seen) < 2:
        return
    suspects = [*never, *(label for label in targets if label.startswith("-") and label != "-1")]
    padding = next((label for label in suspects if _stands_apart(label, task.classes)), None)
    if padding is None and never and targets[never[0]] >= _FEW_ROWS:

        def wrong(batch: pl.DataFrame) -> int:
            target = task.shared(batch)["target"]
            return int(((target >= 0) & (task.read(model, batch)[:, 0] != target)).sum())

        if 2 * targets[never[0]] > table.fold([task.target, *task.models[model]], wrong, operator.add):
            padding = never[0]
    if padding is not None:
        raise GateError(
            f"Is '{shorten(padding)}' a class? '{task.target}' holds it in {counted(targets[padding], 'row')}"
            f"{', and no model ever predicts it' * (padding in never)}. "
            f"If it is padding, put `ignore: {shorten(padding)}` in the policy; "
            "if it is a class, `ignore: []`."
        )


def _stands_apart(label: str, classes: Sequence[str]) -> bool:
    """As -100, -1 or 255 do from classes that are numbered from 0 or 1."""
    with suppress(ValueError):
        number, others = int(label), [int(other) for other in classes if other != label]
        return len(label) <= 5 and min(others) in (0, 1) and not 0 <= number <= 10 * (max(others) + 1)
    return False


def refuse_wrong_order(table: Table, task: Classification, model: str) -> None:
    """Rows of class a favour a's score over b's more than rows of class b do, unless the two are out of place.

    For a calibrated model the difference in the mean of log(p_a / p_b) is a sum of two Kullback-Leibler divergences,
    and neither a change of temperature nor of the classes' weights changes its sign. Where only the top class was
    kept, being the top class stands in for the logarithm.
    """
    size = len(task.classes)

    def add_up(batch: pl.DataFrame) -> Array:
        target, outputs = task.shared(batch)["target"], task.read(model, batch)
        logs = np.log(np.clip(outputs, 1e-6, 1)) if outputs.shape[1] > 1 else outputs == np.arange(size, dtype=np.int16)
        usable = np.flatnonzero((target >= 0) & np.isfinite(logs.sum(axis=1)))
        order = usable[np.argsort(target[usable])]
        sums = np.zeros((size, 1 + 2 * size), np.float32)
        for label, start, count in zip(*np.unique(target[order], return_index=True, return_counts=True), strict=True):
            rows = logs[order[start : start + count]].astype(np.float32)
            rows -= rows[:, [label]]
            sums[label] = np.concatenate([[count], rows.sum(axis=0), np.square(rows).sum(axis=0)])
        return sums

    with np.errstate(all="ignore"):
        sums = table.fold([task.target, *task.models[model]], add_up, operator.iadd)
        rows = np.where(sums[:, :1] >= _FEW_ROWS, sums[:, :1], np.nan)
        gain = sums[:, 1 : 1 + size] / rows
        variance = np.maximum(sums[:, 1 + size :] / rows - gain**2, 0) / (rows - 3)  # the variance of Student's t
        sure = NormalDist().inv_cdf(1 - _FALSE_ALARMS / (size * (size - 1) / 2))
        excess = np.nan_to_num(gain + gain.T - sure * np.sqrt(variance + variance.T) - 1e-3)
    if excess.max() > 0:
        first, second = (shorten(task.classes[index]) for index in divmod(int(excess.argmax()), size))
        raise GateError(
            f"In what order are the classes of '{task.models[model][0]}'? Not in the sorted order of the labels: the "
            f"scores of '{first}' and '{second}' fit better if exchanged. List them as `classes` in the policy."
        )


def refuse_confidence(table: Table, task: Classification, model: str) -> None:
    """A score that is never below a half, and promises more positives than there are, is the predicted label's."""
    if len(task.saved[model].places) != 1 or task.saved[model].form != "probabilities":
        return

    def add_up(batch: pl.DataFrame) -> Array:
        target, chance = task.shared(batch)["target"], task.read(model, batch)[:, task.positive]
        if (chance < 0.5).any():
            return np.full(3, np.nan)
        gap = (chance - (target == task.positive))[target >= 0]
        return np.array([gap.sum(), gap @ gap, np.count_nonzero((chance > 0.5) & (chance < 1))])

    columns = [task.target, *task.models[model]]
    if np.isnan(add_up(table.head(columns, _FEW_ROWS * 100))[0]):  # which spares nearly every table a pass
        return
    gap, squares, between = table.fold(columns, add_up, operator.add)
    if between and gap > _SURE * np.sqrt(squares):
        raise GateError(
            f"'{task.models[model][0]}' is never below 0.5, so it looks like the probability of whichever label was "
            "predicted. Give the column of labels as --prediction, or the positive label's probability. "
            "If it is that already, put `outputs: probabilities` in the policy."
        )
