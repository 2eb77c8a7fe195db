"""The worker's connection to MLflow: every call is watched, and no message holds a credential."""

import functools
import os
import re
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from gate.core.problems import GateError, without_secrets
from gate.core.wording import shorten, suggestion
from gate.integrations.mlflow.worker import patience

_TURN_SECONDS = 300


class Watch:
    """Gives up on silence, not on slowness: each sign of progress starts the wait anew."""

    give_up: Callable[[GateError], object]

    def __init__(self) -> None:
        self._timer: threading.Timer | None = None

    def progress(self) -> None:
        self.rest()
        seconds = patience()
        silent = f"MLflow at {shown_uri()} did not answer for {seconds:g} s. GATE_MLFLOW_TIMEOUT sets the wait."
        self._timer = threading.Timer(seconds, self.give_up, [GateError(silent)])
        self._timer.start()

    def rest(self) -> None:
        if self._timer:
            self._timer.cancel()


WATCH = Watch()


class Watched:
    """Each method call must end before the watch runs out."""

    def __init__(self, target: Any) -> None:
        self._target = target

    def __getattr__(self, name: str) -> Any:
        WATCH.progress()
        return getattr(self._target, name)


def tracking_uri() -> str:
    import mlflow

    return str(mlflow.get_tracking_uri())


def sqlite_file() -> Path | None:
    uri = tracking_uri()
    return Path(unquote(uri.removeprefix("sqlite:///").partition("?")[0])) if uri.startswith("sqlite:///") else None


@functools.cache
def client() -> Any:
    """An MlflowClient. Unlike `mlflow.start_run`, it leaves a run's status and end time alone."""
    from mlflow import MlflowClient

    if file := sqlite_file():
        with _alone(file):  # and unwatched, since giving up halfway through making the tables would ruin them
            return Watched(MlflowClient())
    WATCH.progress()
    return Watched(MlflowClient())


@contextmanager
def _alone(database: Path) -> Iterator[None]:
    """MLflow makes a new store's tables without a lock, so gates that start together take turns to open it.

    The lock's file appears before the database and goes once that is whole, so a database without one is ready.
    """
    file = database.with_name(f".{database.name}.gate-lock")
    if database.exists() and not file.exists():
        yield
        return
    database.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(file, timeout=_TURN_SECONDS)) as lock:
        lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        yield
    with suppress(OSError):  # another gate has removed it, or holds it open on Windows
        file.unlink()


def experiment_id(name: str | None, *, create: bool) -> str:
    """The named experiment, else the one that `mlflow.set_experiment` or the environment chose, else the default."""
    from mlflow.exceptions import MlflowException

    if not name and (chosen := os.environ.get("MLFLOW_EXPERIMENT_ID")):
        return chosen
    if not (name := name or os.environ.get("MLFLOW_EXPERIMENT_NAME")):
        return "0"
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


def scrubbed(text: str) -> str:
    """Libraries quote a URI in pieces, so each piece of its credentials is looked for as well."""
    uris = [tracking_uri(), os.environ.get("MLFLOW_REGISTRY_URI", "")]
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
