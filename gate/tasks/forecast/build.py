"""From a backtest's table to its task: the calendar, each series' scale, and which rows err together."""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from functools import partial

import numpy as np
import polars as pl

from gate.core.problems import GateError
from gate.core.request import Request
from gate.core.result import Words
from gate.core.wording import counted, listing
from gate.data.names import Finder, folded
from gate.data.read import open_table
from gate.data.table import LocalTable, Summarize, Table
from gate.data.unwrap import unwrapped
from gate.data.values import is_ordered, numbers
from gate.inputs.assemble import Inputs
from gate.inputs.given import free_name
from gate.inputs.series import HORIZON, Axes
from gate.policy.load import Loaded
from gate.tasks.base import Prepared
from gate.tasks.forecast.columns import BASIS, SCALE, WINDOW, Derive
from gate.tasks.forecast.horizons import Clock, clock_of
from gate.tasks.forecast.rows import is_first, numbered_series
from gate.tasks.forecast.scales import Basis, trained_scales
from gate.tasks.forecast.task import Forecast
from gate.tasks.regression.task import Regression

_FEWEST_UNITS = 4  # fewer series, periods or cutoffs cannot show how such units differ
_MANY_CUTOFFS = 12


def forecast(request: Request, inputs: Inputs, point: Regression, loaded: Loaded) -> Prepared:
    """`point` is the task that the table would have if its rows were no series."""
    axes, season = inputs.roles.axes, loaded.policy.season or 1
    assert axes is not None
    if point.dated:
        raise GateError(f"A forecast's target is a number, and '{point.target}' holds dates. Say --task regression.")
    table = _with_times(inputs.table, axes)
    pairs = pl.concat(table.fold(axes.key[len(axes.series) :], partial(_pairs, axes), operator.iadd)).unique()
    clock = clock_of(pairs, dated=table.schema[axes.time].is_temporal())
    trained = None if request.train is None else _trained(request, table, axes, point.target, clock, loaded)
    wanted = {"series": "series", "horizon": HORIZON, "level": "series_level", "zeros": "series_zeros"}
    needed = {"series": len(axes.series) > 1, "horizon": not axes.horizon}
    names = {role: free_name(name, table.schema) for role, name in wanted.items() if needed.get(role, axes.series)}
    table = _by_series(table, axes, table.schema.names(), Derive(axes, point.target, season, clock, trained, names))

    series = names.get("series", next(iter(axes.series), None))
    scales = _scales(table, series, names.get("level"))
    known = scales.filter(pl.col(BASIS) < Basis.LEVEL)
    periods, cutoffs = (pairs[name].n_unique() for name in ("time", "cutoff"))
    by_series = scales["series"].n_unique() >= _FEWEST_UNITS
    # A test has no more degrees of freedom than its coarsest grouping, so a few cutoffs count only for lack of series.
    groups = [*[series] * by_series, *[axes.cutoff] * (cutoffs >= (_MANY_CUTOFFS if by_series else _FEWEST_UNITS))]
    task = Forecast(
        **{part.name: getattr(point, part.name) for part in fields(point)},
        axes=axes,
        series=series,
        horizon=axes.horizon or names["horizon"],
        of_quantiles=bool(loaded.policy.predicts) or any(isinstance(m, dict) for m in inputs.roles.models.values()),
        usual_scale=float(np.median(known[SCALE])) if len(known) else 1.0,
        usual_share=float(np.nanmedian(known[SCALE] / known["level"])) if len(known) else 0.0,
    )
    task = replace(
        task,
        name="forecast",
        words=Words(object="forecast", objects="forecasts"),
        periods=periods,
        searched_groups=list(filter(None, [series, axes.cutoff])),
        lacking={} if len(known) else dict.fromkeys(("mase", "rmsse"), "a history to scale by. Give it with --train"),
        notes=[*_scale_notes(scales, season, trained=trained is not None), *_period_notes(periods), *point.notes],
    )
    columns = loaded.policy.columns
    loaded = loaded.with_columns(
        group=list(dict.fromkeys([*filter(None, groups), *(columns.group or ())])),
        time=axes.time if periods >= _FEWEST_UNITS else None,
        features=columns.features and [*columns.features, *axes.key, *names.values()],
    )
    visible = [name for name in table.schema if name in inputs.table.schema or name in names.values()]
    return Prepared(table, task, loaded, Finder(table.name, visible, columns.exclude), key=inputs.roles.key)


def _with_times(table: Table, axes: Axes) -> Table:
    """With the time and the cutoff as dates or numbers, if they are written as such."""
    names = list(filter(None, [axes.time, axes.cutoff]))
    table = unwrapped(table, names, ordered=names)
    for name in names:
        if not is_ordered(table.schema[name]):
            raise GateError(
                f"{table.name}: '{name}' holds neither dates nor numbers. Write dates as 2027-03-31. "
                "If this is no backtest, say --task regression."
            )
    if len({table.schema[name].is_temporal() for name in names}) > 1:
        raise GateError(f"Of {listing(names)}, one holds dates and one numbers. The cutoff is the last time seen.")
    return table


