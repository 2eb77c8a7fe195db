"""What only a report needs: causes, opportunities, the error models, and the aggregates that it is drawn from."""

from collections.abc import Mapping

import polars as pl

from gate.core.request import Request
from gate.core.result import Result
from gate.data.table import Table
from gate.engine.measuring import Measured
from gate.explain import drivers
from gate.explain.advice import next_steps
from gate.explain.aggregates import FILE, Aggregates
from gate.explain.common import traits
from gate.explain.diagnosis import diagnosed
from gate.explain.explorer import explorer, telling_first
from gate.explain.forecast_plots import forecast_plots
from gate.explain.plots import plots_of
from gate.explain.series import Breakdown
from gate.explain.view import view_of


def explained(
    result: Result,
    table: Table,
    measured: Measured,
    request: Request,
    extremes: Mapping[str, pl.DataFrame],
    by_series: Breakdown | None,
) -> tuple[Result, Aggregates, dict[str, bytes]]:
    """The result with its explanations, the aggregates, and their files with the task's pictures."""
    assert measured.sample is not None
    view = view_of(measured)
    classifiers, obstacles = drivers.fitted(measured)
    result = diagnosed(drivers.recorded(result, classifiers), measured, request)
    result = result.model_copy(update={"next_steps": next_steps(result, view)})
    found = drivers.summarised(classifiers, obstacles)
    aggregates = Aggregates(
        plots=[
            *forecast_plots(table, by_series, result.rows, result.policy.get("season", 1)),
            *plots_of(view, result, [sweep for _, sweep in measured.attachments("response")]),
        ],
        plotted_rows=view.random,
        explorer=explorer(measured, result, extremes, found),
        drivers=found,
        traits=traits(view, measured.sample, telling_first(view.layout, result, found)),
    )
    pictures = view.layout.task.files({name: extremes[name] for name in view.extremes})
    return result, aggregates, {**pictures, FILE: aggregates.to_json()}
