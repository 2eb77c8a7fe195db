"""A Spark DataFrame as a table. Executors run the same batch-to-summary code as one machine does."""

import weakref
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import polars as pl
import pyarrow as pa
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from gate.core.problems import GateError
from gate.data.fields import Route, field_routes
from gate.data.names import Wanted
from gate.data.spark_join import ID, ids, refuse_unmatched
from gate.data.spark_tasks import frames, gathered, marking, quoted, to_arrow, translated
from gate.data.stored import from_arrow, settled_by_values, standardised
from gate.data.table import HEAD_ROWS, Keys, S, Summarize, Table, batch_rows, rebatched

Schema = dict[str, pl.DataType]
_PARTS_OF_A_TASK = 8
_TASKS_WITHOUT_A_SHUFFLE = 64


class UnreadableError(Exception):
    """An executor's Python cannot read what Spark itself may, as when only Spark has the credentials."""


@dataclass(frozen=True)
class Parts:
    """Files that the executors read themselves. Handing rows from the JVM to Python takes longer than all the rest."""

    count: int
    columns: Collection[str]
    read: Callable[[int, Schema], Iterable[pl.DataFrame]]

    def numbers(self, spark: Any) -> tuple[Any, int]:
        """A frame of the parts' numbers, and how many tasks share them."""
        tasks = min(self.count, max(spark.sparkContext.defaultParallelism, self.count // _PARTS_OF_A_TASK))
        return spark.range(self.count, numPartitions=tasks), tasks

    def frames(self, numbers: Iterable[Any], schema: Schema, rows: int) -> Iterator[pl.DataFrame]:
        places = (place for batch in numbers for place in batch["id"].to_pylist())
        return rebatched((piece for place in places for piece in self.read(place, schema)), schema, rows)


def open_spark(frame: Any, wanted: Wanted, name: str, parts: Parts | None = None) -> "SparkTable":
    def stored(field: Any) -> Any:
        column = sql.col(quoted(field.name))
        return sql.unwrap_udt(column).alias(field.name) if field.dataType.simpleString() == "vector" else column

    def column(name: str, route: Route) -> Any:
        found = sql.col(".".join(map(quoted, route)))
        hashed = sql.when(found.isNotNull(), sql.xxhash64(found.cast("string"))) if wanted.hashed(name) else found
        return hashed.alias(name)

    def no_rows(frame: Any) -> pl.DataFrame:
        return from_arrow(pa.Table.from_batches([], to_arrow_schema(frame.schema)))

    with translated(name):
        kept = set(wanted.usable(frame.columns, name))
        fields = [f for f in frame.schema if not f.dataType.simpleString().startswith(("matrix", "variant"))]
        frame = frame.select(*(stored(field) for field in fields if field.name in kept))
        routes = field_routes(standardised(no_rows(frame)).schema, wanted, name)
        frame = frame.select(*(column(*item) for item in routes.items()))
        empty = no_rows(frame)
        types = dict(standardised(empty).schema)
        if unsettled := [name for name, dtype in empty.schema.items() if settled_by_values(dtype)]:
            types |= standardised(from_arrow(frame.select(*map(quoted, unsettled)).limit(HEAD_ROWS).toArrow())).schema
    parts = parts and replace(parts, columns={name for name in parts.columns if not wanted.hashed(name)})
    return SparkTable(name, pl.Schema(types), frame, parts)


def computed(
    source: Any, make: Callable[[Iterable[Any]], Iterable[pl.DataFrame]], empty: pl.DataFrame, wanted: Wanted, name: str
) -> "SparkTable":
    """The rows that executors make of the source's. They are cached for as long as the table lives."""

    def made(batches: Iterable[Any]) -> Iterator[Any]:
        with marking():
            for frame in make(batches):
                yield from to_arrow(frame).to_batches()

    with translated(name):
        kept = source.mapInArrow(made, from_arrow_schema(to_arrow(empty).schema)).persist()
    table = open_spark(kept, wanted, name)
    weakref.finalize(table, _release, kept).atexit = False
    return table


def _release(frame: Any) -> None:
    with suppress(Exception):  # the session may have been stopped, which frees the rows too
        frame.unpersist()


@dataclass
class SparkTable(Table):
    name: str
    schema: pl.Schema
    frame: Any
    parts: Parts | None = None
    sides: Sequence[Table] = ()
    """The tables that it joins, whose rows stay cached while it lives."""

    def fold(self, columns: Sequence[str], summarize: Summarize[S], merge: Callable[[S, S], S]) -> S:
        schema = {name: self.schema[name] for name in columns}
        found = self._from_parts(schema, summarize, merge)
        if found is None:
            with translated(self.name):
                found = gathered(
                    self.numbered(schema),
                    lambda batches: (summarize(frame) for frame in frames(batches, schema) if len(frame)),
                    merge,
                    shuffle=True,
                )
        return reduce(merge, found, summarize(pl.DataFrame(schema=schema)))

    def _from_parts(self, schema: Schema, summarize: Summarize[S], merge: Callable[[S, S], S]) -> Iterable[S] | None:
        """None if Spark must read the rows. On the executors, a summary is in a list, which is empty if they failed."""
        if (parts := self.parts) is None or not set(schema) <= set(parts.columns):
            return None

        def summaries(numbers: Iterable[Any]) -> Iterator[list[S]]:
            try:
                batches = parts.frames(numbers, schema, 2 * batch_rows(len(schema)))
                yield from ([summarize(batch)] for batch in batches if len(batch))
            except UnreadableError:
                yield []

        def merged(left: list[S], right: list[S]) -> list[S]:
            return [merge(left[0], right[0])] if left and right else []

        with translated(self.name):
            numbers, tasks = parts.numbers(self.frame.sparkSession)
            found = list(gathered(numbers, summaries, merged, shuffle=tasks > _TASKS_WITHOUT_A_SHUFFLE))
        if not all(found):
            self.parts = None
        return [summary for (summary,) in found] if all(found) else None

    def head(self, columns: Sequence[str], rows: int = HEAD_ROWS) -> pl.DataFrame:
        if self.sides and all(name in self.sides[0].schema for name in columns):  # which spares a shuffle
            return self.sides[0].head(columns, rows)
        schema = {name: self.schema[name] for name in columns}
        with translated(self.name):
            return next(frames(self.numbered(schema).limit(rows).toArrow().to_batches(), schema))

    def numbered(self, columns: Iterable[str]) -> Any:
        """Named c0, c1 and so on, since mapInArrow takes dots and backticks in a name for syntax."""
        return self.frame.selectExpr(*(f"{quoted(name)} as c{index}" for index, name in enumerate(columns)))

    def by_group(self, key: str, columns: Sequence[str], reduce: Summarize[pl.DataFrame]) -> Table:
        schema = {name: self.schema[name] for name in columns}

        def reduced(batches: Iterable[Any]) -> Iterator[pl.DataFrame]:
            waiting = pl.DataFrame(schema=schema)
            for frame in frames(batches, schema):
                frame = pl.concat([waiting, frame])
                last = frame[key].eq_missing(frame[key].tail(1))  # its rows may go on in the next batch
                waiting = frame.filter(last)
                yield reduce(frame.filter(~last))
            yield reduce(waiting)

        by = f"c{list(schema).index(key)}"
        together = self.numbered(schema).repartition(by).sortWithinPartitions(by)
        return computed(together, reduced, reduce(pl.DataFrame(schema=schema)), Wanted(), self.name)

    def joined(self, other: Table, keys: Keys, names: dict[str, str]) -> Table:
        if not keys:
            raise GateError("A Spark table has no row order, so `join: position` has no meaning. Join by an id.")
        with translated(other.name):
            if not isinstance(other, SparkTable):
                local = to_arrow(other.collect(list(dict.fromkeys([*(key for _, key in keys), *names]))))
                other = open_spark(self.frame.sparkSession.createDataFrame(local), Wanted(), other.name)
            ours, theirs = ids(self, other, keys)
            left = self.frame.withColumn(ID, ours)
            right = other.frame.select(
                theirs.alias(ID), *(sql.col(quoted(old)).alias(new) for old, new in names.items())
            )
            refuse_unmatched(left, right, self.name, "the baseline table" if other.name == self.name else other.name)
        schema = pl.Schema({**self.schema, **{new: other.schema[old] for old, new in names.items()}})
        return SparkTable(self.name, schema, left.join(right, ID).drop(ID), self.parts, (self, other))
