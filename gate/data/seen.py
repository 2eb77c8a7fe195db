"""A pass that finds which spellings fit which columns of text."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import get_args

import polars as pl

from gate.data.spellings import Kind, Spelling, candidates, present
from gate.data.table import Table

MOST_DISTINCT = 500
FEW_WORDS = 5
_PEEK = 200
_SIGNS = {
    "dot": r"\.",
    "time": ":",
    "three decimals with a zero": r"\.\d\d0\D*$",
    "small whole number": r"^[^\d.]*[1-9]\d{0,2}\D*$",
    "code": r"^(\+\d{7,}|-?0\d+)$",
    "long": r"^-?\d{19,}$",
}


@dataclass(frozen=True)
class Seen:
    """What some cells of a column show. Missing ones do not count."""

    cells: int = 0
    fitting: Counter[Spelling] = field(default_factory=Counter)
    signs: frozenset[str] = frozenset()
    distinct: frozenset[str] = frozenset()
    """Cells that some spelling fits. Of these and the next, just enough are kept to show that there are many."""
    odd: frozenset[str] = frozenset()
    odd_cells: int = 0
    padded: bool = False
    """Whether a cell has outer spaces, or is a word for "missing"."""

    def __add__(self, other: "Seen") -> "Seen":
        return Seen(
            self.cells + other.cells,
            self.fitting + other.fitting,
            self.signs | other.signs,
            self.distinct if len(self.distinct) > MOST_DISTINCT else self.distinct | other.distinct,
            self.odd if len(self.odd) > FEW_WORDS else self.odd | other.odd,
            self.odd_cells + other.odd_cells,
            self.padded or other.padded,
        )

    @property
    def best(self) -> list[Spelling]:
        """Those that fit the most cells, the plainest first. None where a number would lose something."""
        most = max(self.fitting.values(), default=0)
        found = [spelling for spelling, count in self.fitting.items() if count == most]
        found.sort(key=lambda s: (s.unit, get_args(Kind).index(s.kind), s.form == "spaced", s.form == "comma", s.form))
        return [] if not found or self._are_codes(found[0]) else found

    def _are_codes(self, spelling: Spelling) -> bool:
        """A leading zero or plus, digits beyond 64 bits, or 1.10 beside 1.1."""
        if spelling.kind not in ("integer", "number") or ("dot" in self.signs and len(self.distinct) > MOST_DISTINCT):
            return False
        shorter = {cell.rstrip("0") for cell in self.distinct if "." in cell and cell.endswith("0")}
        too_long = "long" in self.signs and spelling.kind == "number" and "dot" not in self.signs
        return "code" in self.signs or too_long or bool(shorter & self.distinct)

    def reader(self, spelling: Spelling) -> Callable[[pl.Series], pl.Series]:
        """Turns the column's text into the values that it spells."""
        if spelling.kind == "date" and "time" not in self.signs:
            return lambda cells: spelling.read(present(cells)).dt.date()
        return lambda cells: spelling.read(present(cells))

    @property
    def dots_group(self) -> bool:
        """A program that writes 1.200 for a fraction never writes 950 for a whole number."""
        return {"three decimals with a zero", "small whole number"} <= self.signs


def survey(table: Table, columns: Sequence[str], *, wrapped: bool) -> dict[str, Seen]:
    """One pass. With `wrapped` it also tries the spellings that drop something: units, and what a time is of."""

    def summarize(batch: pl.DataFrame) -> dict[str, Seen]:
        return {name: _seen(batch[name], wrapped) for name in columns}

    return table.fold(columns, summarize, lambda a, b: {name: a[name] + b[name] for name in a}) if columns else {}


def _seen(column: pl.Series, wrapped: bool) -> Seen:
    counted = column.to_frame("cell").group_by("cell", maintain_order=True).len()
    bare = present(written := counted["cell"].cast(pl.String))
    counted = counted.with_columns(bare).drop_nulls()
    cells, counts = counted["cell"], counted["len"]
    fits = {spelling: spelling.read(cells).is_not_null() for spelling in candidates(cells[:_PEEK], wrapped)}
    known = pl.DataFrame([pl.repeat(False, len(cells), eager=True), *(f.alias(str(s)) for s, f in fits.items())])
    values, odd = cells.filter(fit := known.select(pl.any_horizontal(pl.all())).to_series()), cells.filter(~fit)
    return Seen(
        int(counts.sum()),
        +Counter({spelling: int(counts.filter(fitting).sum()) for spelling, fitting in fits.items()}),
        frozenset(sign for sign, pattern in _SIGNS.items() if values.str.contains(pattern).any()),
        frozenset(values[: MOST_DISTINCT + 1]),
        frozenset(odd[: FEW_WORDS + 1].str.head(100)),
        int(counts.filter(~fit).sum()),
        not bare.equals(written.replace("", None)),
    )
