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
from contextlib import suppress
from pathlib import Path
from urllib.request import urlopen

import pytest

_START_SECONDS = 120


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@functools.cache  # pytest makes a fixture anew for each module that imports it
def _started():
    scratch = tempfile.TemporaryDirectory(prefix="mlflow-server-")
    folder, port = Path(scratch.name), free_port()
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MLFLOW_")}
    environment |= {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    command += ["--backend-store-uri", f"sqlite:///{folder}/mlflow.db", "--artifacts-destination", f"{folder}/files"]
    with (folder / "log").open("wb") as log:
        server = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log, start_new_session=True)

    @atexit.register
    def stop():
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()
        scratch.cleanup()

    uri, deadline = f"http://127.0.0.1:{port}", time.monotonic() + _START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), urlopen(f"{uri}/health", timeout=5):
            return uri
        time.sleep(0.2)
    raise RuntimeError(f"mlflow server did not start:\n{(folder / 'log').read_text()}")


@pytest.fixture(scope="session")
def mlflow_server():
    """The server's tracking URI."""
    return _started()
