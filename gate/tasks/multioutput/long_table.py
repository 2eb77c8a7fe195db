"""A view of a table with several outputs that has a row for each of its rows and outputs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import TypeVar

import numpy as np
import polars as pl

from gate.data.matrices import matrix
from gate.data.table import HEAD_ROWS, ROW, Keys, Summarize, Table, batch_rows

S = TypeVar("S")


@dataclass(frozen=True)
class Wide:
    """The target's or one model's values: a column for each output, or one column of lists of this width."""

    columns: Sequence[str]
    width: int | None = None


@dataclass(frozen=True)
class Unpivot:
    """Spark's executors get this, without the table."""

    size: int
    """The number of outputs."""
    stacked: Mapping[str, Wide]
    """By the view's column."""
    constants: Mapping[str, Sequence[str] | Sequence[float]]
    """The view's columns that have one value for each output, such as its name."""
    row: str | None
    """The view's column that numbers the table's rows, where they have no id."""

    def sources(self, columns: Sequence[str]) -> list[str]:
        """There is always one, so that a batch has its length."""
        stored = [name for name in columns if name not in (*self.constants, self.row)] or [next(iter(self.stacked))]
        return [part for name in stored for part in (self.stacked[name].columns if name in self.stacked else [name])]

    def __call__(self, columns: Sequence[str], batch: pl.DataFrame) -> pl.DataFrame:
        size = self.size
        rows = np.repeat(np.arange(len(batch), dtype=np.uint32), size)

        def column(name: str) -> pl.Series:
            if wide := self.stacked.get(name):
                return pl.Series(name, matrix(batch, wide.columns, wide.width).ravel(), pl.Float64)
            if name in self.constants:
                return pl.Series(name, self.constants[name]).gather(
                    np.tile(np.arange(size, dtype=np.uint32), len(batch))
                )
            return batch[ROW].cast(pl.Int64).alias(name).gather(rows) if name == self.row else batch[name].gather(rows)

        return pl.DataFrame([column(name) for name in dict.fromkeys([*[ROW] * (ROW in batch), *columns])])

    def summarize(
        self, columns: Sequence[str], summarize: Summarize[S], merge: Callable[[S, S], S], batch: pl.DataFrame
    ) -> S:
        """In parts that are no larger than a batch. The outputs of a row stay together."""
        step = max(batch_rows(len(columns)) // self.size, 1)
        parts = (batch.slice(start, step) for start in range(0, max(len(batch), 1), step))
        return reduce(merge, (summarize(self(columns, part)) for part in parts))


class LongTable(Table):
    def __init__(self, table: Table, unpivot: Unpivot) -> None:
        self.name, self._table, self._unpivot = table.name, table, unpivot
        wide = set(unpivot.sources(list(unpivot.stacked)))
        added = {name: pl.Series(values).dtype for name, values in unpivot.constants.items()}
        added |= {unpivot.row: pl.Int64()} if unpivot.row else {}
        kept = {name: kind for name, kind in table.schema.items() if name not in wide}
        self.schema = pl.Schema({**added, **dict.fromkeys(unpivot.stacked, pl.Float64()), **kept})

    def fold(self, columns: Sequence[str], summarize: Summarize[S], merge: Callable[[S, S], S]) -> S:
        sources = list(dict.fromkeys(self._unpivot.sources(columns)))
        return self._table.fold(sources, partial(self._unpivot.summarize, columns, summarize, merge), merge)

    def head(self, columns: Sequence[str], rows: int = HEAD_ROWS) -> pl.DataFrame:
        first = self._table.head(list(dict.fromkeys(self._unpivot.sources(columns))), rows)
        return self._unpivot(columns, first.with_row_index(ROW, 1)).select(columns).head(rows)

    def by_group(self, key: str, columns: Sequence[str], reduce: Summarize[pl.DataFrame]) -> Table:
        raise NotImplementedError("Only a ranking is reduced by group.")

    def joined(self, other: Table, keys: Keys, names: dict[str, str]) -> Table:
        raise NotImplementedError("Tables are joined before they are unpivoted.")
