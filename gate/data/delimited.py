"""CSV files as grids of text cells. A line with fewer fields than another ends in nulls."""

import re
import tempfile
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import polars as pl

from gate.core import limits
from gate.core.problems import GateError
from gate.data.decoding import blocks, decoded
from gate.data.files import File, reading
from gate.data.sheets import UNEVEN, NoRowsError
from gate.data.table import BATCH_BYTES, batch_rows

_END = "\x1c"  # ASCII's file separator, on a line of its own after each file
_LINE_BYTES = 2**24
_READ = f"""FROM read_csv($path, delim = $separator, quote = '"', comment = '', header = false, all_varchar = true,
    null_padding = true, nullstr = chr(1), parallel = false, hive_partitioning = false,
    max_line_size = {_LINE_BYTES}, buffer_size = {_LINE_BYTES})"""
_DUCKDB: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "produce_arrow_string_view": True,  # as Polars holds text
    "arrow_output_version": "1.4",
    "threads": 2,  # so that it reads on while the last batch is being typed
    "temp_directory": "",
}
_LEAST_MEGABYTES, _MOST_MEGABYTES = 80, 100_000


@dataclass(frozen=True)
class Delimited:
    """Files in UTF-8, one after the other in one, since DuckDB takes milliseconds to open each."""

    path: Path
    files: Sequence[File]
    lines_before: Sequence[int]
    separator: str
    fields: int
    line_bytes: int

    def cells(self) -> Iterator[tuple[File, pl.DataFrame]]:
        import duckdb

        place = 0
        try:
            for frame in self._frames():
                start = 0
                for end in (frame.to_series() == _END).arg_true():
                    yield self.files[place], frame[start:end]
                    place, start = place + 1, end + 1
                if place < len(self.files):
                    yield self.files[place], frame[start:]
        except (duckdb.Error, OSError) as error:  # their messages quote rows, which must not reach a log
            raise self._fault(str(error), place) from None
        if place < len(self.files):  # an unclosed quote took in the rest, which DuckDB drops without a word
            raise GateError(UNEVEN.format(self.files[place].name, ""))

    def _frames(self) -> Iterator[pl.DataFrame]:
        """DuckDB keeps what it has read until it meets its limit of memory, which must hold 2,048 rows."""
        import duckdb

        done, megabytes = 0, _LEAST_MEGABYTES + self.fields // 10 + self.line_bytes // 200
        options = {"path": re.sub(r"[*?[]", r"[\g<0>]", str(self.path)), "separator": self.separator}
        rows = min(max(batch_rows(self.fields) // 4, 2048), 2 * BATCH_BYTES // self.line_bytes)
        while True:
            try:
                with duckdb.connect(config=_DUCKDB | {"memory_limit": f"{megabytes}MB"}) as db:
                    db.execute("SET enable_progress_bar = false")
                    for batch in db.sql(f"{_READ} OFFSET {done}", params=options).to_arrow_reader(rows):
                        done += len(batch)
                        yield pl.DataFrame(batch)
                    return
            except (duckdb.Error, OSError) as error:
                if not str(error).startswith("Out of Memory"):
                    raise
                if (megabytes := 4 * megabytes) > _MOST_MEGABYTES:
                    raise MemoryError from None

    def _fault(self, message: str, place: int) -> GateError:
        where = ""
        if line := re.search(r"on Line: (\d+)", message):
            place = min(bisect_left(self.lines_before, int(line[1])), len(self.files)) - 1
            where = f" (line {int(line[1]) - self.lines_before[place]:,})"
        if "Maximum line size" in message:
            return GateError(
                f"{self.files[place].name} has a line longer than the limit of {_LINE_BYTES >> 20} MB{where}. "
                "Close each quote, or leave out its longest column."
            )
        return GateError(UNEVEN.format(self.files[place].name, where))


@contextmanager
def delimited(files: Sequence[File]) -> Iterator[Delimited]:
    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder, "table.csv")).open("wb") as copy:
            lines_before = [0]
            for file in files:
                lines_before.append(lines_before[-1] + _copy(file, copy, count=file is not files[-1]))
        with path.open(encoding="utf-8") as text:
            lines = _first_lines(text.read(2**20))
        if not lines:
            raise NoRowsError(f"{files[0].name} is empty.")
        separator = _separator(lines)
        if (fields := max(line.count(separator) for line in lines) + 1) > limits.COLUMNS:
            raise GateError(f"{files[0].name} has more columns than the limit of {limits.COLUMNS:,}. Save fewer.")
        with path.open("rb") as start:
            line_bytes = len(first := start.read(2**20)) // (first.count(b"\n") + 1) + 1
        yield Delimited(path, files, lines_before, separator, fields, line_bytes)


def _copy(file: File, copy: IO[bytes], *, count: bool) -> int:
    """Returns the number of lines, if they are to be counted."""
    lines = 1
    with reading(file.name), file.open() as stream:
        for block in blocks(stream):
            text = decoded(block, file.name)
            copy.write((text := text if text.endswith("\n") else text + "\n").encode())
            lines += text.count("\n") if count else 0
        copy.write(f"{_END}\n".encode())
    return lines


def _first_lines(text: str) -> list[str]:
    """Without what stands in quotes."""
    lines = re.sub(r'(?<![^\n,;|\t ])"(?:[^"]|"")*+"?', '""', text).split("\n", 200)[:200]
    return [line for line in lines if line.strip(_END + " ")]


def _separator(lines: Sequence[str]) -> str:
    """The mark that the most lines have equally often.

    Left to itself DuckDB takes the one that gives the most fields, which in `1,5;2,5` is the decimal comma.
    """

    def agreeing(mark: str) -> int:
        return max(Counter(line.count(mark) for line in lines if mark in line).values(), default=0)

    return max("\t;|,", key=agreeing)
