"""Adds the columns that the caller gave as arrays, or saved as NumPy files."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from gate.core.problems import GateError
from gate.core.wording import listing
from gate.data.arrays import as_array, series_of
from gate.data.files import reading
from gate.data.names import folded
from gate.data.stored import standardised
from gate.data.table import LocalTable, Table
from gate.inputs.roles import Model, columns_of
from gate.inputs.sources import Source, Values, source_of

_NUMPY_FILE = re.compile(r"(.*\.np[yz])(?:#(.+))?", re.IGNORECASE | re.DOTALL)
_KEY_COLUMNS = 10


def is_numpy_file(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) and _NUMPY_FILE.fullmatch(os.fspath(source)) is not None


def read_arrays(source: Any) -> Any:
    """An .npy file's array, an .npz file's arrays, or the one that `outputs.npz#logits` names. Never a pickle.

    Any other source is returned as it is.
    """
    if not is_numpy_file(source):
        return source
    path, member = _NUMPY_FILE.findall(os.fspath(source))[0]
    with reading(path):
        if path.lower().endswith(".npy"):
            return np.atleast_1d(np.lib.format.open_memmap(path, mode="r"))
        with np.lib.npyio.NpzFile(path, allow_pickle=False) as archive:
            if member and member not in archive.files:
                raise GateError(f"{path} has no array '{member}'. It has {listing(archive.files)}.")
            arrays = {name: np.atleast_1d(archive[name]) for name in ([member] if member else archive.files)}
    return next(iter(arrays.values())) if len(arrays) == 1 else arrays


def as_table(data: Any, arrays: Sequence[Any]) -> Any:
    """A matrix of features has the columns x0, x1 and so on. Arrays may also come without any table."""
    if data is None:
        if not arrays:
            raise GateError("There is no table to judge. Name one, as in `gate check predictions.parquet`.")
        return LocalTable("the arrays", pl.Schema(), len(arrays[0]), lambda _: [])
    if isinstance(data, np.ndarray) and data.dtype.names:
        return {name: data[name] for name in data.dtype.names}
    if isinstance(data, np.ndarray) and data.ndim == 2:
        return {f"x{place}": column for place, column in enumerate(data.T)}
    return data


def id_names(given: Any) -> list[str] | None:
    """The columns that `id=` may name: one, or a short list of them."""
    names = [given] if isinstance(given, str) else given
    few = isinstance(names, list | tuple) and 0 < len(names) <= _KEY_COLUMNS
    return list(names) if few and all(isinstance(name, str) for name in names) else None


def with_ids(table: Table, given: Any, stated: Sequence[str]) -> tuple[Table, Sequence[str]]:
    """The names of the key's columns. `id=` overrides the policy, and may hold the ids themselves."""
    names = id_names(given)
    as_many_as_rows = isinstance(table, LocalTable) and len(names or ()) == table.rows
    if given is None or isinstance(given, str) or (names and (names[0] in table.schema or not as_many_as_rows)):
        return table, names or stated
    if name := own_column(table, source_of("id", given)):
        return table, [name]
    name, table = stated[0] if len(stated) == 1 else "id", local(table)
    rest = pl.Schema({other: kind for other, kind in table.schema.items() if folded(other) != folded(name)})
    table, added = with_arrays(replace(table, schema=rest), {"id": given}, {"id": name})
    return table, columns_of(added.values())


def own_column(table: Table, source: Source) -> str | None:
    """`table.price` is the column `price`, and must not stay behind as a feature."""
    values = source.array if isinstance(source, Values) else None
    name = getattr(values, "name", None)
    if isinstance(name, str) and name in table.schema and isinstance(table, LocalTable):
        return name if table.collect([name]).equals(standardised(series_of(name, values).to_frame())) else None
    return None


def with_arrays(table: Table, arrays: Mapping[str, Any], titles: Mapping[str, str]) -> tuple[Table, dict[str, Model]]:
    """The table with a column for each array, named after its title, and where each one now is.

    A frame with named columns gives a column for each. Any other matrix gives one column of lists.
    """
    if not arrays:
        return table, {}
    table, found = local(table), dict[str, Model]()
    added: dict[str, pl.Series] = {}
    for name, values in arrays.items():
        if len(values) != table.rows:
            raise GateError(
                f"`{titles[name]}` has {len(values):,} values for {table.rows:,} rows. Give one for each row."
            )
        title = free_name(titles[name], [*table.schema, *added])
        if labels := _column_names(values):
            found[name] = {label: f"{title}:{label}" for label in labels}
            parts = zip(labels, as_array(values, title).T, strict=True)
            added |= {f"{title}:{label}": series_of(title, part) for label, part in parts}
        else:
            found[name], added[title] = title, series_of(title, values)
    frame = standardised(pl.DataFrame(added))
    if not table.schema:
        return LocalTable.of(table.name, frame), found
    return table.joined(LocalTable.of("the arrays", frame), [], {name: name for name in frame.columns}), found


def local(table: Table) -> LocalTable:
    if not isinstance(table, LocalTable):
        raise GateError("Arrays and models cannot be matched with a Spark table. Add the predictions as columns.")
    return table


def free_name(name: str, taken: Collection[str]) -> str:
    """A new column never overwrites another, or a model could be compared with itself."""
    used = set(map(folded, taken))
    while folded(name) in used:
        name += "_"
    return name


def _column_names(values: Any) -> list[str]:
    names = [str(name) for name in getattr(values, "column_names", getattr(values, "columns", ()))]
    return [] if len(names) == 1 or names == [str(place) for place in range(len(names))] else names
