"""Finds each object's files: in the columns of a manifest, in folders by name, or in a stack by position."""

import glob
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

import polars as pl
from tqdm import tqdm

from gate.core.objects import BASELINE, CANDIDATE
from gate.core.problems import GateError
from gate.core.request import Request
from gate.core.wording import counted, listing
from gate.data.array_files import ARRAYS, IMAGES, ArrayFile, stack_size
from gate.data.names import folded
from gate.data.read import open_table
from gate.data.table import WORKERS, LocalTable
from gate.data.values import TEXT, texts
from gate.inputs.assemble import open_inputs
from gate.inputs.saved import ids_of
from gate.inputs.sources import TARGET, Saved, Source, role_of, sources
from gate.inputs.usual import USUAL, find_column
from gate.policy.load import Loaded
from gate.tasks.paths import as_paths, path_of
from gate.tasks.scored import computed, one_column_each, refuse_passed_over

T = TypeVar("T")
TARGET_FILE, PHOTO_FILE = computed("target_file"), computed("image_file")
_PHOTO = " photo"


@dataclass(frozen=True)
class Manifest:
    name: str
    frame: pl.DataFrame
    """The id, then the user's other columns."""
    models: Mapping[str, Sequence[ArrayFile]]
    targets: Sequence[ArrayFile]
    photos: Sequence[ArrayFile]

    @classmethod
    def of(cls, name: str, frame: pl.DataFrame, files: Mapping[str, Sequence[ArrayFile]]) -> "Manifest":
        models = {role: column for role, column in files.items() if role not in (TARGET, _PHOTO)}
        return cls(name, frame, models, files.get(TARGET, ()), files.get(_PHOTO, ()))

    @property
    def shared_paths(self) -> dict[str, Sequence[ArrayFile]]:
        return {name: files for name, files in {TARGET_FILE: self.targets, PHOTO_FILE: self.photos}.items() if files}

    def table(self, features: Mapping[str, Any], values: Mapping[str, Any]) -> LocalTable:
        """A derived feature gives way to a column of the same name."""
        derived = {name: column for name, column in features.items() if name not in self.frame}
        files = self.shared_paths | {computed("file", model): column for model, column in self.models.items()}
        paths = {name: [file.path for file in column] for name, column in files.items()}
        return LocalTable.of(self.name, self.frame.hstack(pl.DataFrame({**derived, **paths, **values})))


def each(read: Callable[[int], T], rows: Sequence[int], unit: str) -> Iterator[T]:
    """Only what `read` returns is kept, so memory holds one object's files for each thread."""
    with ThreadPoolExecutor(WORKERS) as pool:
        yield from tqdm(pool.map(read, rows), "Reading", len(rows), leave=False, unit=unit, delay=1, disable=None)


def open_manifest(request: Request, loaded: Loaded, task: str) -> Manifest:
    given = {
        name: source for name, source in sources(request, loaded).items() if name != TARGET or TARGET in USUAL[task]
    }
    given |= {_PHOTO: loaded.policy.columns.image} if "image" in USUAL[task] else {}
    if request.data is not None and not _is_store(request.data):
        return _from_table(request, loaded, task, given)
    stores = as_paths(given, request)
    if request.data is not None:
        stores = _with_data(Path(request.data), stores, list(given), task, request.allow_no_baseline)
    if absent := [f"--{role_of(name)} DIR" for name in (TARGET, CANDIDATE) if name in given and name not in stores]:
        raise GateError(f"There are no files to judge. Give {' and '.join(absent)}, or a manifest as DATA.")
    if TARGET in stores and any(_is_same(stores[TARGET], stores[name]) for name in stores.keys() - {TARGET, _PHOTO}):
        raise GateError(f"{stores[TARGET]} is named as the target and as a prediction, so there is no error to judge.")
    stores = {name: stores[name] for name in [*given, *stores] if name in stores}
    listed = {name: _members(store) for name, store in stores.items()}
    ids = list(dict.fromkeys(member for name, members in listed.items() if name != _PHOTO for member in members))
    files = {name: _matched(ids, members, stores[name]) for name, members in listed.items()}
    frame = pl.DataFrame({"id": range(len(ids)) if all(map(os.path.isfile, stores.values())) else ids})
    if any("/" in name for name in ids):
        frame = frame.with_columns(folder=pl.col("id").str.extract("(.*)/"))
    return Manifest.of(next(store for name, store in stores.items() if name != TARGET), frame, files)


def _is_same(one: str, other: str) -> bool:
    return Path(one).resolve() == Path(other).resolve()


def _is_store(source: Any) -> bool:
    """A stack, or a folder of files. Other folders may hold a table."""
    if not isinstance(source, str | os.PathLike):
        return False
    paths = [Path(source), *map(Path, glob.glob(os.fspath(source))[:1])]
    files = (file for path in paths for file in (path.rglob("*") if path.is_dir() else [path]))
    return any(file.suffix.lower() in ARRAYS + IMAGES for file in files)


