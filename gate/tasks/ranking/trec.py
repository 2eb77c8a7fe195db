"""TREC run files and relevance judgements: lines of fields with spaces or tabs between them, and no header."""

import os
import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from gate.core.problems import GateError, without_secrets
from gate.data.decoding import blocks, decoded
from gate.data.files import File, find_files, reading
from gate.data.table import in_parallel
from gate.tasks.ranking.ids import as_text

_TABLES = (".csv", ".parquet", ".parq", ".pq", ".jsonl", ".ndjson", ".json", ".arrow", ".feather", ".xlsx")
_RUN = ("query", "Q0", "item", "rank", "score", "tag")
_QRELS = ("query", "iteration", "item", "relevance")
_SHORT_QRELS = ("query", "item", "relevance")
_BLANK = r"^\s*(#|$)"


def is_trec(source: Any) -> bool:
    """These files have no suffix of their own, so any file that is not named as a table is one."""
    if not isinstance(source, str | os.PathLike):
        return False
    with reading(name_of(source)):
        return find_files(os.fspath(source))[0].suffix not in _TABLES


def name_of(source: Any) -> str:
    return without_secrets(os.fspath(source)) if isinstance(source, str | os.PathLike) else "the table"


def read_run(source: Any) -> pl.DataFrame:
    """`query`, `item` and `score`. Like trec_eval it passes over the rank, and whatever follows the tag."""
    return pl.concat(_rows(file, _RUN) for file in _files(source))


def read_qrels(source: Any) -> pl.DataFrame | None:
    """`query`, `item` and `relevance`; or None for a file with a header, such as BEIR's, which is a table."""
    files = _files(source)
    filled = (line for lines in _lines(files[0]) for line in lines if not re.match(_BLANK, line))
    first = next(filled, "0")
    if not re.search(r"\d", first):
        return None
    return pl.concat(_rows(file, _SHORT_QRELS if len(first.split()) == 3 else _QRELS) for file in files)


def _files(source: Any) -> list[File]:
    with reading(name_of(source)):
        return find_files(os.fspath(source))


def _lines(file: File) -> Iterator[pl.Series]:
    with reading(file.name), file.open() as stream:
        for block in blocks(stream):
            yield pl.read_lines(decoded(block, file.name).encode()).to_series()


def _rows(file: File, fields: tuple[str, ...]) -> pl.DataFrame:
    value = "score" if fields == _RUN else "relevance"
    # Judgements end with their last field, or a run given in their place would be read with ranks as relevances.
    rest = (rf"(?<{field}>[^ \t]+)" if field in ("item", value) else r"[^ \t]+" for field in fields[1:])
    pattern = r"[ \t]+".join([r"^[ \t]*(?<query>[^ \t#][^ \t]*)", *rest]) + ("" if fields == _RUN else r"[ \t]*$")
    pieces, done = [], 0
    for lines, groups in in_parallel(lambda lines: (lines, lines.str.extract_groups(pattern)), _lines(file)):
        rows = groups.struct.unnest().cast({value: pl.Float64}, strict=False)
        fits = rows[value].is_finite().fill_null(False)
        unread = (~fits).arg_true()
        if len(wrong := unread.filter(~lines.gather(unread).str.contains(_BLANK))):
            raise GateError(
                f"{file.name}, line {done + wrong[0] + 1:,}: expected `{' '.join(fields)}`, "
                f"with spaces or tabs between the fields and a finite number as the {value}."
            )
        pieces.append(rows.with_columns(as_text(rows["query"]), as_text(rows["item"])).filter(fits))
        done += len(lines)
    if not sum(map(len, pieces)):
        raise GateError(f"{file.name} is empty.")
    return pl.concat(pieces)
