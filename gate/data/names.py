"""Finds the columns that the user means, and gathers every name that is not there."""

import difflib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from gate.core import limits
from gate.core.problems import GateError
from gate.core.wording import listing, shorten, suggestion


def folded(name: str) -> str:
    return name.strip().casefold()


def usable(names: Sequence[str], table: str, exclude: Collection[str]) -> list[str]:
    """The columns to read: not the excluded ones, nor a nameless or saved index, which is only the row order."""
    if len(names) > limits.COLUMNS:
        raise GateError(f"{table} has {len(names):,} columns; the limit is {limits.COLUMNS:,}. Save fewer.")
    present = {folded(name) for name in names}
    # An excluded column may be absent, but a misspelt one would leak. `run_2` is no misspelling of `run_1`.
    stems = {name.rstrip("0123456789") for name in present}
    absent = [name for name in exclude if folded(name).rstrip("0123456789") not in stems]
    others = present - set(map(folded, exclude))
    near = {name: next(_lookalikes(folded(name), sorted(others)), None) for name in absent}
    if misspelt := {name: other for name, other in near.items() if other}:
        raise GateError(
            *(
                f"columns.exclude: {table} has no column '{shorten(n)}'. Did you mean '{o}'?"
                for n, o in misspelt.items()
            )
        )
    hidden = {"", "unnamed: 0", "__index_level_0__", *map(folded, exclude)}
    kept = [name for name in names if folded(name) not in hidden]
    if twice := [name for name, count in Counter(kept).items() if count > 1]:
        raise GateError(f"{table} has more than one column named {listing(twice)}. Rename or remove the copies.")
    return kept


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
        elif folded(name) in map(folded, self.excluded):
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
            self.problems.append(f"{place}no column of {self.table} matches '{shorten(pattern)}'.")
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
