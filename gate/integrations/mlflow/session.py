"""All that one run of the gate asks of MLflow: fetching before the verdict, and publishing after it."""

import os
import shlex
import sys
import tempfile
from pathlib import Path
from typing import Self

from gate.core.problems import GateError
from gate.core.request import Request
from gate.core.result import Result
from gate.integrations.mlflow.fetch import NOTHING_TO_PROMOTE, fetched
from gate.integrations.mlflow.worker import Worker


class Session:
    def __init__(self, request: Request) -> None:
        self._request, self._worker = request, Worker()
        self._scratch = tempfile.TemporaryDirectory(prefix="gate-")
        borrows = request.out is None and request.mlflow
        self.out = Path(self._scratch.name, "out") if borrows else request.out
        """Where the outputs go. Publishing reads saved files, also when the caller keeps none."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._worker.__exit__()
        self._scratch.cleanup()

    def fetch(self) -> Request:
        """The request, with files and models in place of its MLflow URIs."""
        if self._request.mlflow:
            self._worker.start()
        return fetched(self._request, self._worker, Path(self._scratch.name))

    def withdraw(self, failure: Result) -> None:
        """Bad input makes no run. One that was named gets the error, or it would keep an earlier gate's verdict."""
        if _run_id(self._request):
            self.publish(failure)

    def publish(self, result: Result) -> Result:
        """Never raises, since a verdict stands whatever happens to its publishing."""
        from gate.integrations.mlflow.upload import upload

        request, run_id = self._request, _run_id(self._request)
        if not request.mlflow:
            return result
        if result.out is None:
            return result.model_copy(update={"publish_error": "The results could not be saved."})
        try:
            receipt = self._worker.call(upload, result.out.absolute(), run_id, request.experiment, request.promote)
            done = {"run_id": receipt.run_id, "publish_error": receipt.problem, "published": receipt.lines}
        except (GateError, KeyboardInterrupt) as error:
            done = {"publish_error": (str(error) or "Interrupted.") + _how_to_retry(request, run_id)}
        return result.model_copy(update=done | ({} if request.out else {"out": None, "files": [], "samples": {}}))


def publish_saved(request: Request) -> Result:
    """Publishes what an earlier run left in `request.out`."""
    result = Result.load(os.fspath(request.out or ""))
    if request.promote and "candidate" not in result.models:
        raise GateError(NOTHING_TO_PROMOTE)
    with Session(request) as session:
        return session.publish(result)


def _run_id(request: Request) -> str | None:
    active = sys.modules["mlflow"].active_run() if "mlflow" in sys.modules else None
    return request.run_id or (active.info.run_id if active else os.environ.get("MLFLOW_RUN_ID") or None)


def _how_to_retry(request: Request, run_id: str | None) -> str:
    flags = {"--run-id": run_id, "--experiment": request.experiment, "--promote": request.promote}
    again = ["gate", "publish", str(request.out), *(w for pair in flags.items() if pair[1] for w in map(str, pair))]
    return f" Publish the saved results later with `{shlex.join(again)}`." if request.out else ""
