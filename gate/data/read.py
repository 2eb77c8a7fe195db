"""Opens whatever the user gave as a table."""

import io
import os
import re
from collections.abc import Collection, Mapping
from typing import Any

import polars as pl
import pyarrow as pa

from gate.core import limits
from gate.core.problems import GateError, without_secrets
from gate.core.wording import listing
from gate.data.fields import with_fields
from gate.data.files import File, find_files, reading
from gate.data.names import Wanted
from gate.data.sheets import csv_cells, decoded, excel_cells, refuse_sums, under_header
from gate.data.stored import from_arrow, standardised
from gate.data.table import LocalTable, Table
from gate.data.text_types import dates, typed

_SUFFIXES = {
    "Parquet": (".parquet", ".parq", ".pq"),
    "CSV": (".csv", ".tsv", ".tab", ".txt"),
    "JSON Lines": (".jsonl", ".ndjson", ".json"),
    "Arrow": (".arrow", ".feather", ".ipc", ".arrows"),
    "Excel": (".xlsx", ".xlsm", ".xls", ".ods"),
}
_FORMATS = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes}
_SIGNATURES = {
    b"PAR1": "Parquet",
    b"ARROW1": "Arrow",
    b"\xff\xff\xff\xff": "Arrow",
    b"{": "JSON Lines",
    b"PK\3\4": "Excel",
}


def open_table(
    data: Any,
    *,
    exclude: Collection[str] = (),
    text: Collection[str] = (),
    hidden: Collection[str] = (),
    decimal: str | None = None,
) -> Table:
    """`Wanted` explains the options."""
    wanted = Wanted(exclude, text, hidden, decimal)
    if isinstance(data, Table):
        return data
    if type(data).__module__.startswith("pyspark."):
        from gate.data.spark import open_spark

        return open_spark(data, wanted)
    if isinstance(data, str | os.PathLike):
        with reading(source := os.fspath(data)):
            return with_fields(_from_files(source, wanted), wanted)
    return with_fields(LocalTable.of("the table", standardised(_from_memory(data, wanted))), wanted)


def _from_files(source: str, wanted: Wanted) -> LocalTable:
    path, sheet = source, None
    if named := re.fullmatch(r"(?i)(.*\.(?:xls[xm]?|ods))#(.+)", source):
        path, sheet = named.groups()
    files, name = find_files(path), "standard input" if path == "-" else without_secrets(source)
    formats = {_FORMATS.get(file.suffix, file.suffix or "no suffix") for file in files}
    if len(formats) > 1:
        raise GateError(f"{name} holds several kinds of file: {listing(sorted(formats))}. Pick some with a glob.")
    if formats == {"Parquet"} and files[0].path.lower().endswith(files[0].suffix):
        from gate.data.parquet import open_parquet

        return open_parquet(name, files, wanted)
    frames, as_text = zip(*(_read(file, sheet, wanted) for file in files), strict=True)
    for file, frame in zip(files, frames, strict=True):
        if differing := set(frame.columns) ^ set(frames[0].columns):
            raise GateError(f"{file.name} and {files[0].name} differ in the columns {listing(sorted(differing))}.")
    whole = pl.concat(frames, how="diagonal_relaxed")
    if all(as_text):
        refuse_sums(whole := typed(whole, name, wanted.text), name)
    return LocalTable.of(name, standardised(whole))


def _read(file: File, sheet: str | None, wanted: Wanted) -> tuple[pl.DataFrame, bool]:
    """The file's rows, and whether its format leaves the types open."""
    signed = (name for start, name in _SIGNATURES.items() if file.content.startswith(start))
    kind = _FORMATS.get(file.suffix) or next(signed, "CSV")
    if kind in ("CSV", "Excel"):
        cells = csv_cells(file) if kind == "CSV" else excel_cells(file.content, file.name, sheet)
        frame = under_header(cells, file.name, wanted)
    else:
        if kind == "JSON Lines":
            frame = _json(decoded(file.content, file.name).strip(), file.name)
        elif kind == "Arrow":
            frame = from_arrow(
                (pa.ipc.open_file if file.content.startswith(b"ARROW1") else pa.ipc.open_stream)(
                    file.content
                ).read_all()
            )
        else:
            frame = pl.read_parquet(io.BytesIO(file.content))
        frame = frame[wanted.usable(frame.columns, file.name)]
    folders = {
        key: pl.lit(value, pl.String) for key, value in file.partition.items() if wanted.usable([key], file.name)
    }
    return frame.with_columns(**folders), kind in ("CSV", "Excel")


def _json(text: str, name: str) -> pl.DataFrame:
    """JSON has no dates, so its text may hold them; but text that looks like a number was quoted on purpose."""
    from pyarrow import json

    if len(set(re.findall(r'"([^"]*)" ?:', text[: 2**21]))) > limits.COLUMNS:
        raise GateError(
            f"{name} has more keys than the limit of {limits.COLUMNS:,} columns. Write an object for each row."
        )
    source = io.BytesIO(text.encode())
    if text.startswith("["):
        frame = pl.read_json(source, infer_schema_length=None)
    else:  # Arrow's reader takes the NaN that Python's json module writes, and names the row of a fault
        frame = pl.DataFrame(json.read_json(source, json.ReadOptions(block_size=2**24)))
    return frame.with_columns(
        found for column in frame.select(pl.col(pl.String)) if (found := dates(column)) is not None
    )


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
