"""Gathers what a judged run leaves behind: debug samples and, for a report, explanations and aggregates."""

from collections.abc import Mapping
from dataclasses import dataclass

from gate.core.request import Request
from gate.core.result import Result
from gate.data.csv_output import to_csv
from gate.data.table import Table
from gate.engine.measuring import Measured
from gate.explain import drivers
from gate.explain.advice import next_steps
from gate.explain.aggregates import FILE, Aggregates
from gate.explain.common import traits
from gate.explain.diagnosis import diagnosed
from gate.explain.explorer import explorer, telling_first
from gate.explain.forecast_plots import forecast_plots
from gate.explain.nearest import with_nearest_rows
from gate.explain.plots import plots_of
from gate.explain.samples import debug_samples, extreme_rows, path_of
from gate.explain.series import breakdown, series_samples
from gate.explain.view import view_of

ALIKE_FILE = "shift/like-evaluation.csv"


@dataclass(frozen=True)
class Evidence:
    result: Result
    files: dict[str, bytes]
    """By relative path."""
    aggregates: Aggregates | None = None


def gather(result: Result, table: Table, measured: Measured, own: Mapping[str, bytes], request: Request) -> Evidence:
    """`own` are the files that the task made while it read its inputs."""
    result = with_nearest_rows(result, measured)
    extremes = extreme_rows(measured, result)
    by_series = breakdown(table, measured.scan.layout, report=request.report)
    samples = debug_samples(measured, result, extremes) | series_samples(by_series, measured.scan.samples)
    result = result.model_copy(update={"samples": {name: path_of(name) for name in samples}})
    files = {**own, **{path_of(name): to_csv(sample) for name, sample in samples.items()}}
    if shifts := drivers.attachments(measured, "shift"):
        files[ALIKE_FILE] = to_csv(shifts[0][1].alike)
    if not request.report:
        return Evidence(drivers.recorded(result, drivers.ruled(measured)), files)

    assert measured.sample is not None
    view = view_of(measured)
    classifiers, obstacles = drivers.fitted(measured)
    result = diagnosed(drivers.recorded(result, classifiers), measured, request)
    result = result.model_copy(update={"next_steps": next_steps(result, view)})
    found = drivers.summarised(classifiers, obstacles)
    aggregates = Aggregates(
        plots=[
            *forecast_plots(table, by_series, result.rows, result.policy.get("season", 1)),
            *plots_of(view, result, [sweep for _, sweep in drivers.attachments(measured, "response")]),
        ],
        plotted_rows=view.random,
        explorer=explorer(measured, result, extremes, found),
        drivers=found,
        traits=traits(view, measured.sample, telling_first(view.layout, result, found)),
    )
    pictures = view.layout.task.files({name: extremes[name] for name in view.extremes})
    return Evidence(result, {**files, **pictures, FILE: aggregates.to_json()}, aggregates)
