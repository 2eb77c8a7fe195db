"""The connection to MLflow: no call waits long, and no message holds a credential.

MLflow's own timeouts and retries can be set only for a whole process, which may be the caller's. So each call runs in
a thread, and the gate stops waiting for it.
"""

import functools
import logging
import math
import os
import re
import shlex
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from contextvars import copy_context
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote

from gate.core.problems import GateError, without_secrets
from gate.core.wording import shorten, suggestion

R = TypeVar("R")

_THREAD = "gate-mlflow"
_TELEMETRY = "MLFLOW_DISABLE_TELEMETRY"
_LOCK_SECONDS = 300


class NoAnswerError(GateError):
    """The store stayed silent."""


def patience() -> float:
    """How many seconds the store may stay silent."""
    with suppress(ValueError):
        if 0 < (seconds := float(os.environ.get("GATE_MLFLOW_TIMEOUT") or 10)) < math.inf:
            return seconds
    raise GateError("GATE_MLFLOW_TIMEOUT must be a number of seconds above 0, such as 60.")


def answer(call: Callable[[], R], keep_waiting: Callable[[], bool] = lambda: False) -> R:
    """What the call returns. Each time that patience runs out, `keep_waiting` may renew it."""
    future: Future[R] = Future()

    def work() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    # An executor's threads would keep the process from ending.
    threading.Thread(target=copy_context().run, args=[work], name=_THREAD, daemon=True).start()
    while not wait([future], patience()).done:
        if not keep_waiting() and not future.done():
            raise NoAnswerError(
                f"MLflow at {shown_uri()} did not answer for {patience():g} s. GATE_MLFLOW_TIMEOUT sets the wait."
            )
    return future.result()


class Limited:
    """An object whose methods must answer in time."""

    def __init__(self, target: Any) -> None:
        self._target = target

    def __getattr__(self, name: str) -> Any:
        return lambda *given, **named: answer(functools.partial(getattr(self._target, name), *given, **named))


@contextmanager
def talking() -> Iterator[None]:
    """Surrounds all use of MLflow. Every failure becomes a GateError that holds no credential."""
    if "mlflow" not in sys.modules and _TELEMETRY not in os.environ:
        os.environ[_TELEMETRY] = "true"  # only a caller who has imported MLflow has chosen to let it report home
        try:
            import_module("mlflow")
        finally:
            os.environ.pop(_TELEMETRY, None)
    import_module("mlflow")
    for log in (logging.getLogger("urllib3.connectionpool"), *logging.getLogger("mlflow").handlers):
        log.addFilter(_not_ours)
    try:
        yield
    except GateError:
        raise
    except Exception as error:
        if os.environ.get("GATE_DEBUG"):
            print(scrubbed(traceback.format_exc()), file=sys.stderr)
        raise failure(error) from None


def _not_ours(record: logging.LogRecord) -> bool:
    """What is logged during the gate's calls may quote a URI whole."""
    return record.threadName != _THREAD or bool(os.environ.get("GATE_DEBUG"))


def tracking_uri() -> str:
    import mlflow

    return str(mlflow.get_tracking_uri())


def uris_as_variables() -> dict[str, str]:
    """What the caller has chosen in Python, for a child process."""
    if not (mlflow := sys.modules.get("mlflow")):
        return {}
    return {"MLFLOW_TRACKING_URI": tracking_uri(), "MLFLOW_REGISTRY_URI": mlflow.get_registry_uri() or ""}


def sqlite_file() -> Path | None:
    uri = tracking_uri()
    return Path(unquote(uri.removeprefix("sqlite:///").partition("?")[0])) if uri.startswith("sqlite:///") else None


def client() -> Any:
    """An MlflowClient. Unlike `mlflow.start_run`, it leaves a run's status and end time alone."""
    from mlflow import MlflowClient

    if file := sqlite_file():
        with _alone(file):  # and without a limit, since giving up halfway through making the tables would ruin them
            return Limited(answer(MlflowClient, keep_waiting=lambda: True))
    return Limited(answer(MlflowClient))


@contextmanager
def _alone(database: Path) -> Iterator[None]:
    """MLflow makes a new store's tables without a lock, so gates that start together take turns to open it.

    The lock's file appears before the database and goes once that is whole, so a database without one is ready.
    """
    file = database.with_name(f".{database.name}.gate-lock")
    if database.exists() and not file.exists():
        yield
        return
    from filelock import FileLock

    with FileLock(file, timeout=_LOCK_SECONDS):
        yield
    with suppress(OSError):  # another gate has removed it, or holds it open on Windows
        file.unlink()


def experiment_id(name: str | None, *, create: bool) -> str:
    """The named experiment, else the one that `mlflow.set_experiment` or the environment chose, else the default."""
    from mlflow.exceptions import MlflowException
    from mlflow.tracking.default_experiment.registry import get_experiment_id

    if not name and (chosen := os.environ.get("MLFLOW_EXPERIMENT_ID")):
        return chosen
    if not (name := name or os.environ.get("MLFLOW_EXPERIMENT_NAME")):
        return str(answer(get_experiment_id))  # in a Databricks notebook, the notebook's own
    if found := client().get_experiment_by_name(name):
        return str(found.experiment_id)
    if not create:
        names = [experiment.name for experiment in client().search_experiments()]
        raise GateError(f"MLflow at {shown_uri()} has no experiment '{shorten(name)}'. {suggestion(name, names)}")
    try:
        return str(client().create_experiment(name))
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":  # which means that another gate was quicker
            raise
        return experiment_id(name, create=False)


def shown_uri() -> str:
    return re.sub(r"(?<=://).*@|\?.*", "", tracking_uri(), flags=re.DOTALL)


def viewer() -> str | None:
    """The command that shows a store which has no server of its own."""
    uri = shown_uri()
    return None if uri.startswith(("http", "databricks")) else shlex.join(["mlflow", "ui", "--backend-store-uri", uri])


def link_to(run: Any, file: str) -> str | None:
    """One of the gate's files on the run's server, or where `viewer` would serve it."""
    server = "http://127.0.0.1:5000" if viewer() else shown_uri().rstrip("/")
    page = f"{server}/#/experiments/{run.info.experiment_id}/runs/{run.info.run_id}/artifacts/gate/{file}"
    return page if server.startswith("http") else None


def scrubbed(text: str) -> str:
    """Libraries quote a URI in pieces, so each piece of its credentials is looked for as well."""
    import mlflow

    uris = [tracking_uri(), mlflow.get_registry_uri() or ""]
    hidden = [part for uri in uris for part in re.findall(r"(?<=://).*(?=@)|(?<==)[^&]+", uri)]
    hidden += [piece for part in hidden for piece in re.split(r"[:/@?#\s]", part)]
    hidden += [
        value for name, value in os.environ.items() if re.fullmatch(r"(MLFLOW|DATABRICKS)_\w*(TOKEN|PASSWORD)", name)
    ]
    secrets = {form for secret in hidden for form in (secret, unquote(secret)) if len(form) > 2}
    text = without_secrets(text)
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, "***")
    return text


def failure(error: Exception) -> GateError:
    text = scrubbed(str(error))
    if cause := re.search(
        r"Connection refused|Failed to resolve|timed out|certificate verify failed|too many \d+", text
    ):
        return GateError(f"MLflow at {shown_uri()} cannot be reached ({cause[0].lower()}).")
    first = shorten(text.strip().partition("\n")[0], 400).rstrip(". ") or type(error).__name__
    return GateError(f"MLflow at {shown_uri()}: {first}.")
