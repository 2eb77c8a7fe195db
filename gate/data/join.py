"""A baseline in a file of its own. Every row must find exactly one partner."""

from collections.abc import Sequence

import polars as pl

from gate.core.problems import GateError
from gate.core.wording import counted, listing
from gate.data.table import LocalTable, Table
from gate.data.values import texts

FIRST_IDS = 5


def aligned(table: LocalTable, other: Table, keys: tuple[str, str] | None, columns: Sequence[str]) -> pl.DataFrame:
    """The other table's columns, in this table's row order."""
    if keys is None:
        found = other.collect(columns)
        if len(found) != table.rows:
            raise GateError(
                f"{table.name} has {table.rows:,} rows and {other.name} {len(found):,}: they cannot be paired."
            )
        return found
    theirs = other.collect(list(dict.fromkeys([keys[1], *columns])))
    left, right = table.collect([keys[0]]).to_series(), theirs[keys[1]]
    if not (left.dtype.is_integer() and left.dtype == right.dtype):
        left, right = texts(left), texts(right)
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


def refuse_ids(table: str, fault: str, count: int, first: Sequence[object]) -> None:
    if count:
        named = f" ({listing(first)}{', ...' if count > len(first) else ''})" if first else ""
        raise GateError(
            f"{table}: {counted(count, 'id')} {'is' if count == 1 else 'are'} {fault}{named}. "
            "To compare the models, both tables need the same rows, each with an id of its own."
        )
