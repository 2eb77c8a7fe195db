"""Opens whatever the user gave as a table."""

import importlib.util
import os
import re
from codecs import BOM_UTF8
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

import polars as pl
import pyarrow as pa

from gate.core.problems import GateError, without_secrets
from gate.core.wording import listing
from gate.data.delimited import delimited
from gate.data.fields import with_fields
from gate.data.files import File, find_files, reading
from gate.data.names import Wanted
from gate.data.sheets import named_cells, refuse_sums
from gate.data.spool import Spool, common_types, conformed
from gate.data.stored import from_arrow, standardised
from gate.data.table import LocalTable, Table
from gate.data.text_types import date_readings, partitions, typed_table

_SUFFIXES = {
    "Parquet": (".parquet", ".parq", ".pq"),
    "CSV": (".csv", ".tsv", ".tab", ".txt"),
    "JSON": (".jsonl", ".ndjson", ".json"),
    "Arrow": (".arrow", ".feather", ".ipc", ".arrows"),
    "Excel": (".xlsx", ".xlsm", ".xls", ".ods"),
}
_FORMATS = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes}
_SIGNATURES = {
    b"PAR1": "Parquet",
    b"ARROW1": "Arrow",
    b"\xff\xff\xff\xff": "Arrow",
    b"{": "JSON",
    b"[{": "JSON",
    b"PK\3\4": "Excel",
}


def open_table(
    data: Any,
    *,
    exclude: Collection[str] = (),
    text: Collection[str] = (),
    hidden: Collection[str] = (),
    decimal: str | None = None,
    engine: str | None = None,
) -> Table:
    """`Wanted` explains the options. With the engine `spark`, text may also be a table's name."""
    wanted = Wanted(exclude, text, hidden, decimal)
    if isinstance(data, Table):
        return data
    if type(data).__module__.startswith("pyspark."):
        from gate.data.spark_files import open_frame

        return open_frame(data, wanted)
    if engine == "spark" and (table := _on_spark(data, wanted)):
        return table
    if isinstance(data, str | os.PathLike):
        with reading(source := os.fspath(data)):
            return with_fields(_from_files(source, wanted), wanted)
    return with_fields(LocalTable.of("the table", standardised(_from_memory(data, wanted))), wanted)


def _on_spark(data: Any, wanted: Wanted) -> Table | None:
    """None for what the driver reads itself: a pipe, JSON, Excel, Arrow and whatever is in memory."""
    if importlib.util.find_spec("pyspark") is None:
        raise GateError(
            'Spark is not installed. Install the gate with its extra `spark`: pip install ".[spark]" in its checkout.'
        )
    if not isinstance(data, str | os.PathLike) or (source := os.fspath(data)) == "-":
        return None
    suffix = File(None, source.partition("#")[0], "", {}).suffix
    if os.path.isdir(source):
        with suppress(GateError):
            suffix = find_files(source)[0].suffix
    if (kind := _FORMATS.get(suffix)) in ("JSON", "Excel", "Arrow"):
        return None
    from gate.data.spark_files import open_path

    return open_path(source, wanted, without_secrets(source), is_csv=kind == "CSV")


def _from_files(source: str, wanted: Wanted) -> LocalTable:
    path, sheet = source, None
    if named := re.fullmatch(r"(?i)(.*\.(?:xls[xm]?|ods))#(.+)", source):
        path, sheet = named.groups()
    files, name = find_files(path), "standard input" if path == "-" else without_secrets(source)
    if len(kinds := {_FORMATS.get(file.suffix, file.suffix or "no suffix") for file in files}) > 1:
        raise GateError(f"{name} holds several kinds of file: {listing(sorted(kinds))}. Pick some with a glob.")
    kind = _format(files[0])
    if kind == "Parquet":
        from gate.data.parquet import open_parquet

        return open_parquet(name, files, wanted)
    if kind in ("JSON", "Arrow"):
        return _from_typed_files(name, files, wanted, is_json=kind == "JSON")
    if kind == "Excel":
        from gate.data.excel import excel_cells

        grids = [(file, excel_cells(file, sheet)) for file in files]
        table = typed_table(name, lambda: named_cells(grids, name, wanted), wanted, point=True)
    else:
        with delimited(files) as text:
            # Where commas separate the fields, they are rarely the decimal mark.
            point = text.separator == ","
            table = typed_table(name, lambda: named_cells(text.cells(), name, wanted), wanted, point=point)
    refuse_sums(table)
    return table


def _format(file: File) -> str:
    """By its suffix, or else by its first bytes."""
    signed = (name for start, name in _SIGNATURES.items() if file.start.removeprefix(BOM_UTF8).startswith(start))
    return _FORMATS.get(file.suffix) or next(signed, "CSV")


def _from_typed_files(name: str, files: Sequence[File], wanted: Wanted, *, is_json: bool) -> LocalTable:
    """JSON and Arrow. A JSON row may lack keys, and a key may be a number in one piece and text in another."""
    from gate.data.json_rows import json_pieces

    spool, folders = Spool(), partitions(name, files, wanted)
    seen: dict[str, set[str]] = {}
    for place, file in enumerate(files):
        for piece in json_pieces(file) if is_json else _arrow_pieces(file):
            piece = piece.with_columns(pl.lit(c[place], c.dtype).alias(c.name) for c in folders if c.name not in piece)
            if len(piece := piece[wanted.usable(piece.columns, name)]):
                spool.add(piece if is_json else standardised(piece))
                seen.setdefault(file.name, set()).update(piece.columns)
    if not spool.rows:
        raise GateError(f"{name} has no rows.")
    for (first, ours), (other, theirs) in pairwise({} if is_json else seen.items()):
        if ours != theirs:
            raise GateError(f"{other} and {first} differ in the columns {listing(sorted(ours ^ theirs))}.")
    stored = common_types(spool.schemas)
    types = standardised(pl.DataFrame(schema=stored)).schema if is_json else stored

    def read(columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        for piece in spool.read(columns):
            yield standardised(conformed(piece, {column: stored[column] for column in columns}), types)

    table = LocalTable(name, pl.Schema(types), spool.rows, read)
    return table.with_derived(date_readings(table)) if is_json else table


def _arrow_pieces(file: File) -> Iterator[pl.DataFrame]:
    reader = pa.ipc.open_file if file.start.startswith(b"ARROW1") else pa.ipc.open_stream
    yield from_arrow(reader(file.content).read_all())


def _from_memory(data: Any, wanted: Wanted) -> pl.DataFrame:
    library = type(data).__module__.partition(".")[0]
    if isinstance(data, Mapping) or (hasattr(data, "iloc") and hasattr(data, "columns")):
        from gate.data.arrays import frame_of

        return frame_of(data, wanted)
    if isinstance(data, pl.LazyFrame):
        return data.select(wanted.usable(data.collect_schema().names(), "the table")).collect()
    if isinstance(data, pl.DataFrame) or hasattr(data, "__arrow_c_stream__"):
        with reading("the table"):
            frame = (
                data
                if isinstance(data, pl.DataFrame)
                else from_arrow(pa.RecordBatchReader.from_stream(data).read_all())
            )
        return frame[wanted.usable(frame.columns, "the table")]
    raise GateError(
        f"Cannot read a {library}.{type(data).__name__} as a table. "
        "Give a path, a pandas, Polars, Arrow or Spark table, or a dict of columns."
    )
