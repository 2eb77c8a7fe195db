"""Makes what a job needs, and times jobs as whole processes."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

_QUIET = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "1", "EVIDENTLY_DISABLE_TELEMETRY": "1"}
# A child's peak memory starts at its parent's, so a small process of its own starts it and reports.
_WATCHER = """
import os, subprocess, sys
child = subprocess.Popen(sys.argv[1:], stdout=sys.stderr)
_, status, usage = os.wait4(child.pid, 0)
print(os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""
_SLOWEST_TO_REPEAT = {2: 15, 3: 15, 4: 3, 5: 3}  # by round, in seconds


@dataclass(frozen=True)
class Made:
    """A file or folder in the work folder, which is written once. `inside` is a path within it."""

    name: str
    write: Callable[[Path], object]
    inside: str = ""

    def __truediv__(self, inside):
        return Made(self.name, self.write, inside)

    def path(self, work):
        if not (path := work / self.name).exists():
            print(f"Making {self.name}", file=sys.stderr)
            shutil.rmtree(unfinished := work / f"unfinished-{self.name}", ignore_errors=True)
            self.write(unfinished)
            unfinished.rename(path)
        return path / self.inside


def python_with(name, *requirements):
    """A rival's own virtual environment, since its pins clash with the gate's."""

    def install(home):
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([home / "bin/python", "-m", "pip", "install", "-q", *requirements], stdout=2, check=True)

    return Made(f"env-{name}", install) / "bin/python"


@dataclass(frozen=True)
class Job:
    command: tuple
    """Words, paths and what is `Made`. A job that prints lines such as `took 1.5` is timed by those."""
    codes: tuple = (0,)
    """The exit codes of a run that did its work."""

    def words(self, work):
        return tuple(str(part.path(work) if isinstance(part, Made) else part) for part in self.command)


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu: float
    megabytes: int
    runs: int = 1


def timed(words, codes, folder):
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"} | _QUIET
    started = time.perf_counter()
    watched = [sys.executable, "-S", "-c", _WATCHER, *words]
    done = subprocess.run(watched, cwd=folder, env=environment, capture_output=True, text=True, check=True)
    seconds = time.perf_counter() - started
    code, cpu, peak = map(float, done.stdout.split())
    if code not in codes or "Traceback" in done.stderr:
        print(f"FAILED with {code:.0f}: {' '.join(words)}\n{done.stderr[-2000:]}", file=sys.stderr)
        return seconds, None
    megabytes = int(peak) // (2**20 if sys.platform == "darwin" else 2**10)
    own = re.findall(r"^took (\S+)$", done.stderr, re.MULTILINE)
    return seconds, [Timing(float(took), cpu, megabytes) for took in own or [seconds]]


def measure(jobs, repeated):
    """By command: the medians and the highest peak, or None if a run failed. `jobs` gives each one's exit codes.

    All the jobs take turns, so that a slow minute of the machine does not fall on one of them.
    """
    first, runs = {}, {words: [] for words in jobs}
    with tempfile.TemporaryDirectory() as folder:
        for turn in (1, *_SLOWEST_TO_REPEAT):
            for words, codes in jobs.items():
                if turn == 1 or (runs[words] and words in repeated and first[words] < _SLOWEST_TO_REPEAT[turn]):
                    seconds, found = timed(words, codes, folder)
                    print(f"Round {turn}, {seconds:5.1f} s:", *(Path(word).name for word in words), file=sys.stderr)
                    first.setdefault(words, seconds)
                    runs[words] = found and runs[words] + found
    return {words: found and _summary(found) for words, found in runs.items()}


def _summary(runs):
    seconds, cpu = median(run.seconds for run in runs), median(run.cpu for run in runs)
    return Timing(seconds, cpu, max(run.megabytes for run in runs), len(runs))
