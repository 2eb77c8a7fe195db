"""Settings for a process that the gate owns. `gate.check` runs in the caller's, and changes none of them."""

import ctypes
import gc
import io
import os
import signal
import sys
from contextlib import suppress
from typing import NoReturn

from gate.core.process import OWNED

_INTERRUPTS = (signal.SIGINT, signal.SIGTERM)
_held: list[int] = []
_OBJECTS_BETWEEN_COLLECTIONS = 1_000_000  # modules and results live to the end, so looking for garbage finds little
_DEFAULTS = {
    "OPENBLAS_NUM_THREADS": "1",  # its idle threads spin, and the gate has threads of its own
    "ARROW_DEFAULT_MEMORY_POOL": "system",  # so that what Arrow frees, NumPy can use
    "_RJEM_MALLOC_CONF": "narenas:1",  # ... and what one of Polars' threads frees, the others can
    "PYDANTIC_DISABLE_PLUGINS": "__all__",  # looking for them reads the metadata of every installed package
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",  # so that a closed port is named as one, and soon
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
}
_MALLOC = {  # by their numbers in glibc's malloc.h
    -8: 1,  # M_ARENA_MAX: what one thread frees, the others can use
    -3: 2**23,  # M_MMAP_THRESHOLD and M_TRIM_THRESHOLD: a block takes the last one's memory, not new pages
    -1: 2**24,
}


def take_over() -> None:
    for number in _INTERRUPTS:
        signal.signal(number, lambda number, _: _held.append(number))
    OWNED.set()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)
    with suppress(AttributeError, OSError, TypeError):  # other systems lack it
        for setting in _MALLOC.items():
            ctypes.CDLL(None).mallopt(*setting)
    if not os.environ.get("GATE_DEBUG"):
        os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "CRITICAL")  # it logs URIs whole
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def allow_interrupts() -> None:
    """They were held back until the last run's verdict was gone."""
    if OWNED.is_set():
        for number in _INTERRUPTS:
            signal.signal(number, signal.default_int_handler)
        if _held:
            raise KeyboardInterrupt


def leave(code: int) -> NoReturn:
    """Skips the interpreter's slow teardown, which also waits for a download that was given up on."""
    if "pyspark" in sys.modules:  # it has a cluster to leave
        sys.exit(code)
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    os._exit(code)
