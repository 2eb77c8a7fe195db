"""TREC run files and relevance judgements: lines of fields with spaces or tabs between them, and no header."""

import os
import re
from collections.abc import Iterator
from functools import partial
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
    filled = (line for block in _blocks(files[0]) for line in block.split("\n") if not re.match(_BLANK, line))
    first = next(filled, "0")
    if not re.search(r"\d", first):
        return None
    return pl.concat(_rows(file, _SHORT_QRELS if len(first.split()) == 3 else _QRELS) for file in files)


def _files(source: Any) -> list[File]:
    with reading(name_of(source)):
        return find_files(os.fspath(source))


def _blocks(file: File) -> Iterator[str]:
    with reading(file.name), file.open() as stream:
        for block in blocks(stream):
            yield decoded(block, file.name)


def _rows(file: File, fields: tuple[str, ...]) -> pl.DataFrame:
    pieces, done = [], 0
    for rows, wrong, lines in in_parallel(partial(_parsed, fields), _blocks(file)):
        if len(wrong):
            raise GateError(
                f"{file.name}, line {done + wrong[0] + 1:,}: expected `{' '.join(fields)}`, "
                f"with spaces or tabs between the fields and a finite number as the {rows.columns[-1]}."
            )
        pieces.append(rows)
        done += lines
    if not sum(map(len, pieces)):
        raise GateError(f"{file.name} is empty.")
    return pl.concat(pieces)


def _parsed(fields: tuple[str, ...], block: str) -> tuple[pl.DataFrame, pl.Series, int]:
    """The rows, the places of the lines that are neither rows nor blank, and the number of lines.

    With a header and single spaces, the block is CSV, which Polars reads much faster than it matches a pattern.
    """
    text = pl.Series([f"{' '.join(fields)} more\n" + block.replace("\t", " ")]).str.replace_all(r"([\n ]) +", "$1")
    options: dict[str, Any] = {"quote_char": None, "infer_schema": False, "truncate_ragged_lines": True}
    value = pl.col("score" if fields == _RUN else "relevance").cast(pl.Float64, strict=False)
    # Judgements end with their last field, or a run given in their place would be read with ranks as relevances.
    ends = pl.col("tag").is_not_null() if fields == _RUN else pl.col("more").is_null()
    fits = (value.is_finite() & ends & ~pl.col("query").str.starts_with("#")).fill_null(False)
    cells = pl.scan_csv(text.cast(pl.Binary).item(), separator=" ", **options)
    lines = cells.select("query", "item", value, fits=fits).collect()
    rows, unread = lines.filter("fits").drop("fits"), (~lines["fits"]).arg_true()
    wrong = unread.filter(~lines["query"].gather(unread).str.contains(_BLANK))
    return rows.with_columns(as_text(rows["query"]), as_text(rows["item"])), wrong, len(lines)
