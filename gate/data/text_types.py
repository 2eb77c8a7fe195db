"""Gives columns of text the type that all their cells have. It stays text where a type would lose something."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor

import polars as pl

from gate.core.problems import GateError
from gate.core.wording import shorten
from gate.data.names import folded
from gate.data.table import WORKERS

Columns = dict[str, pl.Series]
_MISSING = ["", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "-"]
_NEGATIVE = r"^(?:\x{2212}(\d[\d.,]*)|\((\d[\d.,]*)\)|(\d[\d.,]*)-)$"
_PEEK = 200
_VERSIONS = 500
_DAYS = ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y"]
_DAYS += ["%d %B %Y", "%B %d, %Y", "%d-%B-%Y"]
_DAYS += [form.replace("%Y", "%y") for form in _DAYS[2:]]
_TIMES = [" %H:%M:%S%.f", "T%H:%M:%S%.f", " %H:%M", "T%H:%M", " %H:%M:%S%.f%#z", "T%H:%M:%S%.f%#z"]
_TIMES += [" %I:%M %p", " %I:%M:%S %p"]
_DOTS_GROUP = r"^[-+]?(\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?([eE][-+]?\d+)?$"
_SPELLINGS = {  # a whole cell: (its thousands separator, its decimal mark)
    _DOTS_GROUP: (r"\.", ","),
    r"^[-+]?(\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d+)?$": (",", "."),
    r"^[-+]?(\d+|[1-9]\d{0,2}([ '\x{2019}\x{a0}\x{202f}]\d{3})+)([.,]\d+)?$": (r"[ '\x{2019}\x{a0}\x{202f}]", ","),
}


def typed(frame: pl.DataFrame, table: str, text: Collection[str] = ()) -> pl.DataFrame:
    """`text` names columns, such as ids, that stay as written."""
    kept, strings = {"id", *map(folded, text)}, [column for column in frame if column.dtype == pl.String]
    frame = frame.with_columns(_whole_numbers(column) for column in strings if folded(column.name) in kept)
    free = [column for column in strings if folded(column.name) not in kept]
    with ThreadPoolExecutor(WORKERS) as pool:
        columns = {column.name: column for column in pool.map(_present, free)}
        plain = {found.name: found for found in pool.map(_plain, columns.values()) if found is not None}
    readings = {name: _local_numbers(cells) for name, cells in columns.items() if name not in plain}
    plain |= _in_one_notation(columns, plain, readings, table)
    plain |= {name: found for name in readings if name not in plain and (found := dates(columns[name])) is not None}
    return frame.with_columns(column.alias(name) for name, column in plain.items())


def _in_one_notation(columns: Columns, plain: Columns, readings: dict[str, Columns], table: str) -> Columns:
    """1,234 and 1.234 can each be read in two ways. The file's other numbers must show which is the decimal mark."""
    fractions = [name for name, found in plain.items() if found.dtype.is_float()]
    doubtful = [name for name in fractions if _all_fit(columns[name], _DOTS_GROUP)]
    commas = [name for name, marks in readings.items() if list(marks) == [","]]
    point = len(doubtful) < len(fractions) or any(list(marks) == ["."] for marks in readings.values())
    chosen = {name: next(iter(marks.values())) for name, marks in readings.items() if len(marks) == 1}
    unclear = [name for name, marks in readings.items() if len(marks) == 2]
    if bool(commas) != point:
        chosen, unclear = chosen | {name: readings[name]["." if point else ","] for name in unclear}, []
    for name in doubtful if not point else ():
        # Dropping its points multiplies a column by 1,000, so one stray column such as "1,2" is not enough for that.
        if commas and (_dots_group(columns[name]) or any(columns[c].str.contains(r"\.").any() for c in commas)):
            chosen[name] = _local_numbers(columns[name])[","]
        elif commas or _dots_group(columns[name]):
            unclear.append(name)
    if unclear:
        raise GateError(
            f"{table}: the numbers in '{shorten(unclear[0])}' all look like 1,234 or 1.234, where the mark could be a "
            "decimal one or separate thousands. Save them without thousands separators and with a decimal point."
        )
    return chosen


