"""Has a fitted model score the table."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from gate.core.objects import Array
from gate.core.problems import GateError
from gate.data.names import Finder, is_excluded
from gate.data.table import LocalTable
from gate.inputs.models import Scorer, predict
from gate.policy.model import Policy

_PROBES = 200
_ROUNDING = 1.01  # a support vector machine's probabilities are only nearly in the order of its decisions


@dataclass(frozen=True)
class Outputs:
    values: Any
    threshold: tuple[str, float] | None
    """A label and the probability from which the model decides on it, where that is not a half."""


def one_score(scorer: Scorer, positive: str | None) -> Scorer:
    """Outside classification, as in ranking by the chance of a click, a classifier gives one probability."""
    if not scorer.classes:
        return scorer
    return replace(scorer, function=lambda frame: predict(scorer, frame, positive), classes=None)


def score(table: LocalTable, scorer: Scorer, policy: Policy, data: Any, no_features: Collection[str]) -> Outputs:
    """`data` is the table as the caller gave it."""
    import pandas as pd

    columns, structs = policy.columns, tuple(f"{name}." for name, kind in table.schema.items() if kind == pl.Struct)
    names = [name for name in table.schema if not is_excluded(name, columns.exclude)]  # an excluded key holds hashes
    stored = [name for name in names if name not in no_features and not name.startswith(structs)]
    finder = Finder(table.name, names, columns.exclude)
    offered = names if scorer.features else columns.features or stored
    wanted = [finder.find(name, "The model's features: ") for name in scorer.reads(offered)]
    finder.done()
    if not wanted or not table.rows:
        raise GateError(f"{table.name} has no features or no rows for the model to score. Pass them as the table.")
    frames = (batch[wanted].to_pandas() for batch in table.batches(wanted))
    if isinstance(data, pd.DataFrame) and set(wanted) <= (labels := {str(c): c for c in data.columns}).keys():
        frames = (frame for frame in [data[[labels[name] for name in wanted]]])  # the very types that the model knows
    parts, decisions = [], []
    for frame in frames:
        parts.append(scorer.outputs(frame))
        if scorer.decide and scorer.classes and policy.threshold is None:
            decisions.append(_decisions(scorer, frame, np.asarray(parts[-1])[:, -1]))
    named = hasattr(parts[0], "iloc") and not scorer.classes
    values = pd.concat(parts, ignore_index=True) if named else np.concatenate(parts)
    return Outputs(values, _threshold(scorer.classes or (), values, np.concatenate(decisions)) if decisions else None)


def _decisions(scorer: Scorer, frame: Any, chance: Array) -> Array:
    """Where a binary model decides on its second class.

    A threshold other than a half shows first on the rows beside a half. So most models are asked about few rows.
    """
    assert scorer.decide
    assert scorer.classes
    decider, second = replace(scorer, function=scorer.decide), scorer.classes[1]

    def asked(rows: Any) -> Array:
        return np.asarray(np.asarray(decider.outputs(rows)).ravel().astype(str) == second)

    likelier, order = chance > 0.5, np.argsort(chance)
    half = int(np.count_nonzero(~likelier))
    probes = np.union1d(order[max(half - _PROBES, 0) : half + _PROBES], order[:: len(order) // _PROBES + 1])
    return likelier if (asked(frame.iloc[probes]) == likelier[probes]).all() else asked(frame)


def _threshold(classes: Sequence[str], chances: Array, second: Array) -> tuple[str, float] | None:
    """Read off the decisions, so that it is found however the model is wrapped. It is given for the rarer class."""
    if (second == (chances[:, -1] > 0.5)).all() or not np.isfinite(chances).all():
        return None
    rarer = int(chances[:, 1].mean() <= chances[:, 0].mean())
    chance, chosen = chances[:, rarer].astype(float), second == rarer
    low, high = chance[~chosen].max(initial=0), chance[chosen].min(initial=np.nextafter(1, 2))
    if low > high * _ROUNDING:
        raise GateError(
            "A model's `predict` follows no one threshold on its probabilities. To judge its decisions, give a "
            "function that returns them. To judge its probabilities, set `threshold` in the policy."
        )
    # Any value between the two gives the same decisions. The roundest is most likely the one that was set.
    middles = (round(float(low + high) / 2, places) for places in range(1, 16))
    return classes[rarer], next((value for value in middles if low + 1e-15 < value < high - 1e-15), float(high))
