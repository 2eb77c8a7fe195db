"""A Spark DataFrame as a table. Executors run the same batch-to-summary code as one machine does."""

import io
import json
import operator
import pickle
import re
import uuid
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import reduce
from itertools import groupby
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa

from gate.core.problems import GateError, without_secrets
from gate.core.wording import shorten
from gate.data.fields import Route, field_routes
from gate.data.join import FIRST_IDS, refuse_ids
from gate.data.names import Wanted
from gate.data.stored import from_arrow, settled_by_values, standardised
from gate.data.table import HEAD_ROWS, Keys, S, Summarize, Table, batch_rows, rebatched

_CHUNK = 2**22  # a summary travels in pieces, since the JVM copies a row several times
_PIECES = "owner string, place int, piece binary"
_MARK = "gate-problems"
_UNTYPED = re.compile(r"(?i)\.(csv|tsv|tab|txt|jsonl?|ndjson|xls[xm]?|ods|arrows?|feather|ipc)(\.\w+|#.*)?$")


def spark_frame(data: Any) -> Any:
    """A path or a table's name as a DataFrame. Formats such as CSV are left to the driver's own reader."""
    try:
        from pyspark.sql import SparkSession
    except ImportError:
        raise GateError(
            'Spark is not installed. Install the gate with its extra `spark`: pip install ".[spark]" in its checkout.'
        ) from None
    if not isinstance(data, str | Path) or _UNTYPED.search(name := str(data)):
        return data
    with _translated(name):
        spark = SparkSession.builder.appName("residual-gate").getOrCreate()
        if re.fullmatch(r"[\w.`]+", name) and not Path(name).exists() and not name.endswith((".parquet", ".orc")):
            return spark.table(name)
        if "://" not in name and any(Path(name).parent.glob(Path(name).name)):
            name = str(Path(name).absolute())  # Spark's own working folder may be another
        if Path(name, "_delta_log").exists():
            return spark.read.format("delta").load(name)
        return spark.read.orc(name) if name.endswith(".orc") else spark.read.parquet(name)


def open_spark(frame: Any, wanted: Wanted, name: str = "the Spark table") -> "SparkTable":
    from pyspark.sql import functions as sql
    from pyspark.sql.pandas.types import to_arrow_schema

    def stored(field: Any) -> Any:
        column = sql.col(_quoted(field.name))
        return sql.unwrap_udt(column).alias(field.name) if field.dataType.simpleString() == "vector" else column

    def column(name: str, route: Route) -> Any:
        found = sql.col(".".join(map(_quoted, route)))
        return (
            sql.when(found.isNotNull(), sql.xxhash64(found.cast("string"))) if wanted.hashed(name) else found
        ).alias(name)

    def no_rows(frame: Any) -> pl.DataFrame:
        return from_arrow(pa.Table.from_batches([], to_arrow_schema(frame.schema)))

    with _translated(name):
        kept = set(wanted.usable(frame.columns, name))
        fields = [f for f in frame.schema if not f.dataType.simpleString().startswith(("matrix", "variant"))]
        frame = frame.select(*(stored(field) for field in fields if field.name in kept))
        routes = field_routes(standardised(no_rows(frame)).schema, wanted, name)
        frame = frame.select(*(column(*item) for item in routes.items()))
        empty = no_rows(frame)
        types = dict(standardised(empty).schema)
        if unsettled := [name for name, dtype in empty.schema.items() if settled_by_values(dtype)]:
            types |= standardised(from_arrow(frame.select(*map(_quoted, unsettled)).limit(HEAD_ROWS).toArrow())).schema
    return SparkTable(name, pl.Schema(types), frame)


