"""CSV and Excel: a grid of text cells, with a header somewhere near the top."""

import glob
import io
import math
import re
import tempfile
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import polars as pl

from gate.core import limits
from gate.core.problems import GateError
from gate.core.wording import counted, listing, suggestion
from gate.data.files import File
from gate.data.names import Wanted

_TITLE_ROWS = 30
_TOTAL = r"(?i)(grand |sub)?(totals?|sum|summe|gesamt|mean|average|avg):?"
_LINE_BYTES = 2**24
_CSV = f"header=false, all_varchar=true, quote='\"', comment='', hive_partitioning=false, max_line_size={_LINE_BYTES}"


def decoded(content: bytes, name: str) -> str:
    from charset_normalizer import from_bytes

    best = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10, enable_fallback=False).best()
    if best is None:
        raise GateError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8, or as Parquet.")
    return str(best).replace("\r\n", "\n").replace("\r", "\n")


def csv_cells(file: File) -> pl.DataFrame:
    """DuckDB finds the separator, the quoting and a title. Every cell stays text, and no row may be rejected."""
    import duckdb

    def read(path: object, options: str = "") -> pl.DataFrame:
        with suppress(duckdb.Error):  # its messages quote rows, which must not reach a log
            return pl.DataFrame(db.sql(f"FROM read_csv(?, {_CSV}{options})", params=[str(path)]).to_arrow_table())
        return pl.DataFrame()

    name = file.name
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config={"autoinstall_known_extensions": False}) as db:
        db.execute("SET enable_progress_bar = false")
        if file.is_on_disk:  # a tidy file is read where it lies, which takes a third of the time
            with Path(file.path).open("rb") as start:
                _refuse_wide(start.read(_LINE_BYTES + 2**20), name)
            if (cells := read(glob.escape(file.path), ", skip=0")).width > 1:
                return cells
        text = re.sub(r"\n +(?=\n|$)", "\n", decoded(file.content, name)).encode()
        if not text or text.isspace():
            raise GateError(f"{name} is empty.")
        _refuse_wide(text[: _LINE_BYTES + 2**20], name)
        (path := Path(folder, "table.csv")).write_bytes(text)
        if (cells := read(path)).width > 1:
            sniffed = db.execute(f"SELECT SkipRows, Delimiter FROM sniff_csv(?, {_CSV})", [str(path)])
            ((skipped, separator),) = sniffed.fetchall()
            _refuse_lost_rows(text, skipped, separator, cells.width, name)
            return cells
        rejects = "SELECT DISTINCT line FROM reject_errors ORDER BY 1"
        lines = [line for (line,) in db.execute(rejects).fetchall()] if read(path, ", store_rejects=true").width else []
    where = f" (line {listing(lines, 5)})" if lines else ""
    raise GateError(
        f"{name}: its rows do not all have the same two or more fields{where}. "
        "Separate them with commas, semicolons, tabs or bars; quote cells that hold the separator, "
        "and close each quote; remove notes from below the header; and see that the file is whole."
    )


def _refuse_lost_rows(text: bytes, skipped: int, separator: str, width: int, name: str) -> None:
    """DuckDB takes any leading lines with fewer fields for a title, also those of a first table."""
    like_rows = sum(
        line.count(separator.encode()) >= max(width / 2, 2) for line in text.split(b"\n", skipped)[:skipped]
    )
    if skipped > _TITLE_ROWS or like_rows > 1:
        raise GateError(
            f"{name}: the first {skipped:,} lines have other fields than the rest. Keep one table in a file."
        )


def _refuse_wide(start: bytes, name: str) -> None:
    lines = re.findall(rb"[^\r\n]+", start[: 2**20])[:_TITLE_ROWS]
    if len(start) > _LINE_BYTES and not re.search(rb"[\r\n]", start[-_LINE_BYTES:]):
        raise GateError(
            f"{name} has a line longer than the limit of {_LINE_BYTES >> 20} MB. Leave out its longest column."
        )
    if any(_is_too_wide(line, mark) for line in lines for mark in b",;\t|" if mark in lines[-1]):
        raise GateError(f"{name} has more columns than the limit of {limits.COLUMNS:,}. Save fewer.")


