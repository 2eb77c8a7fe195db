"""CSV and Excel: from a grid of text cells, with a header somewhere near the top, to named columns."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby

import numpy as np
import polars as pl

from gate.core.objects import Array
from gate.core.problems import GateError
from gate.core.wording import listing
from gate.data.files import File
from gate.data.names import Wanted
from gate.data.spellings import MISSING
from gate.data.table import Table

UNEVEN = (
    "{}: its rows do not all have the same fields{}. Quote cells that hold the separator, and close each quote; "
    "remove notes from below the header; and see that the file is whole."
)
_TITLE_ROWS = 30
_TOTAL = re.compile(r"(?i)\s*(grand |sub)?(totals?|sum|summe|gesamt|mean|average|avg):?\s*")
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)*|\.\d+)([eE][-+]?\d+)?")
_WHOLE = re.compile(r"-?\d+")

Row = Sequence[str]


class NoRowsError(GateError):
    """Which is no fault in one part of a table."""


@dataclass(frozen=True)
class _Header:
    lines: Sequence[Row]
    """The header, and any title above it."""
    fields: int
    """How many each row has."""
    places: dict[str, int]
    """Of the columns to read."""


def named_cells(grids: Iterable[tuple[File, pl.DataFrame]], name: str, wanted: Wanted) -> Iterator[pl.DataFrame]:
    """The rows below each file's header. A file's grid may come in pieces, and some of the files may have no rows."""
    first, header, any_rows = None, None, False
    for file, group in groupby(grids, lambda grid: grid[0]):
        pieces = (_without_blank_rows(cells) for _, cells in group)
        if (top := _top(pieces)).is_empty():
            continue
        header = _header(top, file.name, wanted, header)
        folders = {key: value or "" for key, value in file.partition.items() if not wanted.leaves_out(key)}
        names = list({**header.places, **folders})
        first = first or (file.name, names)
        if differing := set(names) ^ set(first[1]):
            raise GateError(f"{file.name} and {first[0]} differ in the columns {listing(sorted(differing))}.")
        for frame in _rows(chain([top[len(header.lines) :]], pieces), header, file.name):
            any_rows = True
            constants = [pl.lit(value).alias(key) for key, value in folders.items()]
            yield (frame.with_columns(constants) if folders else frame)[first[1]]
    if not any_rows:
        raise NoRowsError(f"{name} has a header, but no rows." if first else f"{name} is empty.")


def _without_blank_rows(cells: pl.DataFrame) -> pl.DataFrame:
    """An unclosed quote leaves a row of nulls, which is not blank."""
    filled = cells.to_series().str.contains(r"\S").fill_null(True)
    return cells if filled.all() else cells.filter(filled | pl.any_horizontal(pl.all().str.contains(r"\S")))


def _top(pieces: Iterator[pl.DataFrame]) -> pl.DataFrame:
    """As many pieces as hold any title, the header and some rows."""
    top = next(pieces)
    while len(top) < 2 * _TITLE_ROWS and (more := next(pieces, None)) is not None:
        top = pl.concat([top, more])
    return top


def _header(top: pl.DataFrame, name: str, wanted: Wanted, earlier: _Header | None) -> _Header:
    """The first row that is nearly full. Rows above it are a title."""
    if earlier and earlier.lines == _as_rows(top[: len(earlier.lines)]):
        return earlier
    rows = _as_rows(top[: 2 * _TITLE_ROWS])
    filled = [sum(map(bool, row)) for row in rows]
    if (width := max(filled)) < 2:
        raise GateError(f"{name} has fewer than two columns. Separate them with commas, semicolons, tabs or bars.")
    enough = max(min(width - 1, 0.75 * width), 2)  # or else only its first cells are blank, as over an unnamed index
    fields = Counter(map(len, rows[(len(rows) - 1) // 2 :][::-1])).most_common(1)[0][0]
    full = (
        count >= enough or (len(row) >= fields and count > 1 and all(row[-count:]))
        for row, count in zip(rows, filled, strict=True)
    )
    start = next(place for place, is_full in enumerate(full) if is_full)
    if start > _TITLE_ROWS or sum(count > max(width / 2, 2) for count in filled[:start]) > 1:
        raise GateError(f"{name}: the first {start:,} lines have other fields than the rest. Keep one table in a file.")
    titles, below = rows[start], [row for row in rows[start + 1 :] if row != rows[start]]
    if fields == len(titles) + 1 and any(row[-1] for row in below) and len({row[0] for row in below}) == len(below):
        titles = ["", *titles]  # R writes the names of the rows, and no title above them
    elif fields != len(titles) + 1 or any(row[-1] for row in below):  # but for a separator at the end of each row
        fields = len(titles)
    if _is_data(titles, below):
        raise GateError(f"{name} starts with data, not with a header. Add a first row that names the columns.")
    kept = set(wanted.usable(titles, name))
    return _Header(rows[: start + 1], fields, {title: place for place, title in enumerate(titles) if title in kept})


def _as_rows(cells: pl.DataFrame) -> list[Row]:
    return [[cell.strip() for cell in row if cell is not None] for row in cells.rows()]


def _is_data(titles: Row, below: Sequence[Row]) -> bool:
    """Whether the titles look like the cells below them. Messages list titles, and must not list someone's row."""
    if (named := list(filter(None, titles))) == list(map(str, range(len(named)))):  # as pandas names a matrix's columns
        return False
    columns = [
        (title, [cell for cell in cells if cell.lower() not in MISSING])
        for title, *cells in zip(titles, *(row for row in below if len(row) >= len(titles)), strict=False)
        if title.lower() not in MISSING
    ]
    numeric = [(title, cells) for title, cells in columns if _mostly_numbers(cells[:9])]
    numbers = [(title, cells) for title, cells in numeric if _NUMBER.fullmatch(title)]
    if len(numbers) < len(numeric):  # a word stands over numbers, so only several amounts beside it make this a row
        return sum(bool(re.fullmatch(r"-?[1-9]\d*[.,]\d{2,}|-?\d+[.,]\d{4,}", title)) for title, _ in numbers) > 1
    if numbers:  # the probabilities of the classes 0, 1 and 2, beside a target of words
        fractions = all(_WHOLE.fullmatch(title) and not all(map(_WHOLE.fullmatch, cells)) for title, cells in numbers)
        return not (fractions and len({title for title, _ in numbers}) == len(numbers) > 1)
    return any(
        title in cells or re.search(r"\w@\w+\.\w|(\S+ ){5}|\d{4}-\d\d|[\da-f]{12}", title) for title, cells in columns
    )


