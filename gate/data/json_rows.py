"""JSON Lines, a block at a time, and JSON documents as pandas and MLflow write them."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.json

from gate.core import limits
from gate.core.problems import GateError
from gate.data.decoding import blocks, decoded
from gate.data.files import File, reading
from gate.data.stored import from_arrow
from gate.data.table import in_parallel

_SAFE_DEPTH = 50  # Arrow's reader overflows its stack on deep nesting, where Python's raises an error
_STEPS = bytes.maketrans(b"{[}]", b"\1\1\xff\xff")
_NO_BRACKETS = bytes(set(range(256)) - set(b"{[}]"))


def json_pieces(file: File) -> Iterator[pl.DataFrame]:
    """Each piece has the keys and the types of its own rows."""
    with reading(file.name), file.open() as stream:
        texts = (decoded(block, file.name) for block in blocks(stream))
        first = next(texts, "").lstrip()
        if re.match(r"\{[^\n]*\}[ \t]*\n\s*\{", first + (second := next(texts, ""))[:99]):
            _refuse_wide(set(re.findall(r'"([^"]*)" ?:', first[: 2**20])), file.name)
            yield from in_parallel(partial(_lines, file.name), _numbered(chain([first], filter(None, [second]), texts)))
        elif first:
            yield _document(json.loads("".join([first, second, *texts])), file.name)


def _refuse_wide(keys: Any, name: str) -> None:
    if len(keys) > limits.COLUMNS:
        raise GateError(
            f"{name} has more keys than the limit of {limits.COLUMNS:,} columns. Write an object for each row."
        )


def _numbered(texts: Iterable[str]) -> Iterator[tuple[int, str]]:
    line = 1
    for text in texts:
        yield line, text
        line += text.count("\n")


def _lines(name: str, block: tuple[int, str]) -> pl.DataFrame:
    """Arrow's reader takes the NaN that Python writes. It refuses a key whose values differ in type."""
    first, text = block
    data = text.encode()
    if _depth(data) <= _SAFE_DEPTH:
        with suppress(pa.ArrowInvalid):
            options = pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
            return from_arrow(pyarrow.json.read_json(pa.BufferReader(data), options))
    lines = enumerate(text.split("\n"), first)
    return _of_records([_record(line, number, name) for number, line in lines if line.strip()], name)


def _depth(data: bytes) -> int:
    """Of the deepest brackets, with those inside strings."""
    depths = np.frombuffer(data.translate(_STEPS, _NO_BRACKETS), np.int8).cumsum()
    return int((depths - np.minimum.accumulate(depths)).max(initial=0))


def _record(line: str, number: int, name: str) -> Any:
    try:
        return json.loads(line)
    except json.JSONDecodeError as error:
        raise GateError(
            f"Cannot read {name}, line {number:,}: {error.msg}. Write one JSON object on each line."
        ) from None


def _document(found: Any, name: str) -> pl.DataFrame:
    """A list of rows, or any `orient` of pandas' to_json that names the columns."""
    if isinstance(found, dict) and isinstance(rows := found.get("data"), list) and {"columns", "schema"} & set(found):
        titles = found.get("columns")
        return _of_records([dict(zip(titles, row, strict=True)) for row in rows] if titles else rows, name)
    kinds = set(map(type, found.values())) if isinstance(found, dict) else set()
    if kinds == {list} and len(set(map(len, found.values()))) == 1:
        return _of_columns(found, name)
    if kinds == {dict}:
        inner = list(dict.fromkeys(chain.from_iterable(found.values())))
        if _are_rows(list(found), inner):
            return _of_records(list(found.values()), name)
        return _of_columns({title: [cells.get(row) for row in inner] for title, cells in found.items()}, name)
    return _of_records(found if isinstance(found, list) else [found], name)


def _are_rows(outer: Sequence[str], inner: Sequence[str]) -> bool:
    """Whether the outer keys label rows: they are the ones that count, or else there are more of them."""
    counting = [all(key.isdecimal() for key in keys) for keys in (outer, inner)]
    return counting[0] if counting[0] != counting[1] else len(outer) > len(inner)


def _of_records(rows: Sequence[Any], name: str) -> pl.DataFrame:
    if not all(isinstance(row, dict) for row in rows):
        raise GateError(f"{name} does not name its columns. Write an object for each row.")
    _refuse_wide(titles := dict.fromkeys(chain.from_iterable(rows)), name)
    return _of_columns({title: [row.get(title) for row in rows] for title in titles}, name)


def _of_columns(columns: Mapping[str, Sequence[Any]], name: str) -> pl.DataFrame:
    _refuse_wide(columns, name)
    return pl.DataFrame([_column(values, name).alias(str(title)) for title, values in columns.items()])


def _is_too_deep(value: Any, room: int = limits.NESTING) -> bool:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return room < 0 or any(_is_too_deep(item, room - 1) for item in items if isinstance(item, dict | list))


def _column(values: Sequence[Any], name: str) -> pl.Series:
    """Values of several types are their text."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds & {dict, list} and any(map(_is_too_deep, values)):
        raise GateError(f"{name} is nested deeper than the limit of {limits.NESTING} levels. Flatten its rows.")
    if kinds == {dict}:
        fields = _of_records([value or {} for value in values], name)
        return fields.to_struct() if fields.width else pl.Series([None] * len(values))
    if kinds == {int, float} or kinds == {float}:
        return pl.Series(values, dtype=pl.Float64)
    if len(kinds) <= 1 and not (kinds == {int} and any(abs(value or 0) >= 2**63 for value in values)):
        return pl.Series(values, strict=False)
    texts = [value if value is None or isinstance(value, str) else json.dumps(value) for value in values]
    return pl.Series(texts, dtype=pl.String)
