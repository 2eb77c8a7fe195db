"""Finds each object's files: in the columns of a manifest, in folders by name, or in a stack by position."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

import polars as pl
from tqdm import tqdm

from gate.core.problems import GateError
from gate.core.request import Request
from gate.core.wording import counted, listing
from gate.data.array_files import ARRAYS, IMAGES, stack_size
from gate.data.names import Finder
from gate.data.table import WORKERS, LocalTable
from gate.data.values import texts
from gate.inputs.assemble import open_inputs
from gate.policy.load import Loaded
from gate.tasks.scored import column_for, own, refuse_all_but_files

T = TypeVar("T")
Usual = Mapping[str, Sequence[str]]
"""The roles that a task's files have, each with the usual names of its column or folder."""

_NEEDED = ("target", "prediction")


@dataclass(frozen=True)
class Manifest:
    name: str
    frame: pl.DataFrame
    """The id, then the user's other columns."""
    files: dict[str, list[str]]
    """By role."""
    loaded: Loaded

    @property
    def models(self) -> list[list[str]]:
        return [self.files[role] for role in ("prediction", "baseline") if role in self.files]

    def table(self, features: Mapping[str, Any], values: Mapping[str, Any]) -> LocalTable:
        """A derived feature gives way to a column of the same name."""
        derived = {name: column for name, column in features.items() if name not in self.frame}
        paths = {own(f"{role}_file"): files for role, files in self.files.items()}
        return LocalTable.of(self.name, self.frame.hstack(pl.DataFrame({**derived, **paths, **values})))

    @property
    def paths(self) -> list[str]:
        return [own(f"{role}_file") for role in self.files]


def each(read: Callable[[int], T], rows: Sequence[int], unit: str) -> Iterator[T]:
    """Only what `read` returns is kept, so memory holds one object's files for each thread."""
    with ThreadPoolExecutor(WORKERS) as pool:
        yield from tqdm(pool.map(read, rows), "Reading", len(rows), leave=False, unit=unit, delay=1, disable=None)


def open_manifest(request: Request, loaded: Loaded, usual: Usual) -> Manifest:
    if _is_store(request.baseline_from):
        loaded = loaded.with_columns(baseline=os.fspath(request.baseline_from))
        request = replace(request, baseline_from=None)
    stated = {role: name for role in usual if (name := getattr(loaded.policy.columns, role))}
    if request.data is not None and not _is_store(request.data):
        return _from_table(request, loaded, usual)
    refuse_all_but_files(request)
    if request.baseline_from is not None:
        raise GateError(f"Cannot read {request.baseline_from}: it is no folder of files and no .npy stack.")
    stores = stated if request.data is None else _with_data(Path(request.data), stated, usual)
    if absent := [f"--{role} DIR" for role in _NEEDED if role in usual and role not in stores]:
        raise GateError(f"There are no files to judge. Give {' and '.join(absent)}, or a manifest as DATA.")
    listed = {role: _members(stores[role]) for role in usual if role in stores}
    ids = list(dict.fromkeys(name for role, members in listed.items() if role != "image" for name in members))
    files = {role: _matched(ids, members, stores[role]) for role, members in listed.items()}
    frame = pl.DataFrame({"id": range(len(ids)) if all(map(os.path.isfile, stores.values())) else ids})
    if any("/" in name for name in ids):
        frame = frame.with_columns(folder=pl.col("id").str.extract("(.*)/"))
    return Manifest(stores["prediction"], frame, files, loaded)


def _is_store(source: Any) -> bool:
    """A stack, or a folder of files. Other folders may hold a table."""
    if not isinstance(source, str | os.PathLike):
        return False
    path = Path(source)
    return any(file.suffix.lower() in ARRAYS + IMAGES for file in (path.rglob("*") if path.is_dir() else [path]))


def _with_data(data: Path, stated: dict[str, str], usual: Usual) -> dict[str, str]:
    """DATA holds a folder for each role; or else it is the candidate's files, or the photos."""
    inside = {
        role: str(data / name)
        for role, names in usual.items()
        for name in ([stated[role]] if role in stated else reversed(names))
        if (data / name).is_dir() and not Path(name).is_absolute()
    }
    free = [role for role in ("prediction", "image") if role in usual and role not in stated]
    return stated | (inside or dict.fromkeys(free[:1], str(data)))


