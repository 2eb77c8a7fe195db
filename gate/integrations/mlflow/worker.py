"""A child process for everything that calls MLflow.

MLflow's retries, telemetry and printing can be set only for a whole process, a call that hangs cannot be
interrupted, and its import takes a second. A child leaves the caller's settings alone, can give up, and imports
while the gate judges.
"""

import math
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import ParamSpec, Self, TypeVar

from gate.core.problems import GateError

P = ParamSpec("P")
R = TypeVar("R")

_DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",  # MLflow's own seven take four minutes on a closed port
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
}


class Worker:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._turn = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._process:
            with suppress(OSError), self._process as process:
                process.kill()

    def start(self) -> subprocess.Popen[bytes]:
        """The child only imports until it is called."""
        if self._process is None:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", "from gate.integrations.mlflow.serve import serve; serve()"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=None if os.environ.get("GATE_DEBUG") else subprocess.DEVNULL,  # MLflow logs URIs whole
                env=_environment(),
            )
        return self._process

    def call(self, function: Callable[P, R], /, *arguments: P.args, **keywords: P.kwargs) -> R:
        """Runs a module's function in the child. Every failure is a GateError that holds no credential."""
        with self._turn:
            process = self.start()
            assert process.stdin is not None
            assert process.stdout is not None
            try:
                pickle.dump((function, arguments, keywords), process.stdin)
                process.stdin.flush()
                answer: R | GateError = pickle.load(process.stdout)
            except (EOFError, OSError, pickle.UnpicklingError):
                raise GateError("The process that calls MLflow ended early. GATE_DEBUG=1 shows why.") from None
        if isinstance(answer, GateError):
            raise answer
        return answer


def patience() -> float:
    """How many seconds the store may stay silent."""
    with suppress(ValueError):
        if 0 < (seconds := float(os.environ.get("GATE_MLFLOW_TIMEOUT") or 10)) < math.inf:
            return seconds
    raise GateError("GATE_MLFLOW_TIMEOUT must be a number of seconds above 0, such as 60.")


def _environment() -> dict[str, str]:
    found = _DEFAULTS | dict(os.environ) | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    if mlflow := sys.modules.get("mlflow"):
        found["MLFLOW_TRACKING_URI"] = mlflow.get_tracking_uri()
    return found
