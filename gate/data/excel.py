"""Excel and OpenDocument workbooks as grids of text cells."""

import io
from datetime import timedelta

import polars as pl
from python_calamine import CalamineWorkbook

from gate.core.problems import GateError
from gate.core.wording import counted, listing, suggestion
from gate.data.files import File


def excel_cells(file: File, sheet: str | None) -> pl.DataFrame:
    book, name = CalamineWorkbook.from_filelike(io.BytesIO(file.content)), file.name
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


def _cell_text(cell: object) -> str:
    cell = cell.total_seconds() if isinstance(cell, timedelta) else cell
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
