"""Reads an experiment's gated runs."""

from dataclasses import dataclass
from typing import Any

from gate.core.problems import GateError
from gate.core.wording import listing
from gate.integrations.history.digest import Digest
from gate.integrations.mlflow.entries import VERDICT
from gate.integrations.mlflow.store import client, experiment_id, link_to, shown_uri, sqlite_file, viewer

_GATED = f"tags.`{VERDICT}` LIKE '%'"
_PAGE = 100


@dataclass(frozen=True)
class Run:
    id: str
    digest: Digest
    link: str | None = None


@dataclass(frozen=True)
class Runs:
    experiment: str
    runs: list[Run]
    """In the order in which they were judged."""
    more: bool = False
    """Whether there are earlier ones."""
    viewer: str | None = None
    """The command that the links need, where the store has no server."""


def read_runs(experiment: str | None, last: int, only: str | None) -> Runs:
    if (file := sqlite_file()) and not file.exists():
        raise GateError(
            f"There is no MLflow store at {file}. Run this where the gates ran, or set MLFLOW_TRACKING_URI."
        )
    chosen = client().get_experiment(experiment_id(experiment, create=False))
    found: list[Run] = []
    token = None
    while len(found) <= last:
        page = _page([chosen.experiment_id], f"{_GATED} AND {only}" if only else _GATED, min(_PAGE, last + 1), token)
        found += [
            Run(run.info.run_id, digest, link_to(run, digest.page))
            for run in page
            if (digest := Digest.from_tags(run.data.tags))
        ]
        if not (token := page.token):
            break
    if not found:
        gated = _gated_experiments()
        if chosen.experiment_id == "0" and not experiment and len(gated) == 1:
            return read_runs(gated[0], last, only)
        advice = f"Experiments with gated runs: {listing(gated)}." if gated else "`gate check` logs one."
        raise GateError(f"The experiment '{chosen.name}' at {shown_uri()} has no such gated run. {advice}")
    return Runs(chosen.name, sorted(found[:last], key=lambda run: run.digest.time), len(found) > last, viewer())


def _page(experiments: list[str], condition: str, size: int, token: str | None = None) -> Any:
    return client().search_runs(experiments, condition, max_results=size, page_token=token)


def _gated_experiments() -> list[str]:
    names = {experiment.experiment_id: experiment.name for experiment in client().search_experiments(max_results=100)}
    return sorted({names[run.info.experiment_id] for run in _page(list(names), _GATED, _PAGE)})
