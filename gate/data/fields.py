"""Gives each field of a struct a column of its own, such as `user.age`, and hides the values of excluded keys."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
from xxhash import xxh64_intdigest

from gate.core import limits
from gate.core.problems import GateError
from gate.data.names import Wanted, folded, refuse_misspelt
from gate.data.stored import standardised
from gate.data.table import Derived, LocalTable
from gate.data.values import texts

Route = tuple[str, ...]
_SPARKS_SEED = 42


def field_routes(schema: Mapping[str, pl.DataType], wanted: Wanted, table: str) -> dict[str, Route]:
    """By name, the way to each column and field that is read. A struct with an excluded field is itself left out."""

    def within(route: Route, dtype: pl.DataType) -> Iterator[Route]:
        if len(route) > limits.NESTING:
            raise GateError(f"{table}: '{route[0]}' is nested deeper than the limit of {limits.NESTING} levels.")
        yield route
        if isinstance(dtype, pl.Struct) and not wanted.leaves_out(".".join(route)):
            for field in dtype.fields:
                yield from within((*route, field.name), field.dtype() if isinstance(field.dtype, type) else field.dtype)

    if not any(dtype == pl.Struct for dtype in schema.values()):
        return {name: (name,) for name in schema}
    routes = {".".join(route): route for name, dtype in schema.items() for route in within((name,), dtype)}
    routes |= {name: (name,) for name in schema}
    if len(routes) > limits.COLUMNS:
        raise GateError(f"{table} has {len(routes):,} columns and fields; the limit is {limits.COLUMNS:,}. Save fewer.")
    structs = tuple(f"{folded(name)}." for name, dtype in schema.items() if dtype == pl.Struct)
    refuse_misspelt(list(routes), table, [name for name in wanted.exclude if folded(name).startswith(structs)])
    kept = {name for name in routes if not wanted.leaves_out(name)}
    parents = {route[:end] for name, route in routes.items() if name not in kept for end in range(len(route))}
    return {name: route for name, route in routes.items() if name in kept and route not in parents}


def with_fields(table: LocalTable, wanted: Wanted) -> LocalTable:
    routes = field_routes(table.schema, wanted, table.name)
    fields: dict[str, Derived] = {}
    if nested := {name: route for name, route in routes.items() if len(route) > 1}:
        head = table.head(list({route[0]: None for route in nested.values()}))
        for name, route in nested.items():
            fields[name] = route[0], partial(_field, route, _field(route, None, head[route[0]]).dtype)
    table = table.with_derived(fields)
    table = table.with_derived({name: (name, _hashed) for name in routes if wanted.hashed(name)})
    return replace(table, schema=pl.Schema({name: table.schema[name] for name in routes}))


def _field(route: Route, dtype: pl.DataType | None, column: pl.Series) -> pl.Series:
    for name in route[1:]:
        column = column.struct.unnest()[name]  # struct.field would take a name such as * for a pattern
    return standardised(column.to_frame(), None if dtype is None else {column.name: dtype}).to_series()


def _hashed(column: pl.Series) -> pl.Series:
    """As Spark's xxhash64 of the text, so that a Spark table and a file can be joined by it."""
    text = texts(column)
    found = (xxh64_intdigest(value, _SPARKS_SEED) for value in text.fill_null("").cast(pl.Binary).to_list())
    return pl.Series(np.fromiter(found, np.uint64, len(text)).view(np.int64)).set(text.is_null(), None)
