"""Finds the columns that the user means, and gathers every name that is not there."""

import difflib
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from gate.core import limits
from gate.core.problems import GateError
from gate.core.wording import listing, shorten, suggestion

_INDEXES = ("", "unnamed: 0", "__index_level_0__")


def folded(name: str) -> str:
    return name.strip().casefold()


def is_excluded(name: str, exclude: Collection[str]) -> bool:
    """In `exclude`, * stands for any text."""
    return bool(exclude) and _pattern(tuple(exclude)).fullmatch(folded(name)) is not None


@lru_cache(16)
def _pattern(names: tuple[str, ...]) -> re.Pattern[str]:
    either = "|".join(".*".join(map(re.escape, re.split(r"\*+", folded(name)))) for name in names)
    return re.compile(either, re.DOTALL)


@dataclass(frozen=True)
class Wanted:
    """Which columns of a table to read, and how."""

    exclude: Collection[str] = ()
    text: Collection[str] = ()
    """Columns, such as ids, that a CSV file must leave as written."""
    hidden: Collection[str] = ()
    """Excluded columns that the statistics need all the same. Those among `text` are replaced by their hashes."""
    decimal: str | None = None
    """The decimal mark of a CSV file, if the user stated it."""

    def usable(self, names: Sequence[str], table: str) -> list[str]:
        """Without the excluded columns, and without a nameless or saved index, which is only the row order."""
        if len(names) > limits.COLUMNS:
            raise GateError(f"{table} has {len(names):,} columns; the limit is {limits.COLUMNS:,}. Save fewer.")
        columns = tuple(f"{folded(name)}." for name in names)  # the fields of structs are known only later
        refuse_misspelt(names, table, [name for name in self.exclude if not folded(name).startswith(columns)])
        kept = [name for name in names if folded(name) not in _INDEXES and not self.leaves_out(name)]
        if twice := [name for name, count in Counter(kept).items() if count > 1]:
            raise GateError(f"{table} has more than one column named {listing(twice)}. Rename or remove the copies.")
        if patterns := [name for name in kept if name.startswith("^") and name.endswith("$")]:
            raise GateError(f"{table}: Polars takes the column name {listing(patterns)} for a pattern. Rename it.")
        return kept

    def leaves_out(self, name: str) -> bool:
        return is_excluded(name, self.exclude) and folded(name) not in map(folded, self.hidden)

    def as_written(self, name: str) -> bool:
        return folded(name) == "id" or folded(name) in map(folded, self.text)

    def hashed(self, name: str) -> bool:
        return folded(name) in map(folded, self.hidden) and self.as_written(name)


def refuse_misspelt(names: Sequence[str], table: str, exclude: Collection[str]) -> None:
    """An excluded column may be absent, but a misspelt one would leak. `run_2` is no misspelling of `run_1`."""
    if not exclude:
        return
    stems = {folded(name).rstrip("0123456789") for name in names}
    others = sorted(folded(name) for name in names if not is_excluded(name, exclude))
    problems = []
    for name in exclude:
        if folded(name).rstrip("0123456789") in stems or any(is_excluded(c, [name]) for c in names):
            continue
        if other := next(_lookalikes(folded(name).strip("*"), others), None):
            problems.append(f"columns.exclude: {table} has no column '{shorten(name)}'. Did you mean '{other}'?")
    if problems:
        raise GateError(*problems)


def _lookalikes(name: str, others: Sequence[str]) -> Iterator[str]:
    yield from difflib.get_close_matches(name, others, 1, 0.75)
    yield from (other for other in others if len(name) > 2 and name in other)


@dataclass
class Finder:
    table: str
    columns: Sequence[str]
    excluded: Collection[str] = ()
    problems: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._alike: dict[str, list[str]] = {}
        for column in self.columns:
            self._alike.setdefault(folded(column), []).append(column)

    def find(self, name: str, place: str = "") -> str:
        """The column with this name, or the only one that differs in case or outer spaces."""
        alike = self._alike.get(folded(name), [])
        if name in alike or len(alike) == 1:
            return name if name in alike else alike[0]
        if alike:
            problem = f"'{shorten(name)}' could be any of the columns {listing(alike)}. Spell it exactly."
        elif is_excluded(name, self.excluded):
            problem = f"the column '{shorten(name)}' is in columns.exclude, so it is never read. Remove one of the two."
        else:
            hint = suggestion(name, self.columns) if len(self.problems) < 20 else ""
            problem = f"{self.table} has no column '{shorten(name)}'. {hint}"
        self.problems.append(place + problem)
        return name

    def first(self, usual: Iterable[str]) -> str | None:
        """The one column that has one of the usual names. Two of them would leave a doubt."""
        found = [column for name in usual for column in self._alike.get(name, [])]
        return found[0] if len(found) == 1 else None

    def matching(self, pattern: str, place: str = "", rival: str | None = None) -> dict[str, str]:
        """What the * stands for in each matching column. Columns that a narrower rival pattern matches are its own."""
        found = self._stars(pattern)
        if rival and "*" in rival and len(rival) > len(pattern):
            taken = set(self._stars(rival).values())
            found = {star: column for star, column in found.items() if column not in taken}
        if not found:
            unread = any(is_excluded(name, [pattern]) for name in self.excluded)
            hint = " Those in columns.exclude are never read, so remove them there." if unread else ""
            self.problems.append(f"{place}no column of {self.table} matches '{shorten(pattern)}'.{hint}")
        return found

    def _stars(self, pattern: str) -> dict[str, str]:
        start, _, end = pattern.strip().lower().partition("*")
        names = {column.strip(): column for column in self.columns}
        return {
            name[len(start) : len(name) - len(end)]: column
            for name, column in names.items()
            if len(name) > len(start) + len(end) and name.lower().startswith(start) and name.lower().endswith(end)
        }

    def is_pattern(self, name: str) -> bool:
        return "*" in name and folded(name) not in self._alike

    def done(self) -> None:
        if self.problems:
            raise GateError(*list(dict.fromkeys(self.problems))[:30])
