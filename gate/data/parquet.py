"""Parquet files, streamed: only the columns that a pass needs, and a batch at a time."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from gate.core.problems import GateError
from gate.core.wording import listing
from gate.data.files import File, reading
from gate.data.names import Wanted
from gate.data.stored import from_arrow, settled_by_values, standardised
from gate.data.table import BATCH_BYTES, HEAD_ROWS, LocalTable, batch_rows
from gate.data.text_types import partitions

_DICTIONARY_BYTES = 3  # text that takes fewer bytes a row than this is a few values, and stays a dictionary


def open_parquet(name: str, files: Sequence[File], wanted: Wanted) -> LocalTable:
    footers, schemas = [], []
    for file in files:
        with opened(file) as reader:
            footers.append(reader.metadata)
            schemas.append(reader.schema_arrow)
        if differing := set(schemas[-1].names) ^ set(schemas[0].names):
            raise GateError(f"{file.name} and {files[0].name} differ in the columns {listing(sorted(differing))}.")
    folders = partitions(name, files, wanted).drop(schemas[0].names, strict=False)
    counters = [_counters(schema) for schema in schemas]
    counted = [column for column in counters[0] if all(column in others for others in counters)]
    names = wanted.usable([*schemas[0].names, *folders.columns, *counted], name)
    added = dict(folders.schema) | dict.fromkeys(counted, pl.Int64())
    stored = [column for column in names if column not in added]
    fullest = max(range(len(files)), key=lambda index: footers[index].num_rows)
    types = _types(files[fullest], schemas, stored)
    few = [column for column in _few_valued(footers[fullest]) if types.get(column) == pl.String]
    types |= dict.fromkeys(few, pl.Categorical()) | added

    def read(columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        inside = {c: types[c] for c in [column for column in columns if column not in added] or stored[:1]}
        for index, (file, footer) in enumerate(zip(files, footers, strict=True)):
            constants = [pl.lit(folders[c][index], types[c]).alias(c) for c in columns if c in folders]
            done, steps = 0, {c: counters[index][c] for c in columns if c in counted}
            with opened(file, footer, few) as reader:
                for frame in pieces(reader, inside, range(footer.num_row_groups)):
                    ids = {c: (pl.int_range(pl.len()) + done) * by.step + by.start for c, by in steps.items()}
                    done += len(frame)
                    yield frame.with_columns(constants, **ids)[list(columns)] if added else frame

    return LocalTable(name, pl.Schema({n: types[n] for n in names}), sum(f.num_rows for f in footers), read)


@contextmanager
def opened(file: File, footer: Any = None, dictionaries: Collection[str] = ()) -> Iterator[Any]:
    """Spark's INT96 times are read as microseconds, since in nanoseconds the year 9999 wraps round to 1816."""
    buffer = 2**13 if file.is_on_disk else 2**18  # for each column
    options = {"pre_buffer": False, "buffer_size": buffer, "coerce_int96_timestamp_unit": "us"}
    with (
        reading(file.name),
        file.store.open_input_file(file.path) if file.is_plain else pa.BufferReader(file.content) as source,
    ):
        yield pq.ParquetFile(source, metadata=footer, read_dictionary=list(dictionaries), **options)


def pieces(reader: Any, types: Mapping[str, pl.DataType], groups: Sequence[int]) -> Iterator[pl.DataFrame]:
    """Some columns of some of a file's row groups."""
    size, columns = batch_rows(len(types)), list(types)
    if any(dtype in (pl.String, pl.Binary) or dtype.is_nested() for dtype in types.values()):
        row_bytes = (group.total_byte_size / max(group.num_rows, 1) for group in map(reader.metadata.row_group, groups))
        size = min(size, int(BATCH_BYTES / max([1, *row_bytes])) + 1)
    for batch in reader.iter_batches(size, list(groups), columns, use_threads=False) if groups else ():
        yield standardised(from_arrow(batch.select(columns)), types)


def _types(file: File, schemas: Sequence[Any], columns: Sequence[str]) -> dict[str, pl.DataType]:
    """Those that hold every file's values."""
    distinct = [schema for index, schema in enumerate(schemas) if index == 0 or schema != schemas[index - 1]]
    empties = [from_arrow(pa.Table.from_batches([], schema).select(columns)) for schema in distinct]
    empty = pl.concat(empties, how="vertical_relaxed")
    types = dict(standardised(empty).schema)
    if unsettled := [name for name, dtype in empty.schema.items() if settled_by_values(dtype)]:
        with opened(file) as reader:
            if first := next(reader.iter_batches(HEAD_ROWS, columns=unsettled), None):
                head = from_arrow(first.select(unsettled)).cast({name: empty.schema[name] for name in unsettled})
                types |= standardised(head).schema
    return types


def _counters(schema: Any) -> dict[str, range]:
    """pandas stores a named index of evenly spaced numbers in the metadata alone."""
    indexes = [index for index in (schema.pandas_metadata or {}).get("index_columns", []) if isinstance(index, dict)]
    named = [index for index in indexes if index["name"] and index["name"] not in schema.names]
    return {index["name"]: range(index["start"], index["stop"], index["step"]) for index in named}


def _few_valued(footer: Any) -> list[str]:
    if footer.num_row_groups == 0:
        return []
    group = footer.row_group(0)
    chunks = map(group.column, range(group.num_columns))
    return [c.path_in_schema for c in chunks if c.total_uncompressed_size < _DICTIONARY_BYTES * group.num_rows]
