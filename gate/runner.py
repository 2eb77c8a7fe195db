"""The whole flow, for the command and for Python: policy -> inputs -> errors -> verdict -> outputs -> MLflow."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from gate.checks import RULES
from gate.core.problems import GateError, describe_failure
from gate.core.request import Request
from gate.core.result import Result
from gate.integrations.mlflow.session import Session
from gate.policy.load import Loaded, load
from gate.report.folder import Folder, output_folder
from gate.report.outputs import candidate_files, save


def run(request: Request, announce: Callable[[Result], None] = lambda _: None) -> Result:
    """`announce` gets the verdict before anything is logged. What stops the run is saved as an error, then raised."""
    with Session(request) as mlflow, output_folder(mlflow.out, request.inputs) as folder:
        try:
            fetched, policy = mlflow.fetch(load(request, RULES))
            result = _judge(fetched, policy, folder)
        except BaseException as error:
            failure = Result(verdict="error", problems=describe_failure(error), private=getattr(error, "private", []))
            announce(failure := _saved_if_possible(failure, folder))
            if isinstance(error, Exception):  # an interrupt does not wait for a server
                mlflow.withdraw(failure)
            raise
        announce(result)
        return mlflow.publish(result)


def _judge(request: Request, policy: Loaded, folder: Folder | None) -> Result:
    """From the fetched inputs to one saved result. With several candidates, that is the chosen one's."""
    # Imported only now, so that a mistake in the policy is reported before the table libraries load.
    from gate.engine.candidates import measure_each
    from gate.engine.findings import findings
    from gate.engine.leaderboard import with_leaderboard
    from gate.engine.plan import make_plan
    from gate.explain.evidence import gather
    from gate.tasks import prepare
    from gate.tasks.wrapped import with_features_unwrapped

    prepared = with_features_unwrapped(prepare(request, policy))
    plans = {each.candidate: make_plan(prepared, request, each) for each in prepared.comparisons}
    measured = measure_each(prepared.table, plans, request)
    results = {
        name: _named(findings(plans[name], measured[name]), name, request, prepared.table.name) for name in plans
    }
    chosen, result = next(iter(results.items()))
    if request.candidates:
        chosen, result = with_leaderboard(results, prepared.table, [one.scan.layout for one in measured.values()])
    if folder is None:
        return result
    try:
        evidence = gather(result, prepared.table, measured[chosen], prepared.files, request)
        files = dict(evidence.files)
        for name in request.candidates:
            own = gather(results[name], prepared.table, measured[name], {}, replace(request, report=False))
            files |= candidate_files(name, own.result, own.files)
        return save(evidence.result, folder, files, evidence.aggregates)
    except Exception as error:
        if result.verdict != "fail":
            raise
        # A breach stands, whatever else went wrong.
        return _saved_if_possible(result.model_copy(update={"notes": result.notes + describe_failure(error)}), folder)


def _named(result: Result, candidate: str, request: Request, table: str) -> Result:
    title = request.title_for(candidate, result.columns.get("prediction"), table)
    return result.model_copy(update={"title": title, "models": request.versions_for(candidate)})


def _saved_if_possible(result: Result, folder: Folder | None) -> Result:
    with suppress(GateError):
        return save(result, folder, {}) if folder else result
    return result
