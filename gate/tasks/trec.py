"""TREC run files and relevance judgements: lines of fields with spaces or tabs between them, and no header."""

import os
from typing import Any

import polars as pl

from gate.data.files import File, find_files
from gate.data.read import reading
from gate.data.sheets import decoded
from gate.problems import GateError, listing, without_secrets

_TABLES = (".csv", ".parquet", ".parq", ".pq", ".jsonl", ".ndjson", ".json", ".arrow", ".feather", ".xlsx")
_RUN = ("query", "Q0", "item", "rank", "score", "tag")
_QRELS = ("query", "iteration", "item", "relevance")
_SPACES = bytes.maketrans(b"\t\r", b" \n")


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
    return _read(source, _RUN, "score")


def read_qrels(source: Any) -> pl.DataFrame:
    """`query`, `item` and `relevance`."""
    return _read(source, _QRELS, "relevance")


def _read(source: Any, fields: tuple[str, ...], value: str) -> pl.DataFrame:
    with reading(name_of(source)):
        return pl.concat(_lines(file, fields, value) for file in find_files(os.fspath(source)))


def _lines(file: File, fields: tuple[str, ...], value: str) -> pl.DataFrame:
    # A first line of full width sets the number of columns, whatever the file's own first line has.
    names = [*fields, "more"]
    lines = pl.scan_csv(
        b"".join([" ".join(names).encode(), b"\n", _single_spaced(file)]),
        separator=" ",
        quote_char=None,
        infer_schema=False,
        truncate_ragged_lines=True,
    )
    number = pl.col(value).cast(pl.Float64, strict=False)
    fits = pl.col(fields[-1]).is_not_null() & number.is_finite().fill_null(False)
    if fields == _QRELS:  # or a run, given in their place, would be read with its ranks as the relevance
        fits &= pl.col("more").is_null()
    kept = pl.col("query").is_not_null() & ~pl.col("query").str.starts_with("#")
    frame = lines.select("query", "item", number, fits=fits, kept=kept).collect(engine="streaming")
    if len(wrong := (frame["kept"] & ~frame["fits"]).arg_true() + 1):
        raise GateError(
            f"{file.name}, line {listing(wrong.to_list(), 5)}: expected `{' '.join(fields)}`, "
            f"with spaces or tabs between the fields and a finite number as the {value}."
        )
    if not frame["kept"].any():
        raise GateError(f"{file.name} is empty.")
    return frame.filter("kept").drop("fits", "kept")


def _single_spaced(file: File) -> bytes:
    content = file.content()
    if not content.isascii() or b"\0" in content[:2]:
        content = decoded(content, file.name).encode()
    if b"\r" in content or b"\t" in content:
        content = content.replace(b"\r\n", b"\n").translate(_SPACES)
    while b"  " in content:
        content = content.replace(b"  ", b" ")
    return content.lstrip(b" ").replace(b"\n ", b"\n")
