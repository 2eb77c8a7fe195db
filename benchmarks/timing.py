"""Times whole processes."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from tables import WORK

GATE = str(Path(sys.executable).with_name("gate"))
_QUIET = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "1", "EVIDENTLY_DISABLE_TELEMETRY": "1"}
# A child's peak memory starts at its parent's, so a small process of its own starts it and reports.
_WATCHER = """
import os, subprocess, sys
child = subprocess.Popen(sys.argv[1:], stdout=sys.stderr)
_, status, usage = os.wait4(child.pid, 0)
print(os.waitstatus_to_exitcode(status), usage.ru_maxrss)
"""


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: int
    output: str


def timed(command, codes=(0, 1), folder=None):
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"} | _QUIET
    with tempfile.TemporaryDirectory() as scratch:
        started = time.perf_counter()
        watched = [sys.executable, "-S", "-c", _WATCHER, *map(str, command)]
        done = subprocess.run(
            watched, cwd=folder or scratch, env=environment, capture_output=True, text=True, check=True
        )
        seconds = time.perf_counter() - started
    code, peak = map(int, done.stdout.split())
    if code not in codes or "Traceback" in done.stderr:
        sys.exit(f"{command} ended with {code}:\n{done.stderr[-2000:]}")
    return Run(seconds, peak // (2**20 if sys.platform == "darwin" else 2**10), done.stderr)


def python_with(name, *requirements, folder=WORK):
    """A rival's own virtual environment, since its pins clash with the gate's."""
    home = Path(folder, f"env-{name}")
    if not (home / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([home / "bin/python", "-m", "pip", "install", "--quiet", *requirements], check=True)
        (home / "ready").touch()
    return home / "bin/python"


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
