"""The plots of a forecast: its loss by horizon and by cutoff, the residuals' autocorrelation, and the worst series."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from gate.core.objects import Array
from gate.core.wording import figure, shorten
from gate.data.table import Table
from gate.data.values import is_ordered, numbers
from gate.explain.marks import INKS, Mark, Panel, Plot, Ticks, guide, padded
from gate.explain.series import VALUE, Breakdown, latest_forecasts

_SERIES = 3
_MOST_POINTS = 300
_LAGS = (14, 60)
_DAY = 86_400e6


def forecast_plots(table: Table, found: Breakdown | None, rows: int, season: int) -> Iterator[Plot]:
    if found is None:
        return
    task, compares = found.task, found.layout.models == 2
    readings = {
        "horizon": (task.horizon, "Errors grow with the horizon. A gap that opens late is a fault of the far steps."),
        "cutoff": (task.axes.cutoff, "A gap at one cutoff alone is more likely that period's luck than a worse model."),
    }
    for role, (name, reading) in readings.items():
        if name and len(found.by[name]) > 1 and is_ordered(found.by[name][VALUE].dtype):
            yield _losses(found.by[name], role, reading)
    worst = pl.Series([0.0])
    if task.series:
        ranked = [found.ranked(regressed=True)[: _SERIES - 1]] if compares else []
        worst = pl.concat([*ranked, found.ranked(regressed=False)[:_SERIES]])[VALUE].unique(maintain_order=True)
    latest = latest_forecasts(table, found, worst[:_SERIES], rows)
    yield from _autocorrelation(latest.filter("random") if latest["random"].any() else latest, season)
    for place, name in enumerate(worst[:_SERIES], 1):
        own = latest.filter(pl.col(VALUE) == name).tail(_MOST_POINTS)
        figures = found.by[task.series].filter(pl.col(VALUE) == name).row(0, named=True) if task.series else {}
        yield _series(own, figures, place, dated=table.schema[task.axes.time].is_temporal())


def _losses(means: pl.DataFrame, role: str, reading: str) -> Plot:
    """Of very many values, neighbours are averaged."""
    part, rows = np.arange(len(means)) * min(_MOST_POINTS, len(means)) // len(means), numbers(means["rows"])
    names = [VALUE, *(name for name in ("loss", "baseline_loss") if name in means)]
    x, *losses = (np.bincount(part, numbers(means[name]) * rows) / np.bincount(part, rows) for name in names)
    return Plot(
        name=f"loss-by-{role}",
        title=f"Loss by {role}",
        reading=reading,
        x_label=role,
        y_label="mean loss",
        x_ticks=_ticks(x, dated=means[VALUE].dtype.is_temporal()),
        y_range=(0, padded(0, max(loss.max() for loss in losses))[1]),
        panels=[Panel(None, [Mark("line", x, loss, ink, label=ink) for ink, loss in zip(INKS, losses, strict=False)])],
    )


def autocorrelation(errors: Array, series: Array, lags: int) -> Array:
    """For each lag from 1, the products of a series' errors that lie so many rows apart, over the sum of squares."""
    centred = errors - errors.mean()
    products = [(centred[lag:] * (series[lag:] == series[:-lag])) @ centred[:-lag] for lag in range(1, lags + 1)]
    found: Array = np.array(products) / (centred @ centred or 1)
    return found


def _autocorrelation(latest: pl.DataFrame, season: int) -> Iterator[Plot]:
    series = latest[VALUE].rle_id().to_numpy()
    lags = min(int(np.clip(2 * season, *_LAGS)), int(np.bincount(series).max()) // 2)
    if lags < 2:
        return
    x, errors = np.arange(1, lags + 1), [latest[name].to_numpy() for name in ("error 0", "error 1") if name in latest]
    lines = [
        Mark("line", x, autocorrelation(own, series, lags), ink, label=ink)
        for ink, own in zip(INKS, errors, strict=False)
    ]
    yield Plot(
        name="autocorrelation",
        title="Autocorrelation of the residuals",
        reading="Of each time's latest forecast. Errors from one cutoff are alike, so a slow decay is normal. "
        "A peak at a later lag is a season that the model missed.",
        x_label="lag, in steps",
        y_label="correlation",
        x_ticks=_ticks(x, dated=False),
        panels=[Panel(None, [guide([1, lags], [0, 0]), *lines])],
    )


def _series(own: pl.DataFrame, figures: dict[str, float], place: int, *, dated: bool) -> Plot:
    x, names = own["time"].to_numpy(), [name for name in ("prediction 0", "prediction 1") if name in own]
    marks = [Mark("line", x, own[name].to_numpy(), ink, label=ink) for ink, name in zip(INKS, names, strict=False)]
    actual = Mark("line" if len(x) > 1 else "points", x, own["target"].to_numpy(), "trend", label="actual")
    baseline = f", and the baseline's {figure(figures['baseline_loss'])}" if "baseline_loss" in figures else ""
    losses = f"One of the worst series: its mean loss is {figure(figures['loss'])}{baseline}. " if figures else ""
    return Plot(
        name=f"series-{place}",
        title=f"Series {shorten(str(figures[VALUE]), 40)}" if figures else "The series",
        reading=f"{losses}Each time shows its latest forecast.",
        x_label="time",
        x_ticks=_ticks(x, dated=dated),
        panels=[Panel(None, [actual, *marks])],
    )


def _ticks(x: Array, *, dated: bool) -> Ticks:
    """At real values. A date at the very end would be cut off."""
    if not dated:
        return [(place, f"{place:.10g}") for place in x[:: len(x) // 6 + 1].tolist()]
    places = np.unique(np.quantile(x, (0.15, 0.5, 0.85), method="lower")).tolist()
    texts = np.datetime_as_string(np.array(places).astype("datetime64[us]"), "m").tolist()
    shown = [text[:10] if np.ptp(x) > 3 * _DAY else text[5:].replace("T", " ") for text in texts]
    return list(zip(places, shown, strict=True))