def _is_too_wide(line: bytes, separator: int) -> bool:
    """Whether the line has too many fields. Separators inside quotes belong to a long text."""
    return line.count(separator) > limits.COLUMNS and b"".join(line.split(b'"')[::2]).count(separator) > limits.COLUMNS


def excel_cells(content: bytes, name: str, sheet: str | None) -> pl.DataFrame:
    from python_calamine import CalamineWorkbook

    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    if sheet is not None and sheet not in book.sheet_names:
        raise GateError(f"{name} has no sheet '{sheet}'. {suggestion(sheet, book.sheet_names)}")
    sheets = {
        title: book.get_sheet_by_name(title, load_merged_cells=False)
        for title in ([sheet] if sheet else book.sheet_names)
    }
    filled = [title for title, found in sheets.items() if min(found.height, found.width) > 1]  # not a sheet of notes
    if len(filled) != 1:
        advice = f" Name one of {listing(filled)}, as in {name}#{filled[0]}." if filled else ""
        raise GateError(f"{name} has {counted(len(filled), 'sheet')} with data.{advice}")
    columns = zip(*sheets[filled[0]].to_python(), strict=True)
    return pl.DataFrame([pl.Series(str(i), list(map(_cell_text, cells)), pl.String) for i, cells in enumerate(columns)])


def _cell_text(cell: object) -> str | None:
    cell = cell.total_seconds() if isinstance(cell, timedelta) else cell
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell) or None


def under_header(cells: pl.DataFrame, name: str, wanted: Wanted) -> pl.DataFrame:
    """Names the columns by the first row that is nearly full. Rows above it are a title; empty rows are dropped."""
    padded = cells.select((pl.all().str.starts_with(" ") | pl.all().str.ends_with(" ")).any())
    cells = cells.with_columns(pl.col(column.name).str.strip_chars() for column in padded if column[0])
    cells = cells.filter(pl.any_horizontal(pl.all().str.len_bytes() > 0))
    top = [[cell or "" for cell in row] for row in cells.head(_TITLE_ROWS).rows()]
    filled = [sum(bool(cell) for cell in row) for row in top]
    width = max(filled, default=0)
    if width < 2:
        raise GateError(f"{name} has fewer than two columns. Separate them with commas, semicolons, tabs or bars.")
    enough = max(min(width - 1, 0.75 * width), 2)  # or else only its first cells are blank, as over an unnamed index
    start = next(i for i, count in enumerate(filled) if count >= enough or (count > 1 and all(top[i][-count:])))
    header = top[start]
    if sum(pl.Series(header).str.contains(r"^\s*-?[1-9]\d*[.,]\d+\s*$")) > 1:
        raise GateError(f"{name} starts with numbers, not with a header. Add a first row that names the columns.")
    if len(cells) == start + 1:
        raise GateError(f"{name} has a header, but no rows.")
    for column in cells:
        if re.fullmatch(_TOTAL, column[-1] or "") and (column == column[-1]).sum() == 1:
            raise GateError(f"{name} ends with a row marked '{column[-1]}', which would be judged as data. Remove it.")
    kept = set(wanted.usable(header, name))
    return pl.DataFrame([c[start + 1 :].alias(title) for c, title in zip(cells, header, strict=True) if title in kept])


def refuse_sums(frame: pl.DataFrame, name: str) -> None:
    """A last row of sums that is not marked as one."""
    numeric = [(column[-1], column[:-1].cast(pl.Float64)) for column in frame if column.dtype.is_numeric()]
    sums = [
        last
        for last, rest in numeric
        if last and (rest != 0).sum() > 3 and math.isclose(last, rest.sum(), rel_tol=1e-4)
    ]
    if len(sums) > 1:
        raise GateError(
            f"{name} ends with a row that holds the sums of the others, which would be judged as data. Remove it."
        )
