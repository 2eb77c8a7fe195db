"""TREC run files and relevance judgements: lines of fields with spaces or tabs between them, and no header."""

import os
import re
from typing import Any

import polars as pl

from gate.core.problems import GateError, without_secrets
from gate.data.decoding import decoded
from gate.data.files import File, find_files, reading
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
    return pl.concat(_rows(_lines(file), file.name, _RUN) for file in _files(source))


def read_qrels(source: Any) -> pl.DataFrame | None:
    """`query`, `item` and `relevance`; or None for a file with a header, such as BEIR's, which is a table."""
    parts = []
    for file in _files(source):
        lines = _lines(file)
        first = "".join(lines.filter(~lines.str.contains(_BLANK)).head(1))
        if first and not re.search(r"\d", first):
            return None
        parts.append(_rows(lines, file.name, _SHORT_QRELS if len(first.split()) == 3 else _QRELS))
    return pl.concat(parts)


def _files(source: Any) -> list[File]:
    with reading(name_of(source)):
        return find_files(os.fspath(source))


def _lines(file: File) -> pl.Series:
    with reading(file.name):
        return pl.read_lines(decoded(file.content, file.name).encode() + b"\n").to_series()


def _rows(lines: pl.Series, name: str, fields: tuple[str, ...]) -> pl.DataFrame:
    value = "score" if fields == _RUN else "relevance"
    # Judgements end with their last field, or a run given in their place would be read with ranks as relevances.
    parts = (rf"(?<{field}>[^ \t]+)" if field in ("query", "item", value) else r"[^ \t]+" for field in fields)
    pattern = r"^[ \t]*" + r"[ \t]+".join(parts) + ("" if fields == _RUN else r"[ \t]*$")
    filled = lines.to_frame("line").lazy().with_row_index("number", 1).filter(~pl.col("line").str.contains(_BLANK))
    rows = (
        filled.select("number", pl.col("line").str.extract_groups(pattern).struct.unnest())
        .with_columns(pl.col(value).cast(pl.Float64, strict=False))
        .collect()
    )
    if len(wrong := rows["number"].filter(~rows[value].is_finite().fill_null(False))):
        raise GateError(
            f"{name}, line {wrong[0]:,}: expected `{' '.join(fields)}`, "
            f"with spaces or tabs between the fields and a finite number as the {value}."
        )
    if rows.is_empty():
        raise GateError(f"{name} is empty.")
    return pl.DataFrame([as_text(rows["query"]), as_text(rows["item"]), rows[value]])