def _with_data(data: Path, stated: dict[str, str], names: Sequence[str], task: str, lenient: bool) -> dict[str, str]:
    """DATA holds a folder for each role; or else it is the candidate's files, or the photos."""
    inside = {}
    for name in dict.fromkeys([*names, *stated]):
        options = [stated[name]] if name in stated else USUAL[task]["image" if name == _PHOTO else role_of(name)]
        folders = [data / option for option in options if (data / option).is_dir() and not Path(option).is_absolute()]
        if folders:
            inside[name] = str(folders[0])
    if not inside:
        free = [name for name in (CANDIDATE, _PHOTO) if name in names and name not in stated]
        return stated | dict.fromkeys(free[:1], str(data))
    others = [path.name for path in sorted(data.iterdir()) if str(path) not in inside.values() and _is_store(path)]
    if others and CANDIDATE in inside and BASELINE not in stated | inside and not lenient:
        raise GateError(
            f"{data} also holds {listing(others, 3)}, and no baseline is named. "
            "Name it with --baseline, or say that there is none with --allow-no-baseline."
        )
    return stated | inside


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
                problem = f"Two files of {store} differ only in their suffix. Keep one."
                raise GateError(problem, private=[members[name], str(file)])
            members[name] = str(file)
    if not members:
        raise GateError(f"{store} holds no PNG or NumPy file.")
    return members


def _matched(ids: Sequence[str], members: Mapping[str, str], store: str) -> list[ArrayFile]:
    if absent := [name for name in ids if name not in members]:
        raise GateError(
            f"{store} lacks {counted(len(absent), 'file')} of {len(ids):,}. Files are paired by name, "
            "and leaving one out could flatter the model. A manifest can pair files of different names.",
            private=[f"absent: {listing(absent, 20)}"],
        )
    if os.path.isfile(store):
        return [ArrayFile(members[name], members[name]) for name in ids]
    numbers = {name: number for number, name in enumerate(members, 1)}
    return [ArrayFile(members[name], f"File {numbers[name]:,} of {store}") for name in ids]


def _from_table(request: Request, loaded: Loaded, task: str, given: Mapping[str, Source]) -> Manifest:
    columns = loaded.policy.columns
    opened = open_table(request.data, exclude=columns.exclude, text=[*(columns.key or USUAL[task]["id"])])
    held = set(map(folded, opened.schema))
    paths = {name: path for name, source in given.items() if (path := path_of(source)) and folded(path) not in held}
    stores = as_paths({name: path for name, path in paths.items() if _is_store(path)}, None)
    inputs = open_inputs(replace(request, data=opened), loaded, task, elsewhere=lambda name, _: name in stores)
    table, roles, finder = inputs.table, inputs.roles, inputs.finder
    photo = find_column("image", task, loaded, finder) if _PHOTO in given and _PHOTO not in stores else None
    if not roles.key and any(map(os.path.isdir, stores.values())):
        find_column("id", task, loaded, finder, needed="the files' names")
    finder.done()
    frame = table.collect(table.schema.names())
    if frame.is_empty():
        raise GateError(f"{table.name} has no rows to judge.")
    found = {TARGET: roles.target, **one_column_each(roles, task), _PHOTO: photo}
    listed = {name: column for name, column in found.items() if column}
    unused = (column for column in frame if column.name not in (*listed.values(), *roles.key) and column.dtype in TEXT)
    suffixes = {PurePosixPath(str(frame[listed[name]][0])).suffix for name in roles.models} & {*ARRAYS, *IMAGES}
    alike = (column.name for column in unused if PurePosixPath(str(column[0])).suffix in suffixes)
    refuse_passed_over(alike, [*listed, *stores], request, loaded)
    key = list(roles.key or listed.values())[: len(roles.key) or 1]
    ids = pl.Series("id", range(len(frame))) if not key else frame[key[0]] if len(key) == 1 else ids_of(frame, key)
    ids = ids.alias(key[0] if len(roles.key) == 1 else "id")
    files = {name: _from_store(store, ids, table.name) for name, store in stores.items()}
    for name, column in listed.items():
        source = given.get(name)
        files[name] = _from_column(
            frame[column], source.data if isinstance(source, Saved) else request.data, table.name
        )
    files = {name: files[name] for name in [*given, *files] if name in files}
    return Manifest.of(table.name, pl.DataFrame([ids, *frame.drop({*listed.values(), ids.name}, strict=False)]), files)


def _from_store(store: str, ids: pl.Series, table: str) -> list[ArrayFile]:
    members = _members(store)
    if os.path.isdir(store):
        paths = map(PurePosixPath, texts(ids).fill_null("(no id)"))
        names = [str(path.with_suffix("") if path.suffix.lower() in ARRAYS + IMAGES else path) for path in paths]
        return _matched(names, members, store)
    if len(members) != len(ids):
        raise GateError(f"{table} has {len(ids):,} rows and {store} {len(members):,}: they cannot be paired.")
    return _matched(list(members), members, store)


def _from_column(column: pl.Series, source: Any, table: str) -> list[ArrayFile]:
    """Paths are relative to the manifest."""
    if column.dtype.is_nested():
        raise GateError(f"{table}: '{column.name}' holds {column.dtype}, but the paths of files are needed.")
    cells = texts(column).str.strip_chars()
    if len(empty := (cells.fill_null("") == "").arg_true() + 1):
        raise GateError(f"{table}: '{column.name}' is empty in row {listing(empty.to_list(), 5)}. Name a file.")
    folder = Path(source).parent if isinstance(source, str | os.PathLike) else Path()
    return [
        ArrayFile(str(folder / cell), f"The file of '{column.name}' in row {row:,} of {table}")
        for row, cell in enumerate(cells, 1)
    ]
