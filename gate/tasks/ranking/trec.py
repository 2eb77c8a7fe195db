"""TREC run files and relevance judgements: lines of fields with spaces or tabs between them, and no header."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from gate.core.problems import GateError, without_secrets
from gate.data.files import find_files
from gate.data.read import reading
from gate.data.sheets import decoded

PIECE_BYTES = 2**23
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


@dataclass(frozen=True)
class Lines:
    """Gives `query`, `item` and the value, a piece at a time, so that little memory is ever touched."""

    contents: dict[str, bytes]
    """By the file's name."""
    fields: tuple[str, ...]
    value: str

    def __iter__(self) -> Iterator[pl.DataFrame]:
        for name, content in self.contents.items():
            start = done = found = 0
            while start < len(content):
                end = content.find(b"\n", start + PIECE_BYTES) + 1 or len(content)
                lines = self._parsed(content[start:end])
                if not lines["fits"].all():
                    lines = self._parsed(_single_spaced(content[start:end]))
                self._refuse(name, (lines["kept"] & ~lines["fits"]).arg_true() + done + 1)
                piece = lines.filter("kept").drop("fits", "kept")
                start, done, found = end, done + len(lines), found + len(piece)
                yield piece
            if not found:
                raise GateError(f"{name} is empty.")

    def _parsed(self, text: bytes) -> pl.DataFrame:
        if b"\r" in text or b"\t" in text:
            text = _plain_spaces(text)
        # A header of full width sets the number of columns, whatever the first line has.
        header = " ".join([*self.fields, "more"]).encode() + b"\n"
        cells = pl.scan_csv(
            header + text, separator=" ", quote_char=None, infer_schema=False, truncate_ragged_lines=True
        )
        number = pl.col(self.value).cast(pl.Float64, strict=False)
        fits = pl.all_horizontal(pl.col(self.fields).is_not_null()) & number.is_finite().fill_null(False)
        if self.fields == _QRELS:  # or a run, given in their place, would be read with its ranks as the relevance
            fits &= pl.col("more").is_null()
        kept = ~pl.col("query").str.starts_with("#").fill_null(True)
        return cells.select("query", "item", number, fits=fits, kept=kept).collect()

    def _refuse(self, name: str, lines: pl.Series) -> None:
        if len(lines):
            raise GateError(
                f"{name}, line {lines[0]:,}: expected `{' '.join(self.fields)}`, "
                f"with spaces or tabs between the fields and a finite number as the {self.value}."
            )


def read_run(source: Any) -> Lines:
    """Like trec_eval it passes over the rank, and whatever follows the tag."""
    return Lines(_contents(source), _RUN, "score")


def read_qrels(source: Any) -> pl.DataFrame:
    return pl.concat(list(Lines(_contents(source), _QRELS, "relevance")))


def _contents(source: Any) -> dict[str, bytes]:
    with reading(name_of(source)):
        contents = {file.name: file.content for file in find_files(os.fspath(source))}
    return {
        name: content if content.isascii() and b"\0" not in content[:2] else decoded(content, name).encode()
        for name, content in contents.items()
    }


def _plain_spaces(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").translate(_SPACES)


def _single_spaced(text: bytes) -> bytes:
    text = _plain_spaces(text)
    while b"  " in text:
        text = text.replace(b"  ", b" ")
    return text.lstrip(b" ").replace(b"\n ", b"\n")
