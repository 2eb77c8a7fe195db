"""A fresh Python process that runs functions for the gate, and never outlives it.

A process pool would import the caller's script again, and cannot start inside a pool's or a task queue's worker.
"""

import gc
import json
import operator
import os
import secrets
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from multiprocessing.managers import BaseManager
from typing import Any, ParamSpec, TypeVar

from gate.core.problems import GateError

P = ParamSpec("P")
R = TypeVar("R")


class _Manager(BaseManager):
    pass


_Manager.register("caller", lambda: operator.call, exposed=["__call__"])


class Child:
    """Starts at once, and imports `modules` while the gate goes on. What it prints is dropped: it may hold rows."""

    def __init__(self, job: str, *modules: str, environment: dict[str, str] | None = None) -> None:
        self._job, self._key = job, secrets.token_hex()
        own = {"GATE_CHILD_KEY": self._key, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()", *modules],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None if os.environ.get("GATE_DEBUG") else subprocess.DEVNULL,
            env={"MLFLOW_DISABLE_TELEMETRY": "true", **os.environ, **(environment or {}), **own},
        )

    def call(self, function: Callable[P, R], /, *arguments: P.args, **keywords: P.kwargs) -> R:
        try:
            found: R = self._caller(function, *arguments, **keywords)
        except (EOFError, ConnectionError, json.JSONDecodeError):
            raise GateError(f"The process that {self._job} ended early. GATE_DEBUG=1 shows why.") from None
        return found

    @cached_property
    def _caller(self) -> Any:
        assert self._process.stdout
        manager: Any = _Manager(json.loads(self._process.stdout.readline()), self._key.encode())
        manager.connect()
        return manager.caller()

    def close(self) -> None:
        with suppress(OSError), self._process as process:
            process.kill()


def serve() -> None:
    """The child's side. It prints its address once it is ready."""
    lifeline, ready = os.dup(0), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    threading.Thread(target=_end_with_parent, args=[lifeline], daemon=True).start()
    key = os.environ.pop("GATE_CHILD_KEY")
    gc.disable()  # imports make no garbage, and looking for it costs a fifth of their time
    for module in sys.argv[1:]:
        import_module(module)
    gc.freeze()
    gc.enable()
    # On Linux a socket needs no file, whose path could be too long and would stay behind.
    address = f"\0gate-{secrets.token_hex(8)}" if sys.platform == "linux" else None
    server = _Manager(address, key.encode()).get_server()
    print(json.dumps(address or server.address), file=ready, flush=True)
    server.serve_forever()


def _end_with_parent(lifeline: int) -> None:
    os.read(lifeline, 1)  # nothing is ever sent, and the system closes the pipe however the parent ends
    os._exit(1)
