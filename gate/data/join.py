"""A baseline in a file of its own. Every row must find exactly one partner."""

from collections.abc import Iterable, Sequence

import polars as pl

from gate.core.problems import GateError
from gate.core.wording import counted, listing
from gate.data.table import Keys, LocalTable, Table
from gate.data.values import texts

FIRST_IDS = 5


def aligned(table: LocalTable, other: Table, keys: Keys, columns: Sequence[str]) -> pl.DataFrame:
    """The other table's columns, in this table's row order."""
    if not keys:
        found = other.collect(columns)
        if len(found) != table.rows:
            raise GateError(
                f"{table.name} has {table.rows:,} rows and {other.name} {len(found):,}: they cannot be paired."
            )
        return found
    theirs = other.collect(list(dict.fromkeys([*(key for _, key in keys), *columns])))
    ours = table.collect([key for key, _ in keys])
    for own, their in keys:  # pandas writes the id 7 as 7.0 once a column has had a gap
        ours, theirs = _like(ours, own, theirs[their]), _like(theirs, their, ours[own])
    left, right = ours.to_series(), theirs[keys[0][1]]
    if len(keys) > 1 or not (left.dtype.is_integer() and left.dtype == right.dtype):
        left, right = _as_one(ours), _as_one(theirs[key] for _, key in keys)
    for name, ids in ((table.name, left), (other.name, right)):
        repeated = ids.filter(ids.is_duplicated()).unique().sort() if ids.n_unique() < len(ids) else ids.clear()
        refuse_ids(name, "repeated", len(repeated.drop_nulls()), repeated.drop_nulls().head(FIRST_IDS).to_list())
        refuse_ids(name, "empty", ids.null_count(), [])
    partner = left.to_frame("id").join(right.to_frame("id").with_row_index(), "id", "left", maintain_order="left")[
        "index"
    ]
    if partner.has_nulls() or len(left) != len(right):
        for name, ids, rest in ((other.name, left, right), (table.name, right, left)):
            absent = ids.filter(~ids.is_in(rest.implode())).sort()
            refuse_ids(name, "absent", len(absent), absent.head(FIRST_IDS).to_list())
    return theirs[list(columns)][partner]


def _like(frame: pl.DataFrame, key: str, other: pl.Series) -> pl.DataFrame:
    differs = frame[key].dtype == pl.String and other.dtype.is_numeric()
    return frame.with_columns(frame[key].str.strip_suffix(".0")) if differs else frame


def _as_one(columns: Iterable[pl.Series]) -> pl.Series:
    """One text for each row. The escapes keep `a|b` with `c` apart from `a` with `b|c`."""
    parts = [texts(column) for column in columns]
    if len(parts) == 1:
        return parts[0]
    return pl.select(
        pl.concat_str([part.str.replace_all(r"[|\\]", r"\$0") for part in parts], separator="|")
    ).to_series()


def refuse_ids(table: str, fault: str, count: int, first: Sequence[object]) -> None:
    if count:
        raise GateError(
            f"{table}: {counted(count, 'id')} {'is' if count == 1 else 'are'} {fault}. "
            "To compare the models, both tables need the same rows, each with an id of its own.",
            private=[f"The first {fault} ids: {listing(first)}"] if first else [],
        )
