"""Keeps rows that were costly to parse, so that each pass need not parse them again."""

import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import polars as pl
import pyarrow as pa

from gate.data.values import is_plain, texts

_MEMORY_BYTES = 2**24


class Spool:
    """The first pieces stay in memory. The rest go to a temporary file without a name, which ends with the process."""

    def __init__(self) -> None:
        self.rows = 0
        self.schemas: list[pl.Schema] = []
        self._pieces: list[pl.DataFrame | int] = []  # a piece, or where in the file it ends
        self._held = 0
        self._file: Any = None
        self._lock = threading.Lock()

    def add(self, piece: pl.DataFrame) -> None:
        self.rows += len(piece)
        self.schemas.append(piece.schema)
        self._held += int(piece.estimated_size())
        if self._held <= _MEMORY_BYTES or not self._pieces:
            self._pieces.append(piece)
            return
        if self._file is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            self._sink = pa.PythonFile(self._file, "w")  # one for all pieces, since it counts the offsets
            weakref.finalize(self, self._file.close)
        table = piece.rechunk().to_arrow(compat_level=pl.CompatLevel.newest())
        with pa.ipc.new_file(self._sink, table.schema) as writer:
            writer.write(table)
        self._pieces.append(self._sink.tell())

    def read(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        """Each piece with those of the columns that it has, or else with its first."""
        for piece, schema in zip(self._pieces, self.schemas, strict=True):
            names = [name for name in columns if name in schema] or schema.names()[:1]
            yield piece[names] if isinstance(piece, pl.DataFrame) else self._stored(piece, schema, names)

    def _stored(self, end: int, schema: pl.Schema, names: list[str]) -> pl.DataFrame:
        places = {name: place for place, name in enumerate(schema)}
        options = pa.ipc.IpcReadOptions(included_fields=[places[name] for name in names], use_threads=False)
        with self._lock:
            table = pa.ipc.open_file(self._file, end, options=options).read_all()
        return pl.DataFrame(table)[names]


def common_types(schemas: Iterable[Mapping[str, pl.DataType]]) -> dict[str, pl.DataType]:
    """For each column of any piece, a type that holds all its values."""
    kinds: dict[str, list[pl.DataType]] = {}
    for schema in schemas:
        for name, dtype in schema.items():
            if dtype not in kinds.setdefault(name, []):
                kinds[name].append(dtype)
    return {name: _common([dtype for dtype in found if dtype != pl.Null]) for name, found in kinds.items()}


def _common(dtypes: Sequence[pl.DataType]) -> pl.DataType:
    if len(dtypes) <= 1:
        return dtypes[0] if dtypes else pl.Null()
    if all(dtype.is_numeric() for dtype in dtypes):
        return pl.Int64() if all(dtype.is_integer() for dtype in dtypes) else pl.Float64()
    if len(structs := [dtype.to_schema() for dtype in dtypes if isinstance(dtype, pl.Struct)]) == len(dtypes):
        return pl.Struct(common_types(structs))  # type: ignore[arg-type]
    if len(items := [dtype.inner for dtype in dtypes if isinstance(dtype, pl.List)]) == len(dtypes):
        return pl.List(_common([item for item in dict.fromkeys(items) if item != pl.Null]))  # type: ignore[misc]
    return pl.String()


def conformed(piece: pl.DataFrame, types: Mapping[str, pl.DataType]) -> pl.DataFrame:
    """With the common types, and with nulls for the columns that it lacks."""

    def column(name: str, dtype: pl.DataType) -> pl.Series:
        if name not in piece or piece[name].dtype == pl.Null:
            return pl.Series(name, [], dtype).extend_constant(None, len(piece))
        if (found := piece[name]).dtype == dtype:
            return found
        if isinstance(dtype, pl.Struct):
            return conformed(found.struct.unnest(), dtype.to_schema()).to_struct(name)  # type: ignore[arg-type]
        if dtype == pl.String:
            return texts(found) if is_plain(found.dtype) else found.to_frame("").to_struct(name).struct.json_encode()
        return found.cast(dtype, strict=False)  # which matches the fields of structs in a list by name

    return pl.DataFrame([column(name, dtype) for name, dtype in types.items()])
