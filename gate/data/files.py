"""From a path, a folder, a glob or a URL to files and their bytes."""

import io
import lzma
import re
import shutil
import signal
import sys
import tempfile
import weakref
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import IO, Any
from urllib.parse import unquote

from gate.core.problems import GateError, without_secrets
from gate.core.wording import shorten

_PACKED = (".gz", ".bz2", ".zst", ".lz4", ".xz", ".zip")
_LOGS = {
    "Delta": ("_delta_log", ".+"),
    "Hudi": (".hoodie", ".+"),
    "Iceberg": ("metadata", r"(v\d+|\d+-.+?)(\.gz)?\.metadata\.json(\.gz)?"),
}


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Each library has errors of its own for a damaged file. Only their start is shown: the rest may quote rows."""
    try:
        yield
    except (GateError, MemoryError):
        raise
    except Exception as error:
        cause = shorten(re.split(r"[\n{]", str(error))[0].strip(" .:"), 200) or type(error).__name__
        raise GateError(
            without_secrets(f"Cannot read {name}: {cause}. See that it is whole, and in the format that its name says.")
        ) from None


@dataclass(frozen=True)
class File:
    store: Any
    """None for a pipe."""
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
    def is_plain(self) -> bool:
        """Whether it is neither compressed nor a pipe, so that any part of it can be read."""
        return self.store is not None and not self.path.lower().endswith(_PACKED)

    @property
    def is_on_disk(self) -> bool:
        return self.is_plain and self.store.type_name == "local"

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Its bytes, unpacked."""
        with ExitStack() as stack:
            path = self.path.lower()
            if self.store is None:
                self._piped.seek(0)
                yield self._piped
            elif self.is_on_disk:
                yield stack.enter_context(Path(self.path).open("rb"))
            elif path.endswith(".zip"):
                archive = zipfile.ZipFile(stack.enter_context(self.store.open_input_file(self.path)))
                members = [name for name in archive.namelist() if not name.endswith("/") and not _is_hidden(name)]
                if len(members) != 1:
                    raise GateError(f"{self.name} holds {len(members)} files. Unpack it, and name the table.")
                yield stack.enter_context(archive.open(members[0]))
            else:
                stream = stack.enter_context(self.store.open_input_stream(self.path, compression="detect"))
                yield stack.enter_context(lzma.open(stream)) if path.endswith(".xz") else io.BufferedReader(stream)

    @cached_property
    def _piped(self) -> IO[bytes]:
        """A pipe's bytes, kept so that they can be read again."""
        with suppress(AttributeError):  # Polars makes a waiting read start again after Ctrl-C. Windows lacks this.
            signal.siginterrupt(signal.SIGINT, True)
        kept = tempfile.SpooledTemporaryFile(2**26)  # noqa: SIM115
        weakref.finalize(self, kept.close)
        with nullcontext(sys.stdin.buffer) if self.path == "-" else Path(self.path).open("rb") as pipe:
            shutil.copyfileobj(pipe, kept)
        return kept

    @cached_property
    def start(self) -> bytes:
        with self.open() as stream:
            return stream.read(16)

    @cached_property
    def content(self) -> bytes:
        with self.open() as stream:
            return stream.read()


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
        _refuse_versioned(store, [path], name)
        return [File(store, path, name, {})]
    steps = path.rstrip("/").split("/")
    wild = [index for index, step in enumerate(steps) if re.search(r"[*?]", step) and kind != fs.FileType.Directory]
    if kind != fs.FileType.Directory and not wild:
        raise GateError(f"Cannot read {name}: there is no such file or folder.")
    root, pattern = ("/".join(steps[: wild[0]]), "/".join(steps[wild[0] :])) if wild else ("/".join(steps), "**")
    listed = store.get_file_info(fs.FileSelector(root, allow_not_found=True, recursive="/" in pattern or not wild))
    inside = {info.path[len(root) + 1 :]: info for info in listed if info.is_file}
    found = {path: info for path, info in sorted(inside.items()) if _matches(path, pattern) and not _is_hidden(path)}
    _refuse_versioned(store, [info.path for info in found.values()] or [f"{root}/"], name)
    # Spark leaves an empty file for a partition without rows. No writer leaves an empty Parquet file but by failing.
    files = [
        File(store, info.path, f"{name} ({relative})", partition_of(relative))
        for relative, info in found.items()
        if info.size or relative.lower().endswith(".parquet")
    ]
    if not files:
        raise GateError(f"Cannot read {name}: it holds or matches no file{' that is not empty' if found else ''}.")
    return files


def _refuse_versioned(store: Any, paths: Sequence[str], name: str) -> None:
    from pyarrow import fs

    def names_in(folder: str) -> list[str]:
        with suppress(OSError):  # the user may have rights to the table's own folder alone
            return [info.base_name for info in store.get_file_info(fs.FileSelector(folder, allow_not_found=True))]
        return []

    real = [Path(path).resolve().as_posix() for path in paths] if store.type_name == "local" else []
    refuse_versioned([*paths, *real], names_in, name)


def refuse_versioned(paths: Iterable[str], names_in: Callable[[str], list[str]], name: str) -> None:
    if found := versioned_table(paths, names_in):
        raise GateError(
            f"{name} reaches the files of a versioned {found[0]} table, which also hold its deleted rows. Give the "
            "table's own folder or name with --engine spark, or read its rows with its own library and pass that "
            "DataFrame to gate.check."
        )


def versioned_table(paths: Iterable[str], names_in: Callable[[str], list[str]]) -> tuple[str, str] | None:
    """The kind and the folder of a lakehouse table that one of the files lies in, however deep."""
    steps = {tuple(path.split("/")[:-1]) for path in paths}
    # A partition's folder is never a table's, and there may be thousands of them.
    folders = {"/".join(own[:end]) for own in steps for end in range(1, len(own) + 1) if "=" not in own[end - 1]}
    for folder in sorted(folders):
        for kind, (log, entry) in _LOGS.items():
            if any(re.fullmatch(entry, name) for name in names_in(f"{folder}/{log}")):
                return kind, folder
    return None


def _matches(relative: str, pattern: str) -> bool:
    deep_enough = "**" in pattern or relative.count("/") == pattern.count("/")
    return deep_enough and any(fnmatchcase(relative, form) for form in (pattern, pattern.replace("**/", "")))


def _is_hidden(relative: str) -> bool:
    hidden = any(step.startswith((".", "_")) and "=" not in step for step in relative.split("/"))
    return hidden or relative.endswith("_$folder$")


def partition_of(relative: str) -> dict[str, str | None]:
    pairs = (step.partition("=") for step in relative.split("/")[:-1] if "=" in step)
    return {key: None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value) for key, _, value in pairs}
