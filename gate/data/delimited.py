"""CSV files as grids of text cells. A line with fewer fields than another ends in nulls."""

import glob
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from gate.core import limits
from gate.core.problems import GateError
from gate.data.decoding import blocks, decoded
from gate.data.files import File, reading
from gate.data.sheets import UNEVEN
from gate.data.table import batch_rows

_LAST_LINE = "\x1c"  # DuckDB drops all that follows an unclosed quote without a word, which this line's absence shows
_FEWEST_ROWS = 2048  # that DuckDB parses at a time
_READ = """FROM read_csv($paths, delim = $separator, quote = '"', comment = '', header = false, all_varchar = true,
    null_padding = true, nullstr = chr(1), parallel = false, hive_partitioning = false,
    max_line_size = 16_777_216, buffer_size = 16_777_216)"""
_DUCKDB: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "produce_arrow_string_view": True,  # as Polars holds text
    "arrow_output_version": "1.4",
    "threads": 2,
    "temp_directory": "",
}


@dataclass(frozen=True)
class Delimited:
    files: dict[str, File]
    """By the path of each one's copy in UTF-8."""
    separator: str
    fields: int
    row_bytes: int
    """Both are of the first rows."""

    def cells(self) -> Iterator[tuple[File, pl.DataFrame]]:
        import duckdb

        files, place = list(self.files.values()), 0
        # Without a limit, DuckDB keeps all that it has read. It needs room for a few batches.
        memory = {"memory_limit": f"{200 + self.fields // 8 + 4 * _FEWEST_ROWS * self.row_bytes // 10**6}MB"}
        rows = max(batch_rows(self.fields) // 8, _FEWEST_ROWS)
        options = {"paths": list(map(glob.escape, self.files)), "separator": self.separator}
        try:
            with duckdb.connect(config=_DUCKDB | memory) as db:
                db.execute("SET enable_progress_bar = false")
                for batch in db.sql(_READ, params=options).to_arrow_reader(rows):
                    frame, start = pl.DataFrame(batch), 0
                    for end in (frame.to_series() == _LAST_LINE).arg_true():
                        yield files[place], frame[start:end]
                        place, start = place + 1, end + 1
                    if start < len(frame):
                        yield files[place], frame[start:]
        except (duckdb.Error, OSError) as error:  # their messages quote rows, which must not reach a log
            name = next((file for path, file in self.files.items() if path in str(error)), files[0]).name
            if re.search("^Out of Memory|Maximum line size", str(error)):
                raise GateError(
                    f"{name} has cells too long for CSV. Close each quote, or save it as Parquet."
                ) from None
            line = re.search(r"on Line: (\d+)", str(error))
            raise GateError(UNEVEN.format(name, f" (line {int(line[1]):,})" if line else "")) from None
        if place < len(files):
            raise GateError(UNEVEN.format(files[0].name if len(files) == 1 else "One of the files", ""))


@contextmanager
def delimited(files: Sequence[File]) -> Iterator[Delimited]:
    from clevercsv import Detector  # DuckDB's own choice of a separator in `1,5;2,5` is the decimal comma

    with tempfile.TemporaryDirectory() as folder:
        copies, start = {f"{folder}/{place}.csv": file for place, file in enumerate(files)}, ""
        for path, file in copies.items():
            with reading(file.name), file.open() as stream, Path(path).open("wb") as copy:
                for block in blocks(stream):
                    copy.write((text := decoded(block, file.name)).encode())
                    start = start or text[: 2**20]
                copy.write(f"\n{_LAST_LINE}\n".encode())
        dialect = Detector().detect(start[: 2**14], delimiters=",;\t|")
        separator = (dialect and dialect.delimiter) or ","
        rows = "".join(start.split('"')[::2]).split("\n")  # without their quoted cells
        fields = max(row.count(separator) for row in rows[:30]) + 1
        if fields > limits.COLUMNS:
            raise GateError(f"{files[0].name} has more columns than the limit of {limits.COLUMNS:,}. Save fewer.")
        yield Delimited(copies, separator, fields, len(start) // len(rows))
