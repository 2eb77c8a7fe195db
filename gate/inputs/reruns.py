"""Leaves out a rerun that is really the candidate, as when `run-*.parquet` also matches the table being judged."""

import operator
from collections.abc import Mapping

import polars as pl

from gate.core.objects import RERUN
from gate.data.table import Table
from gate.inputs.roles import Model, columns_of
from gate.inputs.sources import role_of


def without_candidates(table: Table, models: Mapping[str, Model]) -> dict[str, Model]:
    """A candidate that counted as retraining noise would excuse its own errors."""
    reruns = [model for name, model in models.items() if role_of(name) == "reruns"]
    kept = {name: model for name, model in models.items() if role_of(name) != "reruns"}
    candidates = [model for name, model in kept.items() if role_of(name) == "prediction"]
    reruns = [rerun for rerun in reruns if not any(_are_equal(table, rerun, candidate) for candidate in candidates)]
    return kept | {f"{RERUN}{number}": model for number, model in enumerate(reruns, 1)}


def _are_equal(table: Table, first: Model, second: Model) -> bool:
    ours, theirs = (sorted(columns_of([model])) for model in (first, second))

    def equal(batch: pl.DataFrame) -> bool:
        return all(batch[one].equals(batch[other]) for one, other in zip(ours, theirs, strict=True))

    columns = list(dict.fromkeys([*ours, *theirs]))
    return len(ours) == len(theirs) and equal(table.head(columns)) and table.fold(columns, equal, operator.and_)
