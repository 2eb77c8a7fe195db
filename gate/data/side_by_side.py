"""Several jobs on one table, which is read once for them all.

Each job is plain code that folds a table, and runs in its own thread. A fold waits until every other job has asked for
one too, or has ended. Then one pass over the table answers them all.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from queue import SimpleQueue
from threading import Lock
from typing import Any

import polars as pl

from gate.data.table import Keys, S, Summarize, T, Table


@dataclass(frozen=True)
class _Fold:
    columns: Sequence[str]
    summarize: Summarize[Any]
    merge: Callable[[Any, Any], Any]
    answer: Future[Any] = field(default_factory=Future)


class _Shared(Table):
    """What the jobs see of the table. Each asks for one fold at a time."""

    def __init__(self, table: Table) -> None:
        self.table, self.name, self.schema = table, table.name, table.schema
        self.asked: SimpleQueue[_Fold | None] = SimpleQueue()  # None is a job that has ended
        self.turn = Lock()  # jobs take turns, since they may call a user's model and have threads of their own
        self.closed: Future[None] = Future()

    def run(self, job: Callable[[Table], T]) -> T:
        try:
            with self.turn:
                return job(self)
        finally:
            self.asked.put(None)

    def fold(self, columns: Sequence[str], summarize: Summarize[S], merge: Callable[[S, S], S]) -> S:
        self.asked.put(fold := _Fold(columns, summarize, merge))
        self.turn.release()
        wait([fold.answer, self.closed], return_when=FIRST_COMPLETED)
        self.turn.acquire()
        if self.closed.done():
            raise CancelledError
        summary: S = fold.answer.result()
        return summary

    def by_group(self, key: str, columns: Sequence[str], reduce: Summarize[pl.DataFrame]) -> Table:
        return self.table.by_group(key, columns, reduce)

    def joined(self, other: Table, keys: Keys, names: dict[str, str]) -> Table:
        return self.table.joined(other, keys, names)


def side_by_side(table: Table, jobs: Sequence[Callable[[Table], T]]) -> list[Future[T]]:
    """Each job's outcome, once all have ended. If a pass itself fails, they all stop and its error is raised."""
    shared = _Shared(table)
    with ThreadPoolExecutor(len(jobs)) as pool:
        try:
            outcomes, running = [pool.submit(shared.run, job) for job in jobs], len(jobs)
            while folds := list(filter(None, [shared.asked.get() for _ in range(running)])):
                for fold, summary in zip(folds, _one_pass(table, folds), strict=True):
                    fold.answer.set_result(summary)
                running = len(folds)
        finally:
            shared.closed.set_result(None)
    return outcomes


def _one_pass(table: Table, folds: Sequence[_Fold]) -> list[Any]:
    asked = {name for fold in folds for name in fold.columns}
    # Spark sends the two functions below to its executors, so they must not hold the futures.
    parts = [(asked - set(fold.columns), fold.summarize) for fold in folds]
    merges = [fold.merge for fold in folds]

    def summarize(batch: pl.DataFrame) -> list[Any]:
        return [own(batch.drop(others)) for others, own in parts]

    def merge(left: list[Any], right: list[Any]) -> list[Any]:
        return [own(ours, theirs) for own, ours, theirs in zip(merges, left, right, strict=True)]

    return table.fold(sorted(asked), summarize, merge)
