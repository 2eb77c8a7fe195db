"""Evaluations of generative models: verdicts in words, and several samples for each question."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from gate.core.problems import GateError
from gate.core.wording import counted, listing
from gate.data.table import LocalTable, Table
from gate.data.values import TEXT, is_plain, numbers
from gate.tasks.base import MISSING_PREDICTION, Fault, is_missing, number_faults

_VERDICTS = {"pass": 1, "passed": 1, "correct": 1, "success": 1, "fail": 0, "failed": 0, "incorrect": 0, "failure": 0}


def with_verdicts_as_numbers(table: Table, models: Sequence[str]) -> Table:
    """`pass` is 1 and `fail` is 0."""
    worded = [name for name in models if table.schema[name] in TEXT]
    if not worded or not isinstance(table, LocalTable):
        return table
    frame = table.collect(table.schema.names())
    words = [frame[name].cast(pl.String).str.strip_chars().str.to_lowercase() for name in worded]
    if not all(column.drop_nulls().is_in(list(_VERDICTS)).all() for column in words):
        return table
    return LocalTable.of(table.name, frame.with_columns(column.replace_strict(_VERDICTS) for column in words))


def by_question(table: Table, key: Sequence[str], models: Sequence[str]) -> Table:
    """Where ids repeat: each model's mean, and the features on which all the samples of a question agree.

    The third sample of one model has nothing to do with the third of another, so only questions can be paired.
    """
    if not key or not isinstance(table, LocalTable) or table.collect(key).n_unique() == table.rows:
        return table
    frame = table.collect([name for name, kind in table.schema.items() if is_plain(kind) or name in models])
    if problems := list(_faults(frame, key, models, table.name)):
        raise GateError(*problems)
    others = [name for name in frame.columns if name not in (*key, *models)]
    questions = frame.with_columns(pl.Series(name, numbers(frame[name])) for name in models).group_by(
        key, maintain_order=True
    )
    varies = questions.agg(pl.col(name).n_unique() > 1 for name in others)
    kept = [name for name in others if not varies[name].any()]
    means = questions.agg(*(pl.col(name).mean() for name in models), *(pl.col(name).first() for name in kept))
    return LocalTable.of(table.name, means)


def _faults(frame: pl.DataFrame, key: Sequence[str], models: Sequence[str], table: str) -> Iterator[str]:
    """A mean would hide them from the scan."""
    faults = [fault for name in models for fault in number_faults(frame[name], MISSING_PREDICTION)]
    faults += [Fault(f"'{name}' is empty", "Name every question.", is_missing(frame[name])) for name in key]
    for fault in faults:
        if len(rows := np.flatnonzero(fault.rows) + 1):
            yield f"{table}: {fault.what} in {counted(len(rows), 'row')} ({listing(rows.tolist(), 5)}). {fault.advice}"