@dataclass
class SparkTable(Table):
    name: str
    schema: pl.Schema
    frame: Any

    def fold(self, columns: Sequence[str], summarize: Summarize[S], merge: Callable[[S, S], S]) -> S:
        """A tree of three levels: each partition, a shuffle of their summaries, and the driver."""
        schema = {name: self.schema[name] for name in columns}

        def leaves(batches: Iterable[Any]) -> Iterator[Any]:
            with _marking():
                yield from _packed((summarize(frame) for frame in _frames(batches, schema) if len(frame)), merge)

        def branches(batches: Iterable[Any]) -> Iterator[Any]:
            with _marking():
                yield from _packed(_unpacked(batches), merge)

        with _translated(self.name):
            summaries = self._numbered(schema).mapInArrow(leaves, _PIECES)
            merged = summaries.repartition("owner").sortWithinPartitions("owner", "place").mapInArrow(branches, _PIECES)
            pieces = merged.toArrow().to_batches()
        return reduce(merge, _unpacked(pieces), summarize(pl.DataFrame(schema=schema)))

    def head(self, columns: Sequence[str], rows: int = HEAD_ROWS) -> pl.DataFrame:
        with _translated(self.name):
            batches = self._numbered(columns).limit(rows).toArrow().to_batches()
        return next(_frames(batches, {name: self.schema[name] for name in columns}))

    def _numbered(self, columns: Iterable[str]) -> Any:
        """Named c0, c1 and so on, since mapInArrow takes dots and backticks in a name for syntax."""
        return self.frame.selectExpr(*(f"{_quoted(name)} as c{index}" for index, name in enumerate(columns)))

    def by_group(self, key: str, columns: Sequence[str], reduce: Summarize[pl.DataFrame]) -> Table:
        from pyspark.sql.pandas.types import from_arrow_schema

        schema = {name: self.schema[name] for name in columns}

        def reduced(batches: Iterable[Any]) -> Iterator[Any]:
            waiting = pl.DataFrame(schema=schema)
            with _marking():
                for frame in _frames(batches, schema):
                    frame = pl.concat([waiting, frame])
                    last = frame[key].eq_missing(frame[key].tail(1))  # its rows may go on in the next batch
                    waiting = frame.filter(last)
                    yield from _to_arrow(reduce(frame.filter(~last))).to_batches()
                yield from _to_arrow(reduce(waiting)).to_batches()

        with _translated(self.name):
            made = from_arrow_schema(_to_arrow(reduce(pl.DataFrame(schema=schema))).schema)
            by = f"c{list(schema).index(key)}"
            together = self._numbered(schema).repartition(by).sortWithinPartitions(by)
            kept = together.mapInArrow(reduced, made).persist()  # or every pass would shuffle again
        table = open_spark(kept, Wanted(), self.name)
        weakref.finalize(table, _release, kept).atexit = False
        return table

    def joined(self, other: Table, keys: Keys, names: dict[str, str]) -> Table:
        from pyspark.sql import functions as sql

        if not keys:
            raise GateError("A Spark table has no row order, so `join: position` has no meaning. Join by an id.")
        with _translated(other.name):
            if not isinstance(other, SparkTable):
                local = _to_arrow(other.collect(list(dict.fromkeys([*(key for _, key in keys), *names]))))
                other = open_spark(self.frame.sparkSession.createDataFrame(local), Wanted(), other.name)
            sides = zip(*(_comparable(self, other, pair) for pair in keys), strict=True)
            ids = [parts[0] if len(parts) == 1 else _as_one(parts) for parts in sides]
            left = self.frame.withColumn("__gate_id", ids[0])
            renamed = (sql.col(_quoted(old)).alias(new) for old, new in names.items())
            right = other.frame.select(ids[1].alias("__gate_id"), *renamed)
            _one_to_one(left, right, self.name, "the baseline table" if other.name == self.name else other.name)
            return open_spark(left.join(right, "__gate_id").drop("__gate_id"), Wanted(), self.name)


def _comparable(left: Table, right: Table, key: tuple[str, str]) -> list[Any]:
    from pyspark.sql import functions as sql

    types, ids = (left.schema[key[0]], right.schema[key[1]]), [sql.col(_quoted(name)) for name in key]
    if types[0] == types[1]:
        return ids
    # Spark writes a large float as 1.0E7, so a whole one goes by way of a long.
    ids = [
        sql.when(i == i.try_cast("long"), i.try_cast("long").cast("string")).otherwise(i.cast("string"))
        if t.is_float()
        else i
        for i, t in zip(ids, types, strict=True)
    ]
    texts = [column.cast("string") for column in ids]
    return [
        sql.regexp_replace(i, " 00:00:00$", "") if t == pl.Datetime else i for i, t in zip(texts, types, strict=True)
    ]


def _as_one(parts: Sequence[Any]) -> Any:
    from pyspark.sql import functions as sql

    return sql.when(
        reduce(operator.and_, (part.isNotNull() for part in parts)),
        sql.to_json(sql.struct(*(part.alias(str(place)) for place, part in enumerate(parts)))),
    )


