"""Judges, then publishes: the flow that the command and `gate.check` share."""

import os
import shlex
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gate.core.problems import GateError
from gate.core.request import Request
from gate.core.result import Result
from gate.integrations.mlflow.fetch import NOTHING_TO_PROMOTE, fetched
from gate.integrations.mlflow.worker import Worker
from gate.runner import run


def judge_and_publish(request: Request, announce: Callable[[Result], None]) -> tuple[Result, list[str]]:
    """The result, and lines on what was published. `announce` gets the verdict before anything is logged."""
    with tempfile.TemporaryDirectory(prefix="gate-") as scratch, Worker() as worker:

        def fetch(asked: Request) -> Request:
            if asked.mlflow:  # now that the policy is known to be sound, MLflow's imports overlap the judging
                worker.start()
            return fetched(asked, worker, Path(scratch))

        borrowed = request.out is None and request.mlflow  # publishing reads saved files
        saved = replace(request, out=Path(scratch, "out")) if borrowed else request
        try:
            result = run(saved, fetch)
        except Exception:
            if request.mlflow and _run_id(request) and saved.out:  # or the run would keep an earlier gate's verdict
                with suppress(GateError):
                    _publish(Result.load(os.fspath(saved.out)), replace(request, promote=None), worker)
            raise
        announce(result)
        lines: list[str] = []
        if request.mlflow:
            result, lines = _publish(result, request, worker)
    return result.model_copy(update={"out": None, "files": [], "samples": {}}) if borrowed else result, lines


def publish_saved(request: Request) -> tuple[Result, list[str]]:
    """Publishes what an earlier run left in `request.out`."""
    result = Result.load(os.fspath(request.out or ""))
    if request.promote and "candidate" not in result.models:
        raise GateError(NOTHING_TO_PROMOTE)
    with Worker() as worker:
        return _publish(result, request, worker)


def _run_id(request: Request) -> str | None:
    active = sys.modules["mlflow"].active_run() if "mlflow" in sys.modules else None
    return request.run_id or (active.info.run_id if active else os.environ.get("MLFLOW_RUN_ID") or None)


def _publish(result: Result, request: Request, worker: Worker) -> tuple[Result, list[str]]:
    """Never raises, since a verdict stands whatever happens to its publishing."""
    from gate.integrations.mlflow.upload import upload

    if result.out is None:
        return result.model_copy(update={"publish_error": "The results could not be saved."}), []
    run_id = _run_id(request)
    try:
        receipt = worker.call(upload, result.out.absolute(), run_id, request.experiment, request.promote)
    except (GateError, KeyboardInterrupt) as error:
        flags = {"--run-id": run_id, "--experiment": request.experiment, "--promote": request.promote}
        again = ["gate", "publish", str(result.out), *(w for pair in flags.items() if pair[1] for w in map(str, pair))]
        advice = f" Publish the saved results later with `{shlex.join(again)}`." if request.out else ""
        return result.model_copy(update={"publish_error": (str(error) or "Interrupted.") + advice}), []
    return result.model_copy(update={"run_id": receipt.run_id, "publish_error": receipt.problem}), receipt.lines
