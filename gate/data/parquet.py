"""Parquet files, streamed: only the columns that a pass needs, and a batch at a time."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from gate.core.problems import GateError
from gate.core.wording import listing
from gate.data.files import File
from gate.data.names import usable
from gate.data.table import LocalTable, batch_rows
from gate.data.text_types import typed
from gate.data.values import standard_type, standardised

_DICTIONARY_BYTES = 3  # text that takes fewer bytes a row than this is a few values, and stays a dictionary


def open_parquet(name: str, files: Sequence[File], exclude: Collection[str], text: Collection[str]) -> LocalTable:
    footers = [pq.read_metadata(file.path, filesystem=file.store) for file in files]
    schemas = [footer.schema.to_arrow_schema() for footer in footers]
    partitions = typed(pl.DataFrame([file.partition for file in files], infer_schema_length=None), name, text)
    partitions = partitions.drop(set(partitions.columns) & set(schemas[0].names))
    counters = [_counters(schema) for schema in schemas]
    counted = [column for column in counters[0] if all(column in others for others in counters)]
    names = usable([*schemas[0].names, *partitions.columns, *counted], name, exclude)
    stored = [column for column in names if column not in partitions and column not in counted]
    for file, schema in zip(files, schemas, strict=True):
        if differing := set(schema.names) ^ set(schemas[0].names):
            raise GateError(f"{file.name} and {files[0].name} differ in the columns {listing(sorted(differing))}.")
    distinct = [schema for index, schema in enumerate(schemas) if index == 0 or schema != schemas[index - 1]]
    empties = [pl.DataFrame(_no_rows(schema).select(stored)) for schema in distinct]
    types = {
        column: standard_type(dtype) for column, dtype in pl.concat(empties, how="vertical_relaxed").schema.items()
    }
    few = [column for column in _few_valued(footers[0]) if types.get(column) == pl.String]
    types |= dict.fromkeys(few, pl.Categorical()) | dict(partitions.schema) | dict.fromkeys(counted, pl.Int64())

    def read(columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        inside = [column for column in columns if column not in partitions and column not in counted] or stored[:1]
        for index, (file, footer) in enumerate(zip(files, footers, strict=True)):
            constants = [pl.lit(partitions[c][index], types[c]).alias(c) for c in columns if c in partitions]
            done, steps = 0, {c: counters[index][c] for c in columns if c in counted}
            try:
                with file.store.open_input_file(file.path) as source:
                    reader = pq.ParquetFile(
                        source, metadata=footer, read_dictionary=few, pre_buffer=False, buffer_size=2**18
                    )
                    for batch in reader.iter_batches(batch_rows(len(columns)), columns=inside, use_threads=False):
                        frame = standardised(pl.DataFrame(batch.select(inside)), types)
                        ids = {c: (pl.int_range(pl.len()) + done) * by.step + by.start for c, by in steps.items()}
                        done += len(frame)
                        yield frame.with_columns(constants, **ids)[list(columns)]
            except (OSError, pa.ArrowException) as error:
                raise GateError(f"Cannot read {file.name}: {error}. Write the file again.") from None

    return LocalTable(name, pl.Schema({n: types[n] for n in names}), sum(f.num_rows for f in footers), read)


def _counters(schema: Any) -> dict[str, range]:
    """pandas stores a named index of evenly spaced numbers in the metadata alone."""
    indexes = [index for index in (schema.pandas_metadata or {}).get("index_columns", []) if isinstance(index, dict)]
    named = [index for index in indexes if index["name"] and index["name"] not in schema.names]
    return {index["name"]: range(index["start"], index["stop"], index["step"]) for index in named}


def _no_rows(schema: Any) -> Any:
    return pa.Table.from_batches([], schema)


def _few_valued(footer: Any) -> list[str]:
    if footer.num_row_groups == 0:
        return []
    group = footer.row_group(0)
    chunks = map(group.column, range(group.num_columns))
    return [c.path_in_schema for c in chunks if c.total_uncompressed_size < _DICTIONARY_BYTES * group.num_rows]
