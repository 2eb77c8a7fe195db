"""What travels between Spark's executors and its driver: rows, summaries and errors."""

import io
import json
import pickle
import re
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import reduce
from itertools import groupby
from typing import Any

import polars as pl
import pyarrow as pa

from gate.core.problems import GateError, without_secrets
from gate.core.wording import shorten
from gate.data.stored import from_arrow, standardised
from gate.data.table import S, batch_rows, rebatched

_CHUNK = 2**22  # a summary travels in pieces, since the JVM copies a row several times
_PIECES = "owner string, place int, piece binary"
_MARK = "gate-problems"


def gathered(
    source: Any, summaries: Callable[[Iterable[Any]], Iterator[S]], merge: Callable[[S, S], S], *, shuffle: bool
) -> Iterator[S]:
    """Each partition merges its summaries, and a shuffle merges those of many. The driver gets the rest."""

    def leaves(batches: Iterable[Any]) -> Iterator[Any]:
        with marking():
            yield from _packed(summaries(batches), merge)

    def branches(batches: Iterable[Any]) -> Iterator[Any]:
        with marking():
            yield from _packed(_unpacked(batches), merge)

    pieces = source.mapInArrow(leaves, _PIECES)
    if shuffle:
        pieces = pieces.repartition("owner").sortWithinPartitions("owner", "place").mapInArrow(branches, _PIECES)
    return _unpacked(pieces.toArrow().to_batches())


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def frames(batches: Iterable[Any], schema: dict[str, pl.DataType]) -> Iterator[pl.DataFrame]:
    pieces = (standardised(from_arrow(batch.rename_columns(list(schema))), schema) for batch in batches)
    return rebatched(pieces, schema, batch_rows(len(schema)))


def to_arrow(frame: pl.DataFrame) -> Any:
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


@contextmanager
def marking() -> Iterator[None]:
    """On an executor: an error reaches the driver only as text, so the gate's own problems are marked in it."""
    try:
        yield
    except GateError as error:
        raise RuntimeError(f"<{_MARK}>{json.dumps([error.problems, error.private])}</{_MARK}>") from None


@contextmanager
def translated(name: str) -> Iterator[None]:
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
        if absent := re.search(r"DATA_SOURCE_NOT_FOUND.*?source: (\w+)", str(error)):
            raise GateError(f"Spark lacks the {absent[1]} connector that {name} needs. Add its jars.") from None
        causes = re.findall(r"(?m)^(?:Caused by: |: )?(?:[\w.]+(?:Error|Exception): |(?=\[[A-Z_.]+\]))(.+)", str(error))
        cause = causes[-1] if causes else str(error).partition("\n")[0]
        cause = without_secrets(shorten(cause, 300))
        if type(error).__name__ == "AnalysisException":  # which comes before any row is read
            raise GateError(f"Spark could not read {name}: {cause}") from None
        kind = re.search(r"\[[A-Z_.]+\]", cause)
        public = (
            f"Spark could not read {name}: {kind[0] if kind else type(error).__name__}. Its message may quote rows."
        )
        raise GateError(public, private=[cause]) from None
