"""Replaces the MLflow URIs in a request with local files and loaded models."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from gate.core.problems import GateError, without_secrets
from gate.core.request import Request
from gate.integrations.mlflow import registry
from gate.integrations.mlflow.download import download
from gate.integrations.mlflow.saved_model import SavedModel, is_saved_model
from gate.integrations.mlflow.store import talking

_ARTIFACTS = ("runs:/", "mlflow-artifacts:/", "dbfs:/databricks/mlflow")
_FIRST_RUN = " For the first release, which has no champion yet, pass --allow-no-baseline."


def fetched(request: Request, scratch: Path, kept: ExitStack) -> Request:
    """Downloads go to `scratch`, and `kept` ends the processes of models."""
    fetcher = _Fetcher(request, scratch, kept)
    files = {role: fetcher.file(getattr(request, role)) for role in ("data", "baseline_from", "train", "qrels")}
    several = isinstance(request.model, Mapping)
    given = request.model if several else {"candidate": request.model}
    candidates = {name: fetcher.model(name, model) for name, model in given.items()}
    baseline, reruns = fetcher.baseline(), fetcher.reruns()
    # Loaded only now, so that the models' processes start up side by side.
    candidates = {name: _loaded(model) for name, model in candidates.items()}
    return replace(
        request,
        **files,
        model=candidates if several else candidates["candidate"],
        baseline_model=_loaded(baseline),
        reruns=[_loaded(rerun) for rerun in reruns],
        reruns_are_versions=any(isinstance(rerun, str) and rerun == "registry" for rerun in request.each_rerun),
        versions=fetcher.versions,
    )


@dataclass(frozen=True)
class _Fetcher:
    request: Request
    scratch: Path
    kept: ExitStack
    versions: dict[str, str] = field(default_factory=dict)

    def file(self, given: Any) -> Any:
        if not isinstance(given, str) or not given.startswith(_ARTIFACTS):
            return given
        with _fetching(given), talking():
            return str(download(given, Path(mkdtemp(dir=self.scratch))))

    def model(self, name: str, given: Any, advice: str = "") -> Any:
        if not isinstance(given, str | os.PathLike):
            return given
        with _fetching(uri := os.fspath(given)):
            if Path(uri).is_dir():
                return SavedModel(uri, Path(uri), self.kept)
            if ":/" not in uri:
                raise GateError("it is neither a saved model's folder nor a URI such as models:/demand@champion.")
            with talking():
                if (exact := registry.pinned(uri)) is None:
                    raise GateError(f"no version has this alias or stage.{advice}")
                model = SavedModel(uri, download(exact, Path(mkdtemp(dir=self.scratch))), self.kept)
                sources = [exact, *([f"models:/{model.id}"] if model.id and uri.startswith("runs:") else [])]
                baseline = self.request.baseline_model
                if version := registry.version_of(sources, baseline if isinstance(baseline, str) else None):
                    self.versions[name] = version
                return model

    def baseline(self) -> Any:
        uri = self.request.baseline_model
        if isinstance(uri, str) and uri.startswith("models:/"):
            with _fetching(uri), talking():
                first = self.request.allow_no_baseline and registry.pinned(uri) is None
                if first:
                    registry.refuse_misspelt(uri, list(self.versions.values()), self.request.promote)
            if registry.alias_in(uri):
                self.versions["baseline_alias"] = uri
            if first:
                return None
        return self.model("baseline", uri, _FIRST_RUN)

    def reruns(self) -> list[Any]:
        found: list[Any] = []
        for rerun in (one for entry in self.request.each_rerun for one in self._expanded(entry)):
            rerun = self.file(rerun)
            is_model = isinstance(rerun, str | os.PathLike) and (
                str(rerun).startswith("models:/") or is_saved_model(rerun)
            )
            found.append(self.model(f"rerun {len(found) + 1}", rerun) if is_model else rerun)
        return found

    def _expanded(self, rerun: Any) -> list[Any]:
        if not isinstance(rerun, str) or rerun != "registry":
            return [rerun]
        if baseline := self.versions.get("baseline"):
            with _fetching(f"the versions before {baseline}"), talking():
                return list(registry.earlier_passes(baseline, list(self.versions.values())))
        if "baseline_alias" in self.versions:  # the first release
            return []
        raise GateError(
            "--reruns registry needs a registered baseline, as in --baseline-model models:/demand@champion."
        )


def _loaded(model: Any) -> Any:
    if not isinstance(model, SavedModel):
        return model
    with _fetching(model.uri):
        return model.scorer()


@contextmanager
def _fetching(uri: str) -> Iterator[None]:
    try:
        yield
    except GateError as error:
        raise GateError(f"Cannot fetch {without_secrets(uri)}: {error}") from None