def _by_series(table: Table, axes: Axes, columns: Sequence[str], reduce: Summarize[pl.DataFrame]) -> Table:
    if axes.series:
        return table.by_group(axes.series[0], columns, reduce)
    return LocalTable.of(table.name, reduce(table.collect(columns)))


def _pairs(axes: Axes, batch: pl.DataFrame) -> list[pl.DataFrame]:
    cutoffs = numbers(batch[axes.cutoff]) if axes.cutoff else np.full(len(batch), np.inf)
    return [pl.DataFrame({"cutoff": cutoffs, "time": numbers(batch[axes.time])}).unique()]


def _trained(request: Request, table: Table, axes: Axes, target: str, clock: Clock, loaded: Loaded) -> pl.DataFrame:
    """Each window's scale, from the training rows up to its cutoff. So the table may hold the whole history."""
    train = open_table(request.train, text=axes.series, decimal=loaded.policy.decimal, engine=request.engine)
    finder = Finder(train.name, train.schema.names())
    own = Axes(tuple(map(finder.find, axes.series)), finder.find(axes.time), None)
    values = finder.first([folded(target)]) or finder.first(["y"]) or finder.find(target)
    finder.done()
    train = _with_times(train, own)
    windows = pl.concat(table.fold(axes.key, partial(_windows, axes), operator.iadd))
    first = windows.group_by("name").agg(pl.col("end").min() - clock.step)
    scales_of = partial(
        trained_scales, windows.unique() if axes.cutoff else first, own, values, loaded.policy.season or 1
    )
    found = _by_series(train, own, [*own.key, values], scales_of)
    scales = found.collect(found.schema.names())
    if len(windows) and not scales["level"].is_not_nan().any():
        raise GateError(
            f"{train.name} has no value of '{values}' from before the forecasts of any series, so it gives no scale. "
            f"See that {listing(own.key)} are written as in {table.name}."
        )
    return scales


def _windows(axes: Axes, batch: pl.DataFrame) -> list[pl.DataFrame]:
    series, names = numbered_series(batch, axes.series)
    ends = numbers(batch[axes.cutoff or axes.time])
    rows = (is_first(series) | is_first(ends)) & np.isfinite(ends)
    found = pl.DataFrame({"name": names[series[rows]], "end": ends[rows]})
    return [found.unique() if axes.cutoff else found.group_by("name").min()]


def _scales(table: Table, series: str | None, level: str | None) -> pl.DataFrame:
    """A row for each window."""
    names = {"series": series or BASIS, "level": level or SCALE} | {name: name for name in (WINDOW, SCALE, BASIS)}

    def of_windows(batch: pl.DataFrame) -> list[pl.DataFrame]:
        first = batch.filter(is_first(batch[WINDOW].to_numpy()))
        return [pl.DataFrame({role: first[name] for role, name in names.items()}).unique(WINDOW)]

    found: pl.DataFrame = pl.concat(table.fold(list(dict.fromkeys(names.values())), of_windows, operator.iadd)).unique(
        WINDOW
    )
    return found if series else found.with_columns(series=0)


def _scale_notes(scales: pl.DataFrame, season: int, *, trained: bool) -> Iterator[str]:
    count = dict(scales.group_by(BASIS).agg(pl.col("series").n_unique()).iter_rows())
    if min(count, default=Basis.LEVEL) >= Basis.LEVEL:
        yield "No series has a history that varies, so errors are not scaled. --train gives each series' history."
        return
    source = "the training table" if trained else "this table, for lack of --train"
    yield (
        f"Built-in losses are scaled by each series' mean change over {counted(season, 'step')} in {source}. "
        "A bias is a share of the series' mean size."
    )
    outcomes = {
        Basis.STEP: "too short or regular for that, scaled by the change over one step",
        Basis.NEW: "new or constant in training, scaled by the table's own targets",
        Basis.LEVEL: "constant or very short, scaled like other series of that level",
        Basis.ZERO: "all zeros, scaled like the median series",
    }
    if odd := [f"{count[basis]:,} {text}" for basis, text in outcomes.items() if basis in count]:
        yield f"Of {scales['series'].n_unique():,} series: {'; '.join(odd)}."


def _period_notes(periods: int) -> Iterator[str]:
    if periods < _FEWEST_UNITS:
        yield (
            f"With {counted(periods, 'period')}, a shock to many series at once cannot be told from a worse model, "
            f"and may block. {counted(_FEWEST_UNITS - periods, 'more period')} would let the tests allow for it."
        )