def _members(store: str) -> dict[str, str]:
    """A folder's files by their paths in it, without the suffix; or a stack's matrices by their places."""
    root = Path(store)
    if root.is_file() and root.suffix.lower() == ".npy" and (size := stack_size(store)):
        return {str(index): f"{store}#{index}" for index in range(size)}
    if root.is_file():
        return {"0": store}
    if not root.is_dir():
        raise GateError(f"Cannot read {store}: there is no such folder. A column needs its manifest as DATA.")
    members: dict[str, str] = {}
    for file in sorted(root.rglob("*")):
        inside = file.relative_to(root)
        if file.suffix.lower() in ARRAYS + IMAGES and not any(part.startswith((".", "__")) for part in inside.parts):
            if (name := inside.with_suffix("").as_posix()) in members:
                raise GateError(f"{members[name]} and {file} differ only in their suffix. Keep one.")
            members[name] = str(file)
    if not members:
        raise GateError(f"{store} holds no PNG or NumPy file.")
    return members


def _matched(ids: Sequence[str], members: Mapping[str, str], store: str) -> list[str]:
    suffix = Path(next(iter(members.values()))).suffix if os.path.isdir(store) else ""
    if absent := [name + suffix for name in ids if name not in members]:
        raise GateError(
            f"{store} lacks {counted(len(absent), 'file')}: {listing(absent, 5)}. Files are paired by name, "
            "and leaving one out could flatter the model. A manifest can pair files of different names."
        )
    return [members[name] for name in ids]


def _from_table(request: Request, loaded: Loaded, usual: Usual) -> Manifest:
    table, loaded, finder = open_inputs(request, loaded)
    frame, columns = table.collect(table.schema.names()), loaded.policy.columns
    if frame.is_empty():
        raise GateError(f"{table.name} has no rows to judge.")
    stated = {role: getattr(columns, role) for role in usual}
    stores = {role: name for role, name in stated.items() if _is_store(name) and not finder.first([name.casefold()])}
    found = {
        role: column_for(role, names, loaded, finder, needed=f"the files of the {role}" if role in _NEEDED else "")
        for role, names in usual.items()
        if role not in stores
    }
    by_name = any(map(os.path.isdir, stores.values()))
    key = column_for("id", ["id", "name"], loaded, finder, needed="the files' names" if by_name else "")
    finder.done()
    listed = {role: name for role, name in found.items() if name}
    if listed.get("target", "") in (listed.get("prediction"), listed.get("baseline")):
        raise GateError(f"'{listed['target']}' is named as the target and as a prediction, so there is no error.")
    named = key or next(iter(listed.values()), None)
    ids = frame[named].alias(key or "id") if named else pl.Series("id", range(len(frame)))
    files = {}
    for role in usual:
        if role in stores:
            files[role] = _from_store(stores[role], ids, table.name)
        elif role in listed:
            source = request.baseline_from if role == "baseline" and request.baseline_from is not None else request.data
            files[role] = _from_column(frame[listed[role]], source, finder)
    return Manifest(
        table.name, pl.DataFrame([ids, *frame.drop({*listed.values(), ids.name}, strict=False)]), files, loaded
    )


def _from_store(store: str, ids: pl.Series, table: str) -> list[str]:
    members = _members(store)
    if os.path.isdir(store):
        names = map(PurePosixPath, texts(ids).fill_null("(no id)"))
        return _matched(
            [str(n.with_suffix("") if n.suffix.lower() in ARRAYS + IMAGES else n) for n in names], members, store
        )
    if len(members) != len(ids):
        raise GateError(f"{table} has {len(ids):,} rows and {store} {len(members):,}: they cannot be paired.")
    return list(members.values())


def _from_column(column: pl.Series, source: Any, finder: Finder) -> list[str]:
    """Paths are relative to the manifest."""
    if column.dtype.is_nested():
        raise GateError(f"{finder.table}: '{column.name}' holds {column.dtype}, but the paths of files are needed.")
    cells = texts(column).str.strip_chars()
    if len(empty := (cells.fill_null("") == "").arg_true() + 1):
        raise GateError(f"{finder.table}: '{column.name}' is empty in row {listing(empty.to_list(), 5)}. Name a file.")
    folder = Path(source).parent if isinstance(source, str | os.PathLike) else Path()
    return [str(folder / cell) for cell in cells]
