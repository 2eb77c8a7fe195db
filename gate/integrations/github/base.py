"""The policy and its plugins as the base branch has them, beside those of the pull request."""

import ast
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path, PurePosixPath
from typing import Any

from gate.core.problems import GateError
from gate.integrations.github.api import GitHub, RefusedError
from gate.policy.values import listed
from gate.policy.yaml_text import parse


@dataclass(frozen=True)
class Policies:
    path: str
    """Relative to the repository."""
    head: bytes | None
    base: bytes | None
    modules: dict[str, bytes] = field(default_factory=dict)
    """The base's plugins and what they import from beside the policy, by their paths from there."""
    changed_modules: list[str] = field(default_factory=list)
    obstacle: str | None = None
    """Why the base's could not be read. It then counts as the same."""

    @property
    def differ(self) -> bool:
        return self.base != self.head or bool(self.changed_modules)

    def write_base(self, folder: Path) -> Path:
        policy = f"base-{PurePosixPath(self.path).name}"
        for name, content in {**self.modules, policy: self.base or b""}.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        return folder / policy


def policies_of(file: Path, github: GitHub, pull: dict[str, Any] | None) -> Policies:
    path, head = Path(os.path.relpath(file, os.environ["GITHUB_WORKSPACE"])).as_posix(), _read(file)
    if not pull:
        return Policies(path, head, head)
    try:
        commit = _base_commit(github, pull)
        base = github.file_at(path, commit)
        modules, asked, waiting = {}, set[str](), [*_plugins(base)]
        while waiting:
            for name in set(_files_of(waiting.pop())) - asked:
                asked.add(name)
                if (source := github.file_at(str(PurePosixPath(path).parent / name), commit)) is not None:
                    modules[name] = source
                    waiting += [module for module in _imports(name, source) if _may_lie_beside(file, module)]
    except RefusedError as error:
        return Policies(path, head, head, obstacle=f"The base branch's policy cannot be read: {error}.")
    changed = sorted(name for name in asked if modules.get(name) != _read(file.parent / name))
    return Policies(path, head, base, modules, changed)


def _read(file: Path) -> bytes | None:
    return file.read_bytes() if file.is_file() else None


def _base_commit(github: GitHub, pull: dict[str, Any]) -> str:
    """The first parent of the merge commit under test. The event's own `base.sha` can lag behind it."""
    merge = os.environ.get("GITHUB_SHA") or "HEAD"
    try:
        commit = subprocess.run(["git", "cat-file", "commit", merge], capture_output=True, check=True).stdout
        parents = re.findall(r"(?m)^parent (\w+)$", commit.partition(b"\n\n")[0].decode(errors="replace"))
    except (OSError, subprocess.CalledProcessError):  # another commit is checked out, or there is no Git
        parents = [] if merge == "HEAD" else github.parents_of(merge)
    return str(parents[0] if parents[1:] == [pull["head"]["sha"]] else pull["base"]["sha"])


def _plugins(policy: bytes | None) -> list[str]:
    with suppress(GateError, AttributeError):  # loading the policy reports these
        return [str(name) for name in listed(parse(policy or b"", "policy").value.get("plugins") or [])]
    return []


def _files_of(module: str) -> Iterator[str]:
    """Every file that importing the module could run."""
    if all(part.isidentifier() for part in module.split(".")):
        path = PurePosixPath(*module.split("."))
        for step in (path, *path.parents[:-1]):
            yield from (f"{step}.py", f"{step}/__init__.py")


def _imports(file: str, source: bytes) -> Iterator[str]:
    package = PurePosixPath(file).parent.parts
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                start = package[: len(package) + 1 - node.level] if node.level else ()
                yield from (".".join([*start, *filter(None, [node.module]), a.name]).rstrip(".*") for a in node.names)


def _may_lie_beside(policy: Path, module: str) -> bool:
    """Spares GitHub the questions about installed libraries."""
    top = module.partition(".")[0]
    if not top or top in sys.modules:
        return False
    return (policy.parent / top).is_dir() or (policy.parent / f"{top}.py").is_file() or find_spec(top) is None
