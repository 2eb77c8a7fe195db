"""Has a fitted model score the table."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from gate.core.problems import GateError
from gate.data.names import Finder
from gate.data.table import LocalTable
from gate.inputs.models import Scorer, predict
from gate.policy.model import Policy


def one_score(scorer: Scorer, positive: str | None) -> Scorer:
    """Outside classification, as in ranking by the chance of a click, a classifier gives one probability."""
    if not scorer.classes:
        return scorer
    return replace(scorer, function=lambda frame: predict(scorer, frame, positive), classes=None)


def own_threshold(scorer: Scorer) -> tuple[str, float] | None:
    if scorer.threshold is None or not scorer.classes:
        return None
    return scorer.positive or scorer.classes[-1], scorer.threshold


def score(table: LocalTable, scorer: Scorer, policy: Policy, data: Any, no_features: Collection[str]) -> Any:
    """The model's outputs for every row. `data` is the table as the caller gave it."""
    import pandas as pd

    columns, names = policy.columns, table.schema.names()
    finder = Finder(table.name, names, columns.exclude)
    offered = names if scorer.features else columns.features or [name for name in names if name not in no_features]
    wanted = [finder.find(name, "The model's features: ") for name in scorer.reads(offered)]
    finder.done()
    if not wanted or not table.rows:
        raise GateError(f"{table.name} has no features or no rows for the model to score. Pass them as the table.")
    if isinstance(data, pd.DataFrame) and set(wanted) <= (labels := {str(c): c for c in data.columns}).keys():
        parts = [scorer.outputs(data[[labels[name] for name in wanted]])]  # with the very types that the model knows
    else:
        parts = [scorer.outputs(batch[wanted].to_pandas()) for batch in table.batches(wanted)]
    named = hasattr(parts[0], "iloc") and not scorer.classes
    return pd.concat(parts, ignore_index=True) if named else np.concatenate(parts)
