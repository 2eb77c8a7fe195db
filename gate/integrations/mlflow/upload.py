"""Sends a saved output folder to an MLflow run."""

import json
import math
import posixpath
import re
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gate.core.problems import GateError
from gate.core.result import Result
from gate.core.wording import shorten
from gate.integrations.history.digest import digest, first_page
from gate.integrations.mlflow import entries, registry
from gate.integrations.mlflow.store import (
    Limited,
    NoAnswerError,
    answer,
    client,
    experiment_id,
    link_to,
    talking,
    tracking_uri,
    viewer,
)
from gate.report.markdown import markdown

_ROOT = "gate"
_TABLES = "mlflow.loggedArtifacts"  # the UI shows a file as a table only if this tag lists it
_SOURCE, _GATE = "mlflow.source.name", "residual-gate"
_DESCRIPTION = "mlflow.note.content"
_TAG_CHARACTERS = 5000
_BATCH = 1000


@dataclass(frozen=True)
class Receipt:
    run_id: str
    lines: list[str]
    """What was done, for the terminal."""
    problem: str | None = None
    """Why the registry was not updated, although the run was."""


def upload(folder: Path, run_id: str | None, experiment: str | None, promote: str | None) -> Receipt:
    result = Result.load(folder)
    for name in result.files:
        if not (folder / name).is_file() or not (folder / name).resolve().is_relative_to(folder.resolve()):
            raise GateError(f"{folder} does not hold {name}, which its result.json lists. Run `gate check` again.")
    with talking():
        run = _log(result, folder, run_id, experiment)
    run_id, lines = str(run.info.run_id), [_whereabouts(run, result)]
    try:
        with talking():
            return Receipt(run_id, lines + registry.record(result, run_id, promote))
    except GateError as error:
        return Receipt(run_id, lines, str(error))


def _log(result: Result, folder: Path, run_id: str | None, experiment: str | None) -> Any:
    """The first call only reads, so that nothing is written late by a server that was given up on."""
    judged = (folder / "result.json").stat().st_mtime
    if run_id:
        run = client().get_run(run_id)
        if run.info.lifecycle_stage != "active":
            raise GateError(f"The MLflow run {run_id} is deleted. Restore it, or name another with --run-id.")
        _fill(run, result, folder, judged)
        return run
    chosen = client().get_experiment(experiment_id(experiment, create=True)).experiment_id
    name = result.title or result.models.get("candidate", "gate").removeprefix("models:/")
    run = client().create_run(chosen, int(judged * 1000), {_SOURCE: _GATE}, shorten(name, 200))
    try:
        _fill(run, result, folder, judged)
    except Exception as error:
        if not isinstance(error, NoAnswerError):
            _end(run, "FAILED")
        raise
    _end(run, "FINISHED")
    return run


def _end(run: Any, status: str) -> None:
    """The client's `set_terminated` would print two lines, and stop the caller's asynchronous logging."""
    from mlflow.entities import RunStatus
    from mlflow.tracking import _get_store

    Limited(_get_store()).update_run_info(run.info.run_id, RunStatus.from_string(status), time.time_ns() // 10**6, None)


def _whereabouts(run: Any, result: Result) -> str:
    if command := viewer():
        return f"MLflow: run {run.info.run_id}. See it with `{command}`"
    return f"MLflow: {link_to(run, first_page(result)) or f'run {run.info.run_id}'}"


def _fill(run: Any, result: Result, folder: Path, judged: float) -> None:
    """The old verdict goes first and the new one comes last, so that a run with a verdict holds all its evidence."""
    from mlflow.entities import Metric, RunTag

    run_id, before = run.info.run_id, run.data.tags
    if entries.VERDICT in before:
        client().delete_tag(run_id, entries.VERDICT)
    samples = {path: entries.rows_of((folder / path).read_bytes()) for path in result.samples.values()}
    tables = {entries.table_path(path): entries.table(rows) for path, rows in samples.items() if len(rows) > 1}
    _replace_files(run, {name: folder / name for name in result.files}, tables)

    # A metric cannot be deleted, so one that only an earlier gate logged is blanked.
    values = {key: math.nan for key in run.data.metrics if key.startswith("gate.")} | entries.metrics(result)
    metrics = [Metric(key, value, time.time_ns() // 10**6, 0) for key, value in values.items()]
    for start in range(0, len(metrics), _BATCH):
        client().log_batch(run_id, metrics[start : start + _BATCH], synchronous=True)

    tags = entries.tags(result) | digest(result, samples.get(result.samples.get("worst", ""), []), judged).as_tags()
    for key in before.keys() - tags.keys() - {entries.VERDICT}:
        if key.startswith("gate."):
            client().delete_tag(run_id, key)
    # Only a run that the gate made is described, and not once someone has written their own description.
    if before.get(_SOURCE) == _GATE and re.match(r"## \S+ (PASS|FAIL|ERROR):|$", before.get(_DESCRIPTION, "")):
        tags[_DESCRIPTION] = markdown(result, _TAG_CHARACTERS)
    tags |= {_TABLES: _listed(before.get(_TABLES, "[]"), list(tables)), entries.VERDICT: result.verdict}
    client().log_batch(run_id, tags=[RunTag(key, value) for key, value in tags.items()], synchronous=True)


def _replace_files(run: Any, files: Mapping[str, Path], tables: Mapping[str, bytes]) -> None:
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    uri = run.info.artifact_uri  # the client cannot delete artifacts
    artifacts = Limited(answer(lambda: get_artifact_repository(uri, tracking_uri=tracking_uri())))
    with tempfile.TemporaryDirectory() as scratch:
        if any(file.path == f"{_ROOT}/result.json" for file in artifacts.list_artifacts(_ROOT)):
            earlier = Result.load(Path(artifacts.download_artifacts(f"{_ROOT}/result.json", scratch)).parent)
            own = {*earlier.files, *map(entries.table_path, earlier.samples.values())}
            stale = {f"{_ROOT}/{name}" for name in own - {*files, *tables}}
            for directory in {posixpath.dirname(path) for path in stale if ".." not in path}:
                for path in stale & {file.path for file in artifacts.list_artifacts(directory)}:
                    _remove(artifacts, path, Path(scratch))
        Path(scratch, "tables").mkdir()
        for name, content in tables.items():
            Path(scratch, name).write_bytes(content)
        for name, file in {**{name: Path(scratch, name) for name in tables}, **files}.items():
            artifacts.log_artifact(str(file), posixpath.dirname(f"{_ROOT}/{name}"))


def _remove(artifacts: Any, path: str, scratch: Path) -> None:
    """Some stores delete nothing, and the right to edit does not include it. The file is then emptied."""
    try:
        artifacts.delete_artifacts(path)
    except NoAnswerError:
        raise
    except Exception:
        directory, name = posixpath.split(path)
        (scratch / name).write_bytes(b"")
        artifacts.log_artifact(str(scratch / name), directory)


def _listed(before: str, tables: list[str]) -> str:
    """The user's own tables stay. MLflow would cut a long tag in mid-JSON, so the last of ours make way."""
    theirs = [entry for entry in json.loads(before) if not entry["path"].startswith(f"{_ROOT}/tables/")]
    ours = [{"path": f"{_ROOT}/{path}", "type": "table"} for path in tables]
    while ours and len(json.dumps(theirs + ours)) > _TAG_CHARACTERS:
        ours.pop()
    return json.dumps(theirs + ours)
