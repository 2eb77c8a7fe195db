"""A forecast's losses by series, horizon and cutoff, from all the rows; and the rows of a few whole series."""

import operator
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, cast

import numpy as np
import polars as pl

from gate.data.sample import chosen
from gate.data.table import Table
from gate.data.values import hashes, numbers
from gate.policy.model import Samples
from gate.tasks.layout import Layout

if TYPE_CHECKING:
    from gate.tasks.forecast.task import Forecast

VALUE = "value"
_ROWS = 50_000
_SUMMED = ("rows", "weight", "loss", "baseline_loss", "target", "prediction", "baseline")


@dataclass(frozen=True)
class Breakdown:
    task: "Forecast"
    layout: Layout
    by: Mapping[str, pl.DataFrame]
    """By column: for each `value` its rows, the mean losses, and the sums of the targets and forecasts."""

    def ranked(self, *, regressed: bool) -> pl.DataFrame:
        """The series with the highest loss, or those whose loss rose, most first."""
        series = self.by[str(self.task.series)]
        if not regressed:
            return series.sort("loss", VALUE, descending=[True, False])
        return series.filter(pl.col("loss_change") > 0).sort("loss_change", VALUE, descending=[True, False])


def breakdown(table: Table, layout: Layout, *, report: bool) -> Breakdown | None:
    """None unless the task is a forecast. Only the report needs the horizons and cutoffs."""
    if layout.task.name != "forecast":
        return None
    task = cast("Forecast", layout.task)
    layout = replace(layout, group=None, crossed=(), time=None)
    names = list(filter(None, [task.series, *([task.horizon, task.axes.cutoff] if report else [])]))
    parts = table.fold([*layout.core, *names], partial(_sums, layout, names), operator.iadd) if names else []
    return Breakdown(task, layout, {name: _means([part[name] for part in parts], layout) for name in names})


def _sums(layout: Layout, names: list[str], batch: pl.DataFrame) -> list[dict[str, pl.DataFrame]]:
    if (frame := layout.judged(batch)).is_empty():
        return []
    objects = layout.objects(frame)
    (new, old), weight = (objects.candidate, objects.models[-1]), objects.weight
    terms = [
        np.ones(len(frame)),
        new["loss"],
        old["loss"],
        objects.shared["target"],
        new["prediction"],
        old["prediction"],
    ]
    weighted = terms if weight is None else [term * weight for term in terms]
    rows = pl.DataFrame(dict(zip(_SUMMED, [terms[0], *weighted], strict=True)))
    return [{name: rows.with_columns(frame[name].alias(VALUE)).group_by(VALUE).sum() for name in names}]


def _means(parts: list[pl.DataFrame], layout: Layout) -> pl.DataFrame:
    sums = pl.concat(parts).group_by(VALUE).sum().sort(VALUE)
    new, old = (pl.col(name) / pl.col("weight") for name in ("loss", "baseline_loss"))
    totals = (pl.col(name).alias(f"total_{name}") for name in _SUMMED[-3:])
    means = sums.select(VALUE, pl.col("rows").cast(int), new, old, (new - old).alias("loss_change"), *totals)
    means = means.with_columns(pl.col(pl.Float64).round_sig_figs(10))  # which hides the order of summation
    return means if layout.models == 2 else means.drop("baseline_loss", "loss_change", "total_baseline")


def series_samples(found: Breakdown | None, sizes: Samples) -> dict[str, pl.DataFrame]:
    if found is None or (name := found.task.series) is None:
        return {}
    samples = {"worst-series": found.ranked(regressed=False).head(sizes.worst)}
    if found.layout.models == 2:
        samples["regressed-series"] = found.ranked(regressed=True).head(sizes.regressed)
    return {kind: one.rename({VALUE: name + "_" * (name in one.columns[1:])}) for kind, one in samples.items()}


def latest_forecasts(table: Table, found: Breakdown, wanted: pl.Series, rows: int) -> pl.DataFrame:
    """For each time of the wanted series and of some random ones, the forecast that looked least far ahead.

    The columns are `value` (the series), `random`, `time`, `target`, and each model's `prediction N` and `error N`.
    """
    task, layout = found.task, found.layout
    columns = [*layout.core, *filter(None, [task.series, task.axes.time, task.axes.cutoff])]
    parts = table.fold(columns, partial(_of_series, task, layout, wanted, min(_ROWS / rows, 1)), operator.iadd)
    ordered: pl.DataFrame = pl.concat(parts).sort(VALUE, "time", "cutoff", "prediction 0")
    return ordered.unique([VALUE, "time"], keep="last", maintain_order=True)


def _of_series(
    task: "Forecast", layout: Layout, wanted: pl.Series, rate: float, batch: pl.DataFrame
) -> list[pl.DataFrame]:
    frame = layout.judged(batch)
    series = frame[task.series] if task.series else pl.Series(np.zeros(len(frame)))
    random = chosen(hashes(series), rate if task.series else 1.0)
    if not len(rows := np.flatnonzero(random | series.is_in(wanted.implode()).to_numpy())):
        return []
    frame, objects = frame[rows], layout.objects(frame[rows])
    times = {"time": task.axes.time, "cutoff": task.axes.cutoff or task.axes.time}
    columns = {VALUE: series[rows], "random": random[rows], "target": objects.shared["target"]}
    columns |= {role: numbers(frame[name]) for role, name in times.items()}
    columns |= {
        f"{name} {i}": model[name] for i, model in enumerate(objects.models) for name in ("prediction", "error")
    }
    return [pl.DataFrame(columns)]
