"""The ways in which text may spell a number, a date or a time."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl

MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "-")
Kind = Literal["boolean", "integer", "number", "date", "month", "clock", "duration"]

_SPACE = r"[ '\x{2019}\x{a0}\x{202f}]"
NOTATIONS = {  # a whole cell, its thousands separator and its decimal mark
    "point": (r"^[-+]?(\d+|[1-9]\d{0,2}(,\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d+)?$", ",", "."),
    "comma": (r"^[-+]?(\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?([eE][-+]?\d+)?$", r"\.", ","),
    "spaced": (rf"^[-+]?(\d+|[1-9]\d{{0,2}}({_SPACE}\d{{3}})+)([.,]\d+)?$", _SPACE, ","),
}
_NEGATIVE = r"^(?:\x{2212}(\d[\d.,]*)|\((\d[\d.,]*)\)|(\d[\d.,]*)-)$"  # as accounts and typesetters write them
_AMOUNT = rf"[-\x{{2212}}]?\d(?:[\d.,]|{_SPACE}\d)*"
_WITH_UNIT = (
    rf"^[-\x{{2212}}(]?(?:([A-Z]{{0,2}}\p{{Sc}}|[A-Z]{{3}}\s)\s?{_AMOUNT}|{_AMOUNT}\s?(%|\p{{Sc}}|[\pL°/²]{{1,8}}))\)?$"
)
_DAYS = ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y"]
_DAYS += ["%d %B %Y", "%B %d, %Y", "%d-%B-%Y"]
_DAYS += [form.replace("%Y", "%y") for form in _DAYS[2:]]
_DAY = r"^((?:\d{1,4}[-/. ]|[A-Za-z]{3,9} )\w{1,9}[-/., ]+\d{1,4})(?:[ T]\d.*)?$"
_CLOCKS = ["%H:%M:%S%.f", "%H:%M", "%I:%M %p", "%I:%M:%S %p"]
_TIMES = [" %H:%M:%S%.f", "T%H:%M:%S%.f", "", " %H:%M", "T%H:%M", " %H:%M:%S%.f%#z", "T%H:%M:%S%.f%#z"]
_TIMES += [" %H:%M:%S%.f UTC", " %H:%M:%S%.f %#z", " %I:%M %p", " %I:%M:%S %p"]
_DURATION = r"^(?:(?<days>-?\d+) days?,? \+?)?(?<hours>\d+):(?<minutes>\d\d):(?<seconds>\d\d(?:\.\d+)?)$"
_LIKE_A_VALUE = r"^(?:(?i:true|false|[-+]?inf(inity)?)|([A-Za-z]{3,9} |[A-Z]{1,2}\$)?[^\pL\d]{0,3}\d.{0,400})$"


@dataclass(frozen=True)
class Spelling:
    kind: Kind
    form: str = ""
    """A number's notation, if it is not Python's, or the format of a date without its time."""
    unit: str = ""

    def read(self, cells: pl.Series) -> pl.Series:
        """Null for each cell that is not spelt so. Times of day are hours, and durations seconds."""
        if self.kind == "boolean":
            return cells.str.to_lowercase().replace_strict({"true": True, "false": False}, default=None)
        if self.kind == "date":
            return _moments(cells, [self.form + time for time in _TIMES])
        if self.kind == "month":
            return _moments(cells + "-01", ["%Y-%m-%d"]).dt.date()
        if self.kind == "clock":
            moments = _moments("2000-01-01 " + cells, [f"%Y-%m-%d {clock}" for clock in _CLOCKS])
            return moments.dt.epoch("us") % 86_400_000_000 / 3.6e9
        if self.kind == "duration":
            days, hours, minutes, seconds = cells.str.extract_groups(_DURATION).struct.unnest().cast(pl.Float64)
            return ((days.fill_null(0) * 24 + hours) * 60 + minutes) * 60 + seconds
        return self._numbers(cells)

    def _numbers(self, cells: pl.Series) -> pl.Series:
        if self.unit:
            if not pl.Series([self.unit]).str.contains(r"\p{Sc}").item():  # 900 beside 5k is not in thousands
                cells = cells.set(~cells.str.contains(self.unit, literal=True).fill_null(False), None)
            cells = cells.str.replace(rf"\s?{pl.escape_regex(self.unit)}\s?", "")
        if cells.str.contains_any(["\N{MINUS SIGN}", "("]).any() or cells.str.ends_with("-").any():
            cells = cells.str.replace(_NEGATIVE, "-$1$2$3")
        if self.form:
            pattern, thousands, mark = NOTATIONS[self.form]
            cells = cells.set(~cells.str.contains(pattern).fill_null(False), None)
            cells = cells.str.replace_all(thousands, "").str.replace(mark, ".", literal=True)
        cells = cells + "e-2" if self.unit == "%" else cells
        return cells.cast(pl.Int64 if self.kind == "integer" else pl.Float64, strict=False)


def _moments(cells: pl.Series, formats: Sequence[str]) -> pl.Series:
    """Each cell by the first format that fits it, in UTC."""
    found = pl.Series(cells.name, [], pl.Datetime("us")).extend_constant(None, len(cells))
    for form in formats:
        if found.null_count() > cells.null_count():
            rest = cells.set(found.is_not_null(), None)
            read = rest.str.to_datetime(form, time_unit="us", strict=False).cast(pl.Datetime("us"))
            found = found.fill_null(read.set((read.dt.year() < 1000).fill_null(False), None))
    return found


def present(cells: pl.Series) -> pl.Series:
    """As text without outer spaces, and with the words for "missing" as nulls."""
    cells = cells.cast(pl.String).str.strip_chars()
    short = (cells.str.len_bytes() <= 4).fill_null(False)
    if not short.any():
        return cells
    missing = short.clone().scatter(short.arg_true(), cells.filter(short).str.to_lowercase().is_in(MISSING))
    return cells.set(missing, None) if missing.any() else cells


def like_values(cells: pl.Series) -> pl.Series:
    """A quick test that no spelling passes without."""
    return cells.str.contains(_LIKE_A_VALUE)


def candidates(peek: pl.Series, wrapped: bool) -> Iterator[Spelling]:
    """Those that may fit some of these cells."""
    peek = peek.filter(like_values(peek))
    if peek.str.contains("(?i)^(true|false)$").any():
        yield Spelling("boolean")
    units = peek.str.replace(_WITH_UNIT, "$1$2").filter(peek.str.contains(_WITH_UNIT)) if wrapped else ()
    for unit in ("", *(unit.strip() for unit, _ in Counter(units).most_common(2))):
        numbers = [Spelling("integer", "", unit), *(Spelling("number", form, unit) for form in ("", *NOTATIONS))]
        yield from (spelling for spelling in numbers if spelling.read(peek).count())
    if len(days := peek.str.extract(_DAY).drop_nulls()):
        read = pl.select(pl.lit(days).str.to_date(form, strict=False).count().alias(form) for form in _DAYS)
        yield from (Spelling("date", column.name) for column in read if column.item())
    if wrapped and peek.str.contains(r"^\d{4}-\d\d$").any():
        yield Spelling("month")
    if wrapped and peek.str.contains(r"\d:\d\d").any():
        yield from (Spelling("clock"), Spelling("duration"))
