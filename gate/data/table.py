"""A table is anything that can hand its rows, batch by batch, to a function whose results merge."""

import math
import operator
import os
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import polars as pl

S = TypeVar("S")
T = TypeVar("T")
Summarize = Callable[[pl.DataFrame], S]
Keys = Sequence[tuple[str, str]]
"""The columns to join by, as each of two tables names them."""
Derived = tuple[str, Callable[[pl.Series], pl.Series]]
"""The column that it is computed from, and how."""

ROW = "__gate_row"
"""A column of each batch that counts the table's rows from 1, where they have an order."""

_BATCH_ROWS = 2**16
_BATCH_CELLS = 2**22
BATCH_BYTES = 2**25
HEAD_ROWS = 2000
_LARGE_ROWS = 3_000_000
_PROGRESS_CELLS = 50_000_000
WORKERS = min(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1, 8)


def batch_rows(columns: int) -> int:
    return max(min(_BATCH_ROWS, _BATCH_CELLS // max(columns, 1)), 1024)


def _may_be_long(dtype: pl.DataType) -> bool:
    return dtype in (pl.String, pl.Binary) or dtype.is_nested()


def rebatched(pieces: Iterable[pl.DataFrame], schema: dict[str, pl.DataType], size: int) -> Iterator[pl.DataFrame]:
    """Batches of one size, however the rows are stored, unless the rows are very long. There is at least one."""
    waiting, held, weight, any_yet = [pl.DataFrame(schema=schema)], 0, 0.0, False
    long = [name for name, dtype in schema.items() if _may_be_long(dtype)]
    for piece in pieces:
        waiting.append(piece)
        held, weight = held + len(piece), weight + (piece[long].estimated_size() if long else 0)
        step = size if weight <= BATCH_BYTES else max(min(size, int(held * BATCH_BYTES / weight)), 1)
        if held >= step:
            frame = pl.concat(waiting)
            yield from (frame.slice(start, step) for start in range(0, held - step + 1, step))
            waiting, held, weight, any_yet = [frame.tail(held % step)], held % step, weight * (held % step) / held, True
    if held or not any_yet:
        yield pl.concat(waiting)


def in_parallel(work: Callable[[T], S], items: Iterable[T]) -> Iterator[S]:
    """The results in order. Unlike a pool's own map, it takes only a few items ahead, so memory stays bounded."""
    with ThreadPoolExecutor(WORKERS) as pool:
        running: deque[Future[S]] = deque()
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > WORKERS:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


class Table(ABC):
    name: str
    schema: pl.Schema

    @abstractmethod
    def fold(self, columns: Sequence[str], summarize: Summarize[S], merge: Callable[[S, S], S]) -> S:
        """Summarises each batch and merges the summaries. A table without rows is one empty batch."""

    @abstractmethod
    def by_group(self, key: str, columns: Sequence[str], reduce: Summarize[pl.DataFrame]) -> "Table":
        """The table that `reduce` makes. It is given all the rows of a key at once, maybe with other keys' rows."""

    @abstractmethod
    def joined(self, other: "Table", keys: Keys, names: dict[str, str]) -> "Table":
        """With the other table's columns, renamed by `names`, matched one to one by key or else by position."""

    def head(self, columns: Sequence[str], rows: int = HEAD_ROWS) -> pl.DataFrame:
        """A few rows, to see whether a column is worth a pass."""
        return self.fold(columns, lambda batch: batch.select(columns).head(rows), lambda first, _: first)

    def row_bytes(self, columns: Sequence[str]) -> int:
        """What the text and the lists of a first row take, as a power of two, so that row order hardly matters."""
        long = [name for name in columns if _may_be_long(self.schema[name])]
        first = self.head(long) if long else pl.DataFrame()
        return 1 << round(math.log2(first.estimated_size() / max(len(first), 1) + 1))

    def collect(self, columns: Sequence[str]) -> pl.DataFrame:
        pieces: list[pl.DataFrame] = self.fold(columns, lambda batch: [batch.select(columns)], operator.iadd)
        return pl.concat(pieces)


@dataclass
class LocalTable(Table):
    name: str
    schema: pl.Schema
    rows: int
    read: Callable[[Sequence[str]], Iterable[pl.DataFrame]]

    @classmethod
    def of(cls, name: str, frame: pl.DataFrame) -> "LocalTable":
        return cls(name, frame.schema, len(frame), lambda columns: [frame.select(columns)])

    def _batch_rows(self, columns: Sequence[str]) -> int:
        """Larger batches are quicker, and a large table's samples take more memory than they do anyway."""
        return batch_rows(len(columns)) * (3 if self.rows > _LARGE_ROWS else 1)

    def batches(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        first, schema = 1, {name: self.schema[name] for name in columns}
        for batch in rebatched(self.read(columns), schema, self._batch_rows(columns)):
            yield batch.with_row_index(ROW, first)
            first += len(batch)

    def head(self, columns: Sequence[str], rows: int = HEAD_ROWS) -> pl.DataFrame:
        return next(rebatched(self.read(columns), {name: self.schema[name] for name in columns}, rows))

    def with_derived(self, derived: Mapping[str, Derived]) -> "LocalTable":
        """With further columns, or other values for some that it has. Each is computed from one stored column."""

        def read(columns: Sequence[str]) -> Iterator[pl.DataFrame]:
            sources = dict.fromkeys(derived[name][0] if name in derived else name for name in columns)
            for piece in self.read(list(sources)):
                yield piece.with_columns(made(piece, columns))[list(columns)]

        def made(piece: pl.DataFrame, columns: Iterable[str]) -> list[pl.Series]:
            return [derived[name][1](piece[derived[name][0]]).alias(name) for name in columns if name in derived]

        if not derived:
            return self
        types = {column.name: column.dtype for column in made(pl.DataFrame(schema=self.schema), derived)}
        return LocalTable(self.name, pl.Schema({**self.schema, **types}), self.rows, read)

    def fold(self, columns: Sequence[str], summarize: Summarize[S], merge: Callable[[S, S], S]) -> S:
        summaries = self._summaries(list(dict.fromkeys(columns)), summarize)
        total = next(summaries)
        for summary in summaries:  # in row order, so that the number of threads does not change any sum
            total = merge(total, summary)
        return total

    def _summaries(self, columns: Sequence[str], summarize: Summarize[S]) -> Iterator[S]:
        batches: Iterable[pl.DataFrame] = self.batches(columns)
        if self.rows * len(columns) > _PROGRESS_CELLS:
            from tqdm import tqdm

            total = -(-self.rows // self._batch_rows(columns))
            batches = tqdm(batches, "Reading", total, leave=False, unit="batch", delay=1, disable=None)
        return in_parallel(summarize, batches)

    def by_group(self, key: str, columns: Sequence[str], reduce: Summarize[pl.DataFrame]) -> Table:
        return LocalTable.of(self.name, reduce(self.collect(columns)))

    def joined(self, other: Table, keys: Keys, names: dict[str, str]) -> Table:
        from gate.data.join import aligned

        added = aligned(self, other, keys, list(names)).rename(names)

        def read(columns: Sequence[str]) -> Iterator[pl.DataFrame]:
            done = 0
            for piece in self.read([name for name in columns if name not in added] or self.schema.names()[:1]):
                yield piece.with_columns(added.slice(done, len(piece))).select(columns)
                done += len(piece)

        return LocalTable(self.name, pl.Schema({**self.schema, **added.schema}), self.rows, read)
