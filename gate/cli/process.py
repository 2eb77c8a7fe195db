"""Settings for a process that the gate owns. `gate.check` runs in the caller's, and changes none of them."""

import gc
import io
import os
import signal
import sys
from contextlib import suppress
from typing import NoReturn

from gate.core.process import OWNED, glibc

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # glibc's names for mallopt's options


_MLFLOW = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",  # so that a closed port is named as one, and soon
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
}


def take_over() -> None:
    OWNED.set()
    for name, value in _MLFLOW.items():
        os.environ.setdefault(name, value)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin, and the gate has threads of its own
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # so that what Arrow frees, NumPy can use
    os.environ.setdefault("_RJEM_MALLOC_CONF", "narenas:1")  # ... and what one of Polars' threads frees, the others can
    if not os.environ.get("GATE_DEBUG"):
        os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "CRITICAL")  # it logs URIs whole
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    gc.set_threshold(200_000)  # imports make no garbage, and looking for it takes a tenth of a short run
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    if library := glibc():
        # By default each batch's arrays go back to the system, and fetching them again costs more than filling them.
        for option, size in ((_TRIM_THRESHOLD, 2**27), (_MMAP_THRESHOLD, 2**25), (_ARENA_MAX, 1)):
            library.mallopt(option, size)


def leave(code: int) -> NoReturn:
    """Skips the interpreter's slow teardown, which also waits for a download that was given up on."""
    if "pyspark" in sys.modules:  # it has a cluster to leave
        sys.exit(code)
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    os._exit(code)
