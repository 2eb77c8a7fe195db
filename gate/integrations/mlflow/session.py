"""All that one run of the gate asks of MLflow: fetching before the verdict, and publishing after it."""

import operator
import os
import shlex
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from gate.core.problems import GateError
from gate.core.process import OWNED
from gate.core.request import Request
from gate.core.result import Result
from gate.integrations.mlflow.fetch import fetched
from gate.integrations.mlflow.store import patience
from gate.policy.load import Loaded
from gate.report.folder import Folder

if TYPE_CHECKING:
    from gate.integrations.child import Child

NOTHING_TO_PROMOTE = "--promote needs a candidate that is one registered version, as in --model models:/demand/3."


class Session:
    """MLflow is called in this process, with whatever credentials it holds.

    Only the command, if it has nothing to fetch, leaves publishing to a child. That imports MLflow, which takes as
    long as a whole check, on another core meanwhile.
    """

    def __init__(self, request: Request) -> None:
        self._request, self._kept = request, ExitStack()
        self._child: Child | None = None
        self._scratch = Path(self._kept.enter_context(tempfile.TemporaryDirectory(prefix="gate-")))
        self.out = self._scratch / "out" if request.out is None and request.mlflow else request.out
        """Where the outputs go. Publishing reads saved files, also when the caller keeps none."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._kept.close()

    def fetch(self, policy: Loaded) -> tuple[Request, Loaded]:
        """The request with files and models in place of its MLflow URIs. Those of the policy's reruns count too."""
        _refuse_contradictions(request := self._request)
        if not request.each_rerun:
            request = replace(request, reruns=list(policy.policy.columns.reruns))
        request = fetched(request, self._scratch, self._kept)
        if request.promote and not request.versions.keys() >= set(request.candidates or ["candidate"]):
            raise GateError(NOTHING_TO_PROMOTE)
        if request.mlflow and OWNED.is_set() and "mlflow" not in sys.modules:
            from gate.integrations.child import Child

            local = (os.environ.get("MLFLOW_TRACKING_URI") or "sqlite").startswith("sqlite")
            modules = [
                "mlflow.store.tracking.sqlalchemy_store" if local else "mlflow",
                "gate.integrations.mlflow.upload",
            ]
            self._child = Child("calls MLflow", *modules)
            self._kept.callback(self._child.close)
        emptied = policy.policy.columns.reruns and not request.reruns  # the registry has no earlier pass yet
        return request, policy.with_columns(reruns=[]) if emptied else policy

    def withdraw(self, failure: Result) -> None:
        """Bad input makes no run. One that was named gets the error, or it would keep an earlier gate's verdict."""
        if run_of(self._request):
            self.publish(failure)

    def publish(self, result: Result) -> Result:
        """Never raises, since a verdict stands whatever happens to its publishing."""
        if not self._request.mlflow:
            return result
        from gate.integrations.mlflow.upload import upload

        request, run_id = self._request, run_of(self._request)
        call = self._child.call if self._child else operator.call
        if result.out is None:
            return result.model_copy(update={"publish_error": "The results could not be saved."})
        try:
            receipt = call(upload, result.out.absolute(), run_id, request.experiment, request.promote)
            done = {"run_id": receipt.run_id, "publish_error": receipt.problem, "published": receipt.lines}
        except (GateError, KeyboardInterrupt) as error:
            done = {"publish_error": (str(error) or "Interrupted.") + _how_to_retry(request, run_id)}
        return result.model_copy(update=done | ({} if request.out else {"out": None, "files": [], "samples": {}}))


def publish_saved(request: Request) -> Result:
    """Publishes what an earlier run left in `request.out`."""
    folder = Folder(request.out or "")
    with folder.locked(reading=True), Session(request) as session:
        result = Result.load(folder.path)
        if request.promote and "candidate" not in result.models:
            raise GateError(NOTHING_TO_PROMOTE)
        return session.publish(result)


def _refuse_contradictions(request: Request) -> None:
    if request.mlflow:
        patience()
    for flag, value in (("--run-id", request.run_id), ("--promote", request.promote)):
        if value is not None and not request.mlflow:
            raise GateError(f"{flag} writes to MLflow, which --no-mlflow forbids. Leave out one of the two.")
        if value == "":
            raise GateError(f"{flag} is empty. If it comes from a variable, see that the variable is set.")


def run_of(request: Request) -> str | None:
    active = sys.modules["mlflow"].active_run() if "mlflow" in sys.modules else None
    return request.run_id or (active.info.run_id if active else os.environ.get("MLFLOW_RUN_ID") or None)


def _how_to_retry(request: Request, run_id: str | None) -> str:
    flags = {"--run-id": run_id, "--experiment": request.experiment, "--promote": request.promote}
    again = ["gate", "publish", str(request.out), *(w for pair in flags.items() if pair[1] for w in map(str, pair))]
    return f" Publish the saved results later with `{shlex.join(again)}`." if request.out else ""
