"""Gathers what a judged run leaves behind: debug samples and, for a report, explanations and aggregates."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from gate.core.request import Request
from gate.core.result import Result
from gate.data.csv_output import to_csv
from gate.data.table import Table
from gate.engine.measuring import Measured
from gate.explain.nearest import with_nearest_rows
from gate.explain.samples import debug_samples, extreme_rows, path_of
from gate.explain.series import breakdown, series_samples

if TYPE_CHECKING:
    from gate.explain.aggregates import Aggregates

ALIKE_FILE = "shift/like-evaluation.csv"


@dataclass(frozen=True)
class Evidence:
    result: Result
    files: dict[str, bytes]
    """By relative path."""
    aggregates: "Aggregates | None" = None


def gather(result: Result, table: Table, measured: Measured, own: Mapping[str, bytes], request: Request) -> Evidence:
    """`own` are the files that the task made while it read its inputs."""
    result = with_nearest_rows(result, measured)
    extremes = extreme_rows(measured, result)
    by_series = breakdown(table, measured.scan.layout, report=request.report)
    samples = debug_samples(measured, result, extremes) | series_samples(by_series, measured.scan.samples)
    result = result.model_copy(update={"samples": {name: path_of(name) for name in samples}})
    files = {**own, **{path_of(name): to_csv(sample) for name, sample in samples.items()}}
    if shifts := measured.attachments("shift"):
        files[ALIKE_FILE] = to_csv(shifts[0][1].alike)
    if not request.report:
        return Evidence(result, files)
    from gate.explain.for_report import explained  # a run without a report does not wait for this import

    result, aggregates, further = explained(result, table, measured, request, extremes, by_series)
    return Evidence(result, files | further, aggregates)
