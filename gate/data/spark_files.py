"""Opens a DataFrame, a path or a table's name on Spark. Executors read plain Parquet files and CSV files themselves."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from operator import or_
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl
from pyarrow import fs
from pyspark.sql import SparkSession

from gate.core.problems import GateError
from gate.core.wording import listing
from gate.data.delimited import delimited
from gate.data.files import File, find_files, partition_of, reading, refuse_versioned, versioned_table
from gate.data.names import Wanted
from gate.data.parquet import opened, pieces
from gate.data.sheets import NoRowsError, named_cells, refuse_sums
from gate.data.spark import Parts, Schema, SparkTable, UnreadableError, computed, open_spark
from gate.data.spark_tasks import frames, gathered, translated
from gate.data.table import HEAD_ROWS, batch_rows
from gate.data.text_types import parsed, plain_types, readings

_SOURCES = "org.apache.spark.sql.execution.datasources"
_PARTITION_TYPES = ("tinyint", "smallint", "int", "bigint", "string", "date")


def open_frame(frame: Any, wanted: Wanted, name: str = "the Spark table") -> SparkTable:
    with translated(name):
        parts = None
        if hasattr(frame, "_jdf"):  # which Spark Connect lacks
            _refuse_table_files(frame, name)
            parts = _parquet_parts(frame)
    return open_spark(frame, wanted, name, parts)


def open_path(source: str, wanted: Wanted, name: str, *, is_csv: bool) -> SparkTable:
    with translated(name):
        spark = SparkSession.builder.appName("residual-gate").getOrCreate()
        if is_csv:
            with reading(name):
                files = find_files(source)
            return _open_csv(spark, files, wanted, name)
        if re.fullmatch(r"[\w.`]+", source) and not Path(source).exists() and not source.endswith((".parquet", ".orc")):
            return open_frame(spark.table(source), wanted, name)
        if "://" not in source and (Path(source).exists() or any(Path().glob(source.split("/")[0] or "."))):
            source = Path(source).absolute().as_posix()  # Spark's own working folder may be another
        found = versioned_table([source.rstrip("/") + "/"], partial(_names_in, spark))
        if found and found[1] == source.rstrip("/"):
            return open_frame(spark.read.format(found[0].lower()).load(source), wanted, name)
        frame = spark.read.orc(source) if source.endswith(".orc") else spark.read.parquet(source)
    return open_frame(frame, wanted, name)


def _names_in(spark: Any, folder: str) -> list[str]:
    """With Spark's own credentials. Spark Connect has no JVM to ask, but its server refuses a Delta table's files."""
    with suppress(Exception):
        path = spark._jvm.org.apache.hadoop.fs.Path(unquote(folder))
        store = path.getFileSystem(spark._jsc.hadoopConfiguration())
        return [status.getPath().getName() for status in store.listStatus(path)] if store.exists(path) else []
    return []


def _kind(value: Any) -> str:
    return str(value.getClass().getName()).removeprefix(_SOURCES).removeprefix("org.apache.spark.sql.catalyst")


def _lists_files(plan: Any) -> bool:
    """Whether it reads whatever files a folder holds, and asks no table format which of them count."""
    return (
        _kind(plan) == ".LogicalRelation"
        and _kind(plan.relation()) == ".HadoopFsRelation"
        and _kind(plan.relation().location()) in (".InMemoryFileIndex", ".CatalogFileIndex")
    )


def _refuse_table_files(frame: Any, name: str) -> None:
    """Whatever filters, joins and views lie between the frame and the files."""
    sources = frame._jdf.queryExecution().analyzed().collectLeaves()
    for source in filter(_lists_files, map(sources.apply, range(sources.size()))):
        refuse_versioned(source.relation().inputFiles(), partial(_names_in, frame.sparkSession), name)


def _parquet_parts(frame: Any) -> Parts | None:
    """Only if the frame is columns of plain Parquet files, with no filter, cache or table format in between."""
    plan = frame._jdf.queryExecution().optimizedPlan()
    if _kind(plan) == ".plans.logical.Project" and plan.outputSet().subsetOf(plan.child().outputSet()):
        plan = plan.child()
    if not _lists_files(plan) or _kind((relation := plan.relation()).fileFormat()) != ".parquet.ParquetFileFormat":
        return None
    spark, paths, folders = frame.sparkSession, sorted(frame.inputFiles()), set(relation.partitionSchema().fieldNames())
    if folders and plan.catalogTable().isDefined():  # a catalog may place a partition anywhere
        return None
    if not paths or spark.conf.get("spark.sql.parquet.fieldId.read.enabled") == "true":
        return None
    splits = -(-4 * spark.sparkContext.defaultParallelism // len(paths))
    columns = [column for column, dtype in frame.dtypes if column not in folders or dtype in _PARTITION_TYPES]
    return Parts(splits * len(paths), columns, partial(_parquet_part, paths, splits, folders))


def _parquet_part(
    paths: Sequence[str], splits: int, folders: set[str], place: int, schema: Schema
) -> Iterator[pl.DataFrame]:
    """A share of one file's row groups."""
    try:
        store, path = fs.FileSystem.from_uri(re.sub("^s3[an]:", "s3:", paths[place // splits]))
        constants = [pl.lit(partition_of(path)[c], pl.String).cast(schema[c]).alias(c) for c in schema if c in folders]
        with opened(File(store, path, path, {})) as reader:
            stored = {column: dtype for column, dtype in schema.items() if column not in folders}
            groups = range(reader.num_row_groups)[place % splits :: splits]
            counts = (pl.select(pl.int_range(reader.metadata.row_group(group).num_rows)) for group in groups)
            for piece in pieces(reader, stored, groups) if stored else counts:
                yield piece.with_columns(constants)[list(schema)]
    except Exception:
        raise UnreadableError from None


def _open_csv(spark: Any, files: Sequence[File], wanted: Wanted, name: str) -> SparkTable:
    """Each file is read by one executor, with the reader of one machine, and the typed rows are cached."""

    def first_rows(_: Iterable[Any]) -> Iterator[tuple[pl.DataFrame, bool]]:
        for file in files:
            with suppress(NoRowsError), delimited([file]) as text:
                cells = list(islice(named_cells(text.cells(), file.name, wanted), 1))
                yield cells[0].head(HEAD_ROWS), text.separator == ","
                return
        raise GateError(f"{name} has no rows.")

    def cells(place: int, schema: Schema) -> Iterator[pl.DataFrame]:
        with suppress(NoRowsError), delimited([files[place]]) as text:
            for piece in named_cells(text.cells(), files[place].name, wanted):
                if differing := set(piece.columns) ^ set(schema):
                    raise GateError(f"{files[place].name} differs from the others in {listing(sorted(differing))}.")
                yield piece[list(schema)]

    def typed(numbers: Iterable[Any]) -> Iterator[pl.DataFrame]:
        return (parsed(batch, types, wanted) for batch in parts.frames(numbers, text, batch_rows(len(text))))

    def unfit(numbers: Iterable[Any]) -> Iterator[set[str]]:
        return ({column for column in types if batch.schema[column] == pl.String} for batch in typed(numbers))

    ((head, point),) = gathered(spark.range(1, numPartitions=1), first_rows, lambda first, _: first, shuffle=False)
    text, types = dict(head.schema), dict(plain_types(head, wanted))
    parts = Parts(len(files), text, cells)
    numbers, _ = parts.numbers(spark)
    for column in set().union(*gathered(numbers, unfit, or_, shuffle=False)):
        del types[column]
    keys = replace(wanted, exclude=())
    table = computed(numbers, typed, parsed(head.clear(), types, wanted), keys, name)
    if found := readings(table, wanted, point=point):
        schema = dict(table.schema)

        def converted(batch: pl.DataFrame) -> pl.DataFrame:
            return batch.with_columns(read(batch[column]).alias(column) for column, (_, read) in found.items())

        rows, empty = table.numbered(schema), converted(pl.DataFrame(schema=schema))
        final = computed(rows, lambda batches: map(converted, frames(batches, schema)), empty, Wanted(), name)
        final.frame.count()  # while the rows that it is made of are still cached
        table = final
    if len(files) == 1:
        refuse_sums(table)
    return table
