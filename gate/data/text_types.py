"""Gives columns of text the type that all their cells have. It stays text where a type would lose something."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import polars as pl

from gate.core.problems import GateError
from gate.core.wording import shorten
from gate.data.files import File
from gate.data.names import Wanted
from gate.data.seen import MOST_DISTINCT, Seen, survey
from gate.data.spellings import MISSING, NOTATIONS, Spelling, like_values, present
from gate.data.spool import Spool
from gate.data.table import Derived, LocalTable, Table, batch_rows, in_parallel, rebatched

_POINT, _COMMA, _PLAIN = Spelling("number", "point"), Spelling("number", "comma"), Spelling("number")
_INTEGER = r"^(0|-?[1-9]\d*)$"
_TEXT_ROWS = 2**14  # to a batch, since numbers take several times the room as text
Types = Mapping[str, pl.DataType]


def typed_table(name: str, cells: Callable[[], Iterable[pl.DataFrame]], wanted: Wanted, *, point: bool) -> LocalTable:
    """From pieces of text, which `cells` can give again. `point` says whether 1.234 alone is a fraction.

    Columns that start as plain numbers are parsed as they come. If one does not go on so, the text is read again.
    """
    spool, types = _spooled(cells(), wanted, ())
    if mixed := {name for name in types if any(schema[name] == pl.String for schema in spool.schemas)}:
        del spool
        spool, types = _spooled(cells(), wanted, mixed)
    table = LocalTable(name, spool.schemas[0], spool.rows, spool.read)
    return table.with_derived(readings(table, wanted, point=point))


def partitions(name: str, files: Sequence[File], wanted: Wanted) -> pl.DataFrame:
    """For each file, the values of the `key=value` folders that it lies in."""
    keys = dict.fromkeys(key for file in files for key in file.partition)
    if not keys:
        return pl.DataFrame()
    cells = pl.DataFrame({key: [file.partition.get(key) or "" for file in files] for key in keys})
    return typed_table(name, lambda: [cells], replace(wanted, decimal="point"), point=True).collect(cells.columns)


def _spooled(pieces: Iterable[pl.DataFrame], wanted: Wanted, text: Collection[str]) -> tuple[Spool, Types]:
    first = next(pieces := iter(pieces))
    batches = rebatched(chain([first], pieces), dict(first.schema), min(batch_rows(first.width), _TEXT_ROWS))
    first, spool = next(batches), Spool()
    types = {name: dtype for name, dtype in plain_types(first, wanted).items() if name not in text}
    for batch in in_parallel(partial(parsed, types=types, wanted=wanted), chain([first], batches)):
        spool.add(batch)
    return spool, types


def plain_types(cells: pl.DataFrame, wanted: Wanted) -> Types:
    """For the columns whose first cells are whole numbers, or fractions that leave no doubt."""
    types: dict[str, pl.DataType] = {}
    top, each = cells.head(2 * MOST_DISTINCT), pl.all()
    filled = each.filter(~each.str.to_lowercase().is_in(MISSING))
    whole = top.select(filled.str.contains(_INTEGER).all() & (filled.len() > 0))
    numbers = filled.cast(pl.Float64, strict=False)
    like_versions = filled.str.contains(r"^\d+(\.\d\d?)?$").all() & filled.str.contains(r"^[1-9]\d*\.\d?[1-9]").any()
    like_codes = like_versions | (numbers.n_unique() < filled.n_unique()) | filled.str.contains(r"^-?0\d+$").any()
    fractions = top.select(
        numbers.is_not_null().all()
        & ((filled.n_unique() > MOST_DISTINCT) | ~like_codes)
        & (filled.str.contains(".", literal=True) & ~filled.str.contains(NOTATIONS["comma"][0])).any()
    )
    for name, is_whole, has_fractions in zip(cells.columns, whole.row(0), fractions.row(0), strict=True):
        if is_whole or (has_fractions and not wanted.as_written(name)):
            types[name] = pl.Int64() if is_whole else pl.Float64()
    return types


def parsed(cells: pl.DataFrame, types: Types, wanted: Wanted) -> pl.DataFrame:
    """The columns in `types` as numbers, where each cell is one or is missing, and the others without outer spaces."""
    numbers = cells[:, list(types)].cast(dict(types), strict=False)  # type: ignore[arg-type]
    whole = cells[:, [name for name, dtype in types.items() if dtype == pl.Int64]]
    odd = whole.select(pl.all().str.contains(r"^(\+|-?0\d|-0$)").any())
    unfit = {column.name for column in odd if column.item()}
    for column in (column for column in numbers if column.has_nulls()):
        words = cells[column.name].filter(column.is_null())
        if not words.str.to_lowercase().is_in([""] if wanted.as_written(column.name) else MISSING).all():
            unfit.add(column.name)
    text = cells[:, [name for name in cells.columns if name not in types or name in unfit]]
    text = text.select(pl.when((bare := pl.all().str.strip_chars()) != "").then(bare))
    return pl.DataFrame([text[name] if name in text else numbers[name] for name in cells.columns])


def readings(table: Table, wanted: Wanted, *, point: bool) -> dict[str, Derived]:
    """How to read each column of text that is all numbers, all dates, or all true and false."""
    names = [name for name, dtype in table.schema.items() if dtype == pl.String and not wanted.as_written(name)]
    seen = survey(
        table, [column.name for column in _first_cells(table, names) if like_values(column).all()], wrapped=False
    )
    fits = {
        name: found.best for name, found in seen.items() if found.best and found.fitting[found.best[0]] == found.cells
    }
    chosen = {name: spellings[0] for name, spellings in fits.items() if is_settled(spellings)}
    has_fractions = any(dtype.is_float() for dtype in table.schema.values())
    chosen |= _in_one_notation(fits, seen, table.name, wanted.decimal, has_fractions=has_fractions, point=point)
    return {name: (name, seen[name].reader(spelling)) for name, spelling in chosen.items()}


def date_readings(table: Table) -> dict[str, Derived]:
    """JSON has no dates, so its text may hold them; but text that looks like a number was quoted on purpose."""
    names = [name for name, dtype in table.schema.items() if dtype == pl.String]
    likely = [c.name for c in _first_cells(table, names) if (like_values(c) & c.str.contains(r"\W.*\W")).all()]
    return {
        name: (name, seen.reader(best[0]))
        for name, seen in survey(table, likely, wrapped=False).items()
        if len(best := seen.best) == 1 and best[0].kind == "date" and seen.fitting[best[0]] == seen.cells
    }


def _first_cells(table: Table, names: list[str]) -> Iterator[pl.Series]:
    return (present(column).drop_nulls() for column in (table.head(names) if names else ()))


def is_settled(spellings: list[Spelling]) -> bool:
    """01/02/2024 alone could be in January or in February, and stays text."""
    return spellings[0].kind != "date" or len(spellings) == 1


def _in_one_notation(
    fits: Mapping[str, list[Spelling]],
    seen: Mapping[str, Seen],
    table: str,
    mark: str | None,
    *,
    has_fractions: bool,
    point: bool,
) -> dict[str, Spelling]:
    """1,234 and 1.234 can each be read in two ways. The file's other numbers must show which is the decimal mark."""
    numbers = {name: spellings for name, spellings in fits.items() if spellings[0] in (_PLAIN, _POINT, _COMMA)}
    commas = [name for name, spellings in numbers.items() if spellings[0] == _COMMA]
    points = has_fractions or any(_COMMA not in spellings for spellings in numbers.values())
    chosen = {}
    for name, (usual, *others) in numbers.items():
        if _COMMA not in others or (usual == _PLAIN and "dot" not in seen[name].signs):
            continue
        if mark:
            is_comma = mark == "comma"
        elif usual == _POINT and bool(commas) != points:
            is_comma = bool(commas)
        elif usual == _PLAIN and (points or (point and not commas and not seen[name].dots_group)):
            is_comma = False
        # Dropping its points multiplies a column by 1,000, so one stray column such as "1,2" is not enough for that.
        elif usual == _PLAIN and commas and (seen[name].dots_group or any("dot" in seen[c].signs for c in commas)):
            is_comma = True
        else:
            raise GateError(
                f"{table}: the numbers in '{shorten(name)}' all look like 1,234 or 1.234, where the mark could be a "
                "decimal one or separate thousands. Say which with `decimal: point` or `decimal: comma` in the policy."
            )
        chosen[name] = _COMMA if is_comma else usual
    return chosen
