"""Running inside the caller's process, which may be a fork, and must be left as it was."""

import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from gate.core.problems import GateError
from gate.core.request import Request
from gate.core.result import Result
from gate.integrations.mlflow.session import run_of
from gate.integrations.mlflow.store import uris_as_variables

_SET_ON_IMPORT = ("KMP_", "_RJEM_")  # by scikit-learn and by Polars
_FORKED_WITHOUT_EXEC = 0x40  # Linux's PF_FORKNOEXEC


def as_guest(run: Callable[[Request], Result], request: Request) -> Result:
    with _environment_kept():
        return _in_fresh_process(run, request) if _polars_lost_its_threads() else run(request)


@contextmanager
def _environment_kept() -> Iterator[None]:
    before = set(os.environ)
    try:
        yield
    finally:
        for name in set(os.environ) - before:
            if name.startswith(_SET_ON_IMPORT):
                os.environ.pop(name, None)


def _polars_lost_its_threads() -> bool:
    """A fork has none of its parent's threads, and Polars would wait for them for ever. Only Linux forks by default."""
    with suppress(OSError):
        flags = int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6])
        if flags & _FORKED_WITHOUT_EXEC and "polars" in sys.modules:
            return not any(name.read_bytes().startswith(b"polars") for name in Path("/proc/self/task").glob("*/comm"))
    return False


def _in_fresh_process(run: Callable[[Request], Result], request: Request) -> Result:
    import cloudpickle

    from gate.integrations.child import Child

    try:
        sent = cloudpickle.dumps(replace(request, run_id=run_of(request)) if request.mlflow else request)
    except (TypeError, pickle.PicklingError) as error:
        raise GateError(
            f"This process was forked after Polars had started, so the gate must run in another. An argument cannot "
            f"be sent there ({type(error).__name__}). Pass paths, or start your workers with the `spawn` method."
        ) from error
    with closing(Child("judges for a forked one", environment=uris_as_variables())) as child:
        return child.call(_unpacked, run, sent)


def _unpacked(run: Callable[[Request], Result], sent: bytes) -> Result:
    return run(pickle.loads(sent))
