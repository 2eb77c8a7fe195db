"""Custom: the user's own loss or score for each object and model."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from gate.core.problems import GateError
from gate.data.names import Finder
from gate.data.table import Table
from gate.data.values import is_plain, numbers
from gate.inputs.roles import find_models
from gate.policy.load import Loaded
from gate.tasks.base import Task
from gate.tasks.scored import Scored, refuse_loss

_LOSS_WORDS = {"loss", "error", "err", "wer", "cer", "cost", "distance", "nll"}
_SCORE_WORDS = {"score", "accuracy", "acc", "correct", "reward", "rating", "quality", "similarity", "precision"}
_SCORE_WORDS |= {"recall", "f1", "auc", "ndcg", "iou", "dice", "bleu", "rouge", "chrf", "comet", "mos", "psnr", "ssim"}
_SAY_WHICH = "`direction: higher_is_better` or `direction: lower_is_better` in the policy"


def custom(table: Table, loaded: Loaded, finder: Finder) -> Task:
    refuse_loss(loaded, "custom")
    policy, models = loaded.policy, find_models(loaded, finder)
    finder.done()
    columns = [model for model in models.values() if isinstance(model, str)]
    if len(columns) < len(models):
        raise GateError("A custom task takes one column for each model, not a pattern.")
    notes = [] if policy.direction else [_assumed_direction(columns)]
    higher, best = policy.direction == "higher_is_better", policy.best_score
    if best is None:
        low, high = _extremes(table, [name for name in columns if is_plain(table.schema[name])])
        best = (1.0 if low >= 0 and high <= 1 else high) if higher else min(low, 0.0)
        if higher or best:
            notes.append(f"The loss is the distance from {best:g}, taken as the best score. `best_score` sets it.")
    return Scored(
        name="custom",
        kind="custom",
        loss="per-object",
        models={model: [name] for model, name in zip(models, columns, strict=True)},
        best=best,
        higher_is_better=higher,
        arrays={model: {"score": name} for model, name in zip(models, columns, strict=True)},
        display=columns,
        notes=notes,
        lacking={} if higher else {"score": "`direction: higher_is_better`. Where lower is better, use 'loss'"},
    )


def _assumed_direction(columns: Sequence[str]) -> str:
    """Reading a score as a loss would pass the worse model, so a name that sounds like one stops the gate."""
    for name in columns:
        words = {word.lower().removesuffix("s") for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+|(?<=[fF])1", name)}
        words |= set(re.split(r"[\W_]+", name.lower()))
        if words & _SCORE_WORDS and not words & _LOSS_WORDS:
            raise GateError(f"Is a higher or a lower '{name}' better? Put {_SAY_WHICH}.")
    return f"No direction is stated, so '{columns[0]}' is read as a loss: lower is better. Put {_SAY_WHICH}."


def _extremes(table: Table, columns: Sequence[str]) -> tuple[float, float]:
    """Of the finite values. The scan points at the others."""

    def summarize(batch: pl.DataFrame) -> tuple[float, float]:
        values = np.concatenate([numbers(batch[name]) for name in columns])
        values = values[np.isfinite(values)]
        return float(values.min(initial=np.inf)), float(values.max(initial=-np.inf))

    return table.fold(columns, summarize, lambda a, b: (min(a[0], b[0]), max(a[1], b[1]))) if columns else (0.0, 0.0)