def _mostly_numbers(cells: Row) -> bool:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) > len(cells) / 2


def _rows(pieces: Iterable[pl.DataFrame], header: _Header, name: str) -> Iterator[pl.DataFrame]:
    done, last = 0, pl.DataFrame()
    for cells in (piece for piece in pieces if len(piece)):
        short, beyond = cells.to_series(header.fields - 1), cells[:, header.fields : header.fields + 1]
        if short.has_nulls() or any(column.count() for column in beyond):
            uneven = short.is_null() | beyond.to_series().is_not_null() if beyond.width else short.is_null()
            raise GateError(UNEVEN.format(name, f" (row {listing(list(uneven.arg_true() + done + 1), 5)})"))
        frame = cells[:, list(header.places.values())]
        frame.columns = list(header.places)
        done, last = done + len(cells), cells if len(cells) > 1000 or not done else pl.concat([last, cells])
        yield frame
    for place, cell in enumerate(last.row(-1) if done else ()):
        if _TOTAL.fullmatch(cell or "") and (last.to_series(place) == cell).sum() == 1:
            raise GateError(f"{name} ends with a row marked '{cell}', which would be judged as data. Remove it.")


def refuse_sums(table: Table) -> None:
    """A last row of sums that is not marked as one."""

    def ends(batch: pl.DataFrame) -> tuple[Array, Array, Array]:
        values = np.nan_to_num(batch[names].to_numpy().astype(float, copy=False), posinf=0, neginf=0)
        return values.sum(axis=0), np.count_nonzero(values, axis=0), values[-1:].sum(axis=0)  # a batch may be empty

    if len(names := [name for name, dtype in table.schema.items() if dtype.is_numeric()]) > 1:
        total, filled, last = table.fold(names, ends, lambda a, b: (a[0] + b[0], a[1] + b[1], b[2]))
        if ((last != 0) & (filled > 4) & np.isclose(last, total - last, rtol=1e-4, atol=0)).sum() > 1:
            raise GateError(
                f"{table.name} ends with a row that holds the sums of the others, which would be judged as data. "
                "Remove it."
            )