def _dots_group(cells: pl.Series) -> bool:
    """A program that writes 1.200 for a fraction never writes 950 for a whole number."""
    return cells.str.contains(r"\.\d\d0$").any() and cells.str.contains(r"^-?[1-9]\d{0,2}$").any()


def _whole_numbers(column: pl.Series) -> pl.Series:
    """As integers only if each would be written back exactly as it is."""
    found = column.cast(pl.Int64, strict=False)
    return found if found.cast(pl.String).equals(column) else column


def _present(cells: pl.Series) -> pl.Series:
    """With plain minus signs, and with the words for "missing" as nulls."""
    if cells[: 10 * _PEEK].str.contains(_NEGATIVE).any():  # as accounts and typesetters write them
        cells = cells.str.replace(_NEGATIVE, "-$1$2$3")
    short = cells.str.len_bytes() <= 4
    if not short.any():
        return cells
    missing = short.clone().scatter(short.arg_true(), cells.filter(short).str.to_lowercase().is_in(_MISSING))
    return cells.set(missing.fill_null(False), None) if missing.any() else cells


def _all_fit(cells: pl.Series, pattern: str) -> bool:
    present = cells.drop_nulls()
    return len(present) > 0 and all(part.str.contains(pattern).all() for part in (present[:_PEEK], present))


def _plain(cells: pl.Series) -> pl.Series | None:
    """Numbers as Python writes them, and true or false."""
    if _all_fit(cells, "(?i)^(true|false)$"):
        return cells.str.to_lowercase() == "true"
    present = cells.drop_nulls()
    if present.is_empty() or present[:_PEEK].cast(pl.Float64, strict=False).has_nulls():
        return None
    if _are_codes(present):
        return None
    for dtype in (pl.Int64, pl.Float64):
        if not present[:_PEEK].cast(dtype, strict=False).has_nulls():
            found = cells.cast(dtype, strict=False)
            if found.null_count() == cells.null_count():
                return None if dtype is pl.Float64 and _all_fit(cells, r"^-?\d+$") else found  # too long for 64 bits
    return None


def _are_codes(cells: pl.Series) -> bool:
    """Whether numbers would lose something: a leading zero or plus, digits beyond 64 bits, or 1.10 beside 1.1."""
    if cells.filter(~cells.str.contains(".", literal=True)).str.contains(r"^(\+\d{7,}$|-?0\d|\d{20,}$)").any():
        return True
    if cells[: 10 * _VERSIONS].n_unique() > _VERSIONS:
        return False
    values = cells.unique()
    shorter = values.filter(values.str.contains(r"\.\d*[1-9]0+$")).str.strip_chars_end("0")
    return values.is_in(shorter.implode()).any()


def _local_numbers(cells: pl.Series) -> dict[str, pl.Series]:
    """The column as numbers, for each decimal mark under which all its cells are numbers."""
    found: dict[str, pl.Series] = {}
    for pattern, (thousands, mark) in _SPELLINGS.items():
        if _all_fit(cells, pattern) and not _are_codes(cells.drop_nulls()):
            read = cells.str.replace_all(thousands, "").str.replace(mark, ".", literal=True).cast(pl.Float64)
            if thousands.startswith("["):  # spaces and apostrophes leave no doubt, and tell nothing of other columns
                return found or {" ": read}
            found[mark] = read
    return {} if len(found) == 2 and found[","].equals(found["."]) else found


def dates(cells: pl.Series) -> pl.Series | None:
    """Dates, if all the spellings that fit the column agree. 01/02/2024 alone stays text."""
    if not _all_fit(cells, r"^(\d{1,4}[-/. ]|[A-Za-z]{3,9} )\w{1,9}[-/., ]+\d{1,4}([ T]\d.*)?$"):
        return None
    first = cells.drop_nulls()[:1]
    found = []
    for form in (day + time for day in _DAYS for time in (_TIMES if ":" in first[0] else [""])):
        if not first.str.to_datetime(form, strict=False).has_nulls():
            read = cells.str.to_datetime(form, time_unit="us", strict=False).cast(pl.Datetime("us"))
            if read.null_count() == cells.null_count() and (read.dt.year() >= 1000).all():
                found.append(read if "%M" in form else read.dt.date())
    return found[0] if found and all(other.equals(found[0]) for other in found) else None
