"""Hundreds of classes: the probabilities are read once, and every later pass reads their digest in their place."""

import operator
from dataclasses import replace

import numpy as np
import polars as pl

from gate.core import limits
from gate.core.objects import BASELINE
from gate.core.wording import listing
from gate.data.matrices import list_width, matrix
from gate.data.table import LocalTable, Table, in_parallel
from gate.tasks.classification.digest import Digest, digest_of
from gate.tasks.classification.outputs import Output
from gate.tasks.classification.task import Classification

_FEWEST_CLASSES = 200
_FEWEST_CELLS = 10_000_000
_BLOCK_CELLS = 2**22


def digested(table: Table, task: Classification) -> tuple[Table, Classification]:
    """Both as they were, unless the matrices are large and no rule needs them whole."""
    classes = len(task.classes)
    if not isinstance(table, LocalTable) or task.every_probability or classes < _FEWEST_CLASSES:
        return table, task
    if table.rows * classes < _FEWEST_CELLS or table.rows > limits.EXACT_OBJECTS:
        return table, task
    wide = {name: saved for name, saved in task.saved.items() if saved.form != "labels"}
    others = table.schema.keys() - set(task.columns)
    # The search for a baseline that nobody named compares whole matrices.
    may_hold_one = len(others) >= classes or any(list_width(table, name) == classes for name in others)
    if not wide or (BASELINE not in task.models and may_hold_one):
        return table, task
    digests = {_title(saved): pl.Series(np.array(_digest(table, task, saved)).T) for saved in wide.values()}
    replaced = {column for saved in wide.values() for column in saved.columns}
    narrow = replace(
        table, schema=pl.Schema({name: kind for name, kind in table.schema.items() if name not in replaced})
    )
    joined = narrow.joined(LocalTable.of(table.name, pl.DataFrame(digests)), [], {name: name for name in digests})
    saved = {**task.saved, **{name: replace(one, form="digest", columns=[_title(one)]) for name, one in wide.items()}}
    return joined, replace(task, saved=saved, models={name: one.columns for name, one in saved.items()})


def _title(saved: Output) -> str:
    return listing(saved.columns, 2) if len(saved.columns) > 1 else saved.columns[0]


def _digest(table: LocalTable, task: Classification, saved: Output) -> Digest:
    if len(saved.columns) == len(task.classes) and saved.form == "probabilities" and not task.top:
        return _by_columns(table, task, saved)

    @np.errstate(all="ignore")  # the scan refuses faulty rows
    def of_rows(batch: pl.DataFrame) -> list[Digest]:
        scores = saved.probabilities(batch, len(task.classes))
        return [digest_of(scores, task.shared(batch)["target"], ranks=bool(task.top))]

    parts = table.fold([task.target, *saved.columns], of_rows, operator.iadd)
    return Digest(*map(np.concatenate, zip(*parts, strict=True)))


def _by_columns(table: LocalTable, task: Classification, saved: Output) -> Digest:
    """A few classes at a time, since a Parquet reader holds a page of every column that it is reading."""
    target = task.shared(table.collect([task.target]))["target"]
    columns = [column for _, column in sorted(zip(saved.places, saved.columns, strict=True))]
    step = max(_BLOCK_CELLS // table.rows, 1)

    @np.errstate(all="ignore")
    def of_block(first: int) -> Digest:
        block = columns[first : first + step]
        return digest_of(matrix(pl.concat(table.read(block)), block), target - first)

    firsts = range(0, len(columns), step)
    blocks = zip(in_parallel(of_block, firsts), firsts, strict=True)
    found, _ = next(blocks)
    for later, first in blocks:
        found = found.merge(later, first)
    return found
