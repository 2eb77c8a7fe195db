"""Replaces the MLflow URIs in a request with local files and with models that the worker has loaded."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gate.core.problems import GateError, without_secrets
from gate.core.request import Request
from gate.integrations.mlflow.worker import Worker, patience

if TYPE_CHECKING:
    from gate.inputs.models import Scorer

_ARTIFACTS = ("runs:/", "mlflow-artifacts:/", "dbfs:/databricks/mlflow")
_FIRST_RUN = " For the first release, which has no champion yet, pass --allow-no-baseline."
NOTHING_TO_PROMOTE = "--promote needs a candidate that is one registered version, as in --model models:/demand/3."


def fetched(request: Request, worker: Worker, scratch: Path) -> Request:
    _refuse_contradictions(request)
    found: dict[str, Any] = {}
    versions: dict[str, str | None] = {}
    for role in ("data", "baseline_from", "train", "qrels"):
        if isinstance(uri := getattr(request, role), str) and uri.startswith(_ARTIFACTS):
            from gate.integrations.mlflow.download import download

            with _fetching(uri):
                found[role] = str(worker.call(download, uri, scratch / role))
    if _is_uri(request.model):
        found["model"], versions["candidate"] = load_model(os.fspath(request.model), worker, scratch / "model")
    if request.promote and not versions.get("candidate"):
        raise GateError(NOTHING_TO_PROMOTE)
    if _is_uri(request.baseline_model):
        from gate.integrations.mlflow import registry

        uri = os.fspath(request.baseline_model)
        versions["baseline_alias"] = uri if registry.alias_in(uri) else None
        with _fetching(uri):
            if first := request.allow_no_baseline and worker.call(registry.pinned, uri) is None:
                worker.call(registry.refuse_misspelt, uri, versions.get("candidate"), request.promote)
        loaded = (None, None) if first else load_model(uri, worker, scratch / "baseline", _FIRST_RUN)
        found["baseline_model"], versions["baseline"] = loaded
    return replace(request, **found, versions={role: uri for role, uri in versions.items() if uri})


def _is_uri(model: object) -> bool:
    return isinstance(model, str | os.PathLike)


def load_model(uri: str, worker: Worker, folder: Path, advice: str = "") -> tuple["Scorer", str | None]:
    """A scorer that calls the worker, and the model's registered version."""
    from gate.integrations.mlflow import download, registry

    with _fetching(uri):
        if (exact := worker.call(registry.pinned, uri)) is None:
            raise GateError(f"no version has this alias or stage.{advice}")
        scorer, version = worker.call(download.load, exact, folder)
    return replace(scorer, function=lambda frame: worker.call(download.score, folder, frame)), version


@contextmanager
def _fetching(uri: str) -> Iterator[None]:
    try:
        yield
    except GateError as error:
        raise GateError(f"Cannot fetch {without_secrets(uri)}: {error}") from None


def _refuse_contradictions(request: Request) -> None:
    if request.mlflow:
        patience()
    for flag, value in (("--run-id", request.run_id), ("--promote", request.promote)):
        if value is not None and not request.mlflow:
            raise GateError(f"{flag} writes to MLflow, which --no-mlflow forbids. Leave out one of the two.")
        if value == "":
            raise GateError(f"{flag} is empty. If it comes from a variable, see that the variable is set.")
