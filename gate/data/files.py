"""From a path, a folder, a glob or a URL to files and their bytes."""

import io
import lzma
import re
import sys
import zipfile
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

from gate.core.problems import GateError, without_secrets

_PACKED = (".gz", ".bz2", ".zst", ".lz4", ".xz", ".zip")


@dataclass(frozen=True)
class File:
    store: Any
    path: str
    name: str
    """How messages name it."""
    partition: dict[str, str | None]
    """The `key=value` folders that it lies in."""

    @property
    def suffix(self) -> str:
        """The format's suffix, under any compression's."""
        path = PurePosixPath(self.path.lower())
        return (path.with_suffix("") if path.suffix in _PACKED else path).suffix

    @property
    def is_on_disk(self) -> bool:
        """Whether it is a local file that is not compressed."""
        return self.store is not None and self.store.type_name == "local" and not self.path.lower().endswith(_PACKED)

    @cached_property
    def content(self) -> bytes:
        if self.store is None or self.is_on_disk:
            return sys.stdin.buffer.read() if self.path == "-" else Path(self.path).read_bytes()
        with self.store.open_input_stream(self.path, compression="detect") as stream:
            data: bytes = stream.read()
        if self.path.lower().endswith(".zip"):
            archive = zipfile.ZipFile(io.BytesIO(data))
            members = [name for name in archive.namelist() if not name.endswith("/") and not _is_hidden(name)]
            if len(members) != 1:
                raise GateError(f"{self.name} holds {len(members)} files. Unpack it, and name the table.")
            return archive.read(members[0])
        return lzma.decompress(data) if self.path.lower().endswith(".xz") else data


def find_files(source: str) -> list[File]:
    from pyarrow import fs

    name = without_secrets(source)
    if source == "-" or Path(source).is_fifo() or source == "/dev/stdin":
        return [File(None, source, "standard input" if source == "-" else name, {})]
    if "://" in source:
        store, path = fs.FileSystem.from_uri(source)
    else:
        store, path = fs.LocalFileSystem(), Path(source).expanduser().absolute().as_posix()
    kind = store.get_file_info(path).type
    if kind == fs.FileType.File:
        return [File(store, path, name, {})]
    steps = path.rstrip("/").split("/")
    wild = [index for index, step in enumerate(steps) if re.search(r"[*?]", step) and kind != fs.FileType.Directory]
    if kind != fs.FileType.Directory and not wild:
        raise GateError(f"Cannot read {name}: there is no such file or folder.")
    root, pattern = ("/".join(steps[: wild[0]]), "/".join(steps[wild[0] :])) if wild else ("/".join(steps), "**")
    listed = store.get_file_info(fs.FileSelector(root, allow_not_found=True, recursive="/" in pattern or not wild))
    inside = {info.path[len(root) + 1 :]: info.path for info in listed if info.is_file}
    if not wild and any(relative.startswith(("_delta_log/", ".hoodie/", "metadata/v")) for relative in inside):
        raise GateError(f"{name} is a versioned table, whose folder also holds deleted rows. Use --engine spark.")
    files = [
        File(store, full, f"{name} ({relative})", _partition(relative))
        for relative, full in sorted(inside.items())
        if _matches(relative, pattern) and not _is_hidden(relative)
    ]
    if not files:
        raise GateError(f"Cannot read {name}: it holds or matches no file.")
    return files


def _matches(relative: str, pattern: str) -> bool:
    deep_enough = "**" in pattern or relative.count("/") == pattern.count("/")
    return deep_enough and any(fnmatchcase(relative, form) for form in (pattern, pattern.replace("**/", "")))


def _is_hidden(relative: str) -> bool:
    return any(step.startswith((".", "_")) and "=" not in step for step in relative.split("/"))


def _partition(relative: str) -> dict[str, str | None]:
    pairs = (step.partition("=") for step in relative.split("/")[:-1] if "=" in step)
    return {key: None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value) for key, _, value in pairs}
