"""A real `mlflow server` on loopback, started once for each test process.

    from mlflow_server import mlflow_server  # noqa: F401

    def test_it(mlflow_server, monkeypatch):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_server)

Tests share its store, so each uses run ids, experiment names and model names of its own.
"""

import atexit
import functools
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

import pytest

_START_SECONDS = 120


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def serving(module, *arguments, **variables):
    """Runs a server's module on a free loopback port, in a folder of its own, and gives its address."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("MLFLOW_", "AWS_"))}
    environment |= {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", **variables}
    with tempfile.TemporaryDirectory(prefix="server-") as folder, Path(folder, "log").open("wb") as log:
        port = free_port()
        command = [sys.executable, "-m", module, *arguments, "--host", "127.0.0.1", "--port", str(port)]
        server = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log, start_new_session=True)
        try:
            if not _listens(server, port):
                raise RuntimeError(f"{module} did not start:\n{Path(log.name).read_text()}")
            yield f"http://127.0.0.1:{port}"
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)
            server.wait()


def _listens(server, port):
    deadline = time.monotonic() + _START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), closing(HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
            connection.request("GET", "/health")
            return bool(connection.getresponse())
        time.sleep(0.2)
    return False


def serving_mlflow(*flags, artifacts="files", **variables):
    stores = ["--backend-store-uri", "sqlite:///mlflow.db", "--artifacts-destination", artifacts]
    return serving("mlflow", "server", "--workers", "1", *stores, *flags, **variables)


@functools.cache  # pytest makes a fixture anew for each module that imports it
def _started():
    running = ExitStack()
    atexit.register(running.close)
    return running.enter_context(serving_mlflow())


@pytest.fixture(scope="session")
def mlflow_server():
    """The server's tracking URI."""
    return _started()
