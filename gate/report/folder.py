"""The output folder. Files appear whole, result.json last, and only the gate's own files are ever removed."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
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

    @contextmanager
    def locked(self, *, reading: bool = False) -> Iterator[None]:
        """Refuses a folder that another gate is using. The system ends the lock however the process ends."""
        with ExitStack() as held:
            try:
                import fcntl

                held.callback(os.close, directory := os.open(self.path, os.O_RDONLY))
                fcntl.flock(directory, (fcntl.LOCK_SH if reading else fcntl.LOCK_EX) | fcntl.LOCK_NB)
                held.callback(fcntl.flock, directory, fcntl.LOCK_UN)  # a model's forked workers share the descriptor
            except BlockingIOError:
                raise GateError(f"Another gate is using {self.path}. Give each gate its own --out.") from None
            except (ImportError, OSError):
                pass  # Windows and some network file systems cannot lock a folder
            yield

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
            if self._kept:
                self._record(())
            else:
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
            self._record(files)
            for name, content in files.items():
                self._put(self.path / name, content)
        except BaseException as error:
            with suppress(GateError):
                self.clear()
            if isinstance(error, OSError):
                raise self._failure(error) from None
            raise

    def _record(self, names: Iterable[str]) -> None:
        kept = (file.relative_to(self.path).as_posix() for file in self._kept)
        self._put(self.path / _LEDGER, json.dumps([*kept, *names]).encode())

    def _listed(self) -> list[Path]:
        """The verdict comes first, and nothing outside the folder counts."""
        result = self._read("result.json")
        if result is None:
            names = self._read(_LEDGER) or []
        elif isinstance(result, dict) and result.keys() >= {"format_version", "gate_version", "verdict"}:
            # A copy of the folder, as CI artifacts are, often lacks hidden files; and then its result lists them.
            listed = result.get("files", ["summary.md", "junit.xml", "report.html"])
            names = [*(self._read(_LEDGER) or []), *listed, "result.json"]
        else:
            names = []  # another program writes here, also over what the ledger lists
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
    """The folder, for this run alone, and cleared of the last run's files."""
    if path is None:
        yield None
        return
    folder = Folder(path)
    with suppress(OSError):  # writing will say what is wrong
        folder.path.mkdir(parents=True, exist_ok=True)
    with folder.locked():
        folder.clear(inputs)
        yield folder


def _draft(file: Path) -> Path:
    return file.with_name(f".{file.name}.{os.getpid()}.part")