def _one_to_one(left: Any, right: Any, *names: str) -> None:
    from pyspark.sql import functions as sql

    sides = [
        f.select("__gate_id", sql.lit(1 - i).alias("n0"), sql.lit(i).alias("n1")) for i, f in enumerate((left, right))
    ]
    counts = sides[0].union(sides[1]).groupBy("__gate_id").agg(sql.sum("n0").alias("n0"), sql.sum("n1").alias("n1"))
    wrong = counts.where("n0 != 1 or n1 != 1 or __gate_id is null")
    if wrong.isEmpty():
        return
    for side, name in enumerate(names):
        empty = wrong.where("__gate_id is null").first()
        refuse_ids(name, "empty", empty[f"n{side}"] if empty else 0, [])
    for fault, side, test in (
        ("repeated", 0, "> 1"),
        ("repeated", 1, "> 1"),
        ("absent", 1, "= 0"),
        ("absent", 0, "= 0"),
    ):
        found = wrong.where(f"n{side} {test}")
        refuse_ids(names[side], fault, found.count(), [row[0] for row in found.orderBy("__gate_id").take(FIRST_IDS)])


def _quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def _frames(batches: Iterable[Any], schema: dict[str, pl.DataType]) -> Iterator[pl.DataFrame]:
    pieces = (standardised(from_arrow(batch.rename_columns(list(schema))), schema) for batch in batches)
    return rebatched(pieces, schema, batch_rows(len(schema)))


def _to_arrow(frame: pl.DataFrame) -> Any:
    """In types that Spark has."""
    unsigned = pl.col(pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64).cast(pl.Int64, wrap_numerical=True)
    table = frame.with_columns(unsigned, pl.col(pl.Categorical).cast(pl.String)).to_arrow()
    return table.cast(pa.schema([f.with_type(pa.string()) if f.type == pa.large_string() else f for f in table.schema]))


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """Polars serialises while it holds the GIL, and deadlocks if that frees memory that Python owns.

        A clone is serialised instead, so the original keeps that memory alive.
        """
        if isinstance(value, pl.DataFrame):
            return _frame, (value.clone().serialize(),)
        return NotImplemented


def _frame(data: bytes) -> pl.DataFrame:
    return pl.DataFrame.deserialize(io.BytesIO(data))


def _packed(summaries: Iterator[S], merge: Callable[[S, S], S]) -> Iterator[Any]:
    for first in summaries:
        _Pickler(written := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(reduce(merge, summaries, first))
        data, owner = written.getvalue(), uuid.uuid4().hex
        for place, start in enumerate(range(0, len(data), _CHUNK)):
            columns = {
                "owner": [owner],
                "place": pa.array([place], pa.int32()),
                "piece": [data[start : start + _CHUNK]],
            }
            yield pa.RecordBatch.from_pydict(columns)


def _unpacked(batches: Iterable[Any]) -> Iterator[Any]:
    rows = (row for batch in batches for row in zip(batch["owner"], batch["piece"], strict=True))
    for _, pieces in groupby(rows, lambda row: row[0].as_py()):
        yield pickle.loads(b"".join(piece.as_buffer() for _, piece in pieces))


def _release(frame: Any) -> None:
    with suppress(Exception):  # the session may have been stopped, which frees the rows too
        frame.unpersist()


@contextmanager
def _marking() -> Iterator[None]:
    """On an executor: an error reaches the driver only as text, so the gate's own problems are marked in it."""
    try:
        yield
    except GateError as error:
        raise RuntimeError(f"<{_MARK}>{json.dumps([error.problems, error.private])}</{_MARK}>") from None


@contextmanager
def _translated(name: str) -> Iterator[None]:
    """On the driver: the cause in one line, in place of a Java stack trace."""
    try:
        yield
    except GateError:
        raise
    except Exception as error:
        if marked := re.search(rf"<{_MARK}>(\[\[\".*?)</{_MARK}>", str(error)):
            problems, private = json.loads(marked[1])
            found = GateError(*problems)
            found.private = private
            raise found from None
        causes = re.findall(r"(?m)^(?:Caused by: |: )?(?:[\w.]+(?:Error|Exception): |(?=\[[A-Z_.]+\]))(.+)", str(error))
        cause = causes[-1] if causes else str(error).partition("\n")[0]
        raise GateError(without_secrets(f"Spark could not read {name}: {shorten(cause, 300)}")) from None
