"""The output folder. Files appear whole, result.json last, and only the gate's own files are ever removed."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from gate.core.problems import GateError
from gate.core.wording import listing

_LEDGER = ".gate-files"
"""Lists what a run writes, before it is written, so that the next run can clear it even after a crash."""


class Folder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self._kept: set[Path] = set()

    def clear(self, inputs: Iterable[object] = ()) -> None:
        """Removes an earlier run's files, except those that this run reads."""
        kept = {Path(given).resolve() for given in inputs if isinstance(given, str | os.PathLike)}
        try:
            for file in self._listed():
                if file.resolve() in kept:
                    self._kept.add(file)
                else:
                    file.unlink(missing_ok=True)
                _draft(file).unlink(missing_ok=True)
            (self.path / _LEDGER).unlink(missing_ok=True)
        except OSError as error:
            raise self._failure(error) from None

    def write(self, files: Mapping[str, bytes]) -> None:
        """In the given order. If any file fails, none stays."""
        if foreign := [name for name in files if (self.path / name).exists() and self.path / name not in self._kept]:
            raise GateError(
                f"{self.path} holds {listing(foreign)}, which the gate did not write. Choose another --out."
            )
        try:
            self._put(self.path / _LEDGER, json.dumps(list(files)).encode())
            for name, content in files.items():
                self._put(self.path / name, content)
        except BaseException as error:
            with suppress(GateError):
                self.clear()
            if isinstance(error, OSError):
                raise self._failure(error) from None
            raise

    def _listed(self) -> list[Path]:
        """The verdict comes first, and nothing outside the folder counts."""
        names = self._read(_LEDGER) or []
        # A copy of the folder, as CI artifacts are, often lacks hidden files; and then its result lists them.
        if isinstance(result := self._read("result.json"), dict) and "verdict" in result:
            names += [*result.get("files", ["summary.md", "junit.xml", "report.html"]), "result.json"]
        files = [self.path / name for name in reversed(names)]
        return [file for file in files if file.parent.resolve().is_relative_to(self.path.resolve())]

    def _read(self, name: str) -> Any:
        with suppress(FileNotFoundError, NotADirectoryError, ValueError):
            return json.loads((self.path / name).read_bytes())

    def _put(self, file: Path, content: bytes) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = _draft(file)
        try:
            draft.write_bytes(content)
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)

    def _failure(self, error: OSError) -> GateError:
        return GateError(
            f"Cannot write to {self.path}: {error.strerror}. Free it up, or choose another folder with --out."
        )


@contextmanager
def output_folder(path: str | os.PathLike[str] | None, inputs: Iterable[object] = ()) -> Iterator[Folder | None]:
    """The folder, cleared of the last run's files."""
    folder = None if path is None else Folder(path)
    if folder:
        folder.clear(inputs)
    yield folder


def _draft(file: Path) -> Path:
    return file.with_name(f".{file.name}.{os.getpid()}.part")
