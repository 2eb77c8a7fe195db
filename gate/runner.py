"""The whole flow: policy -> table -> per-object errors -> measurements -> verdict -> outputs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from gate.cli.process import release_memory
from gate.core.problems import GateError, describe_failure
from gate.core.request import Request
from gate.core.result import Result
from gate.policy.load import Loaded, load
from gate.report.folder import Folder
from gate.report.outputs import save


def run(request: Request, fetch: Callable[[Request], Request] = lambda request: request) -> Result:
    """Judges the model and writes the outputs. Whatever stops it is raised, after it is saved as an error.

    `fetch` replaces the MLflow URIs in the request with what they name.
    """
    folder = None if request.out is None else Folder(request.out)
    if folder:
        folder.clear(inputs=[request.data, request.baseline_from, request.train])
    with _saving_failure(folder):
        loaded = load(request)
        return _judge(fetch(request), loaded, folder)


def _judge(request: Request, loaded: Loaded, folder: Folder | None) -> Result:
    # Imported only now, so that a mistake in the policy is reported before the table libraries load.
    from gate.engine.findings import findings
    from gate.engine.measuring import measure
    from gate.engine.plan import make_plan
    from gate.report.evidence import write_evidence
    from gate.tasks import prepare

    prepared = prepare(request, loaded)
    plan = make_plan(prepared, request)
    measured = measure(prepared.table, plan, request)
    release_memory()
    result = findings(plan, measured).model_copy(update={"models": dict(request.versions)})
    if folder is None:
        return result
    try:
        return write_evidence(result, measured, prepared.files, folder, report=request.report)
    except Exception as error:
        if result.verdict != "fail":
            raise
        # A breach stands, whatever else went wrong.
        result = result.model_copy(update={"notes": [*result.notes, *describe_failure(error)]})
        with suppress(GateError):
            result = save(result, folder, {})
        return result


@contextmanager
def _saving_failure(folder: Folder | None) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        if folder:
            with suppress(GateError):
                private = getattr(error, "private", [])
                save(Result(verdict="error", problems=describe_failure(error), private=private), folder, {})
        raise
