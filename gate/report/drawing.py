"""Draws plots as SVG with matplotlib, without pyplot, and leaves the caller's settings as they were."""

import io
import re
import threading
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from gate.core.escape import visible
from gate.explain.marks import Mark, Panel, Plot, Range

_COLOURS = {
    "candidate": "#2f66d0",
    "baseline": "#7b8798",
    "trend": "#141c2b",
    "guide": "#8b95a5",
    "worse": "#d2402f",
    "better": "#1d9160",
}
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "gate",
    "text.parse_math": False,  # users' labels may hold dollar signs
    "path.simplify": False,  # which would drop the dots
    "font.size": 8.5,
    "text.color": "#3a4556",
    "axes.edgecolor": "#c5ccd6",
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "#edf0f4",
    "xtick.color": "#5d6879",
    "ytick.color": "#5d6879",
    "xtick.bottom": False,
    "ytick.left": False,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
}
_FONTS = "system-ui, 'Segoe UI', Roboto, Helvetica, Arial, sans-serif"
_INCHES = (5.4, 2.75)
_RIGHT, _TOP, _GAP = 0.975, 0.9, 0.04
_LOCK = threading.Lock()


def draw(plots: Sequence[Plot]) -> dict[str, bytes]:
    """Each plot's SVG by its name. Making axes costs more than drawing on them, so one pair serves every plot."""
    defaults = {key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"}
    with _LOCK, matplotlib.rc_context(defaults | _STYLE), warnings.catch_warnings():  # type: ignore[arg-type,unused-ignore]
        warnings.filterwarnings(
            "ignore", "Glyph|Matplotlib currently does not support"
        )  # the browser's fonts draw the text
        figure = Figure(_INCHES)
        pair = [figure.add_axes((0, 0, 1, 1)) for _ in range(2)]
        pair[1].tick_params(labelleft=False)
        for axes in pair:  # a fixed place spares matplotlib from measuring every tick label to find one
            axes.xaxis.set_label_coords(0, 0)
            axes.yaxis.set_label_coords(0, 0)
            axes.set_title("", y=1)
        return {plot.name: _svg(figure, pair, plot) for plot in plots}


def _svg(figure: Figure, pair: Sequence[Axes], plot: Plot) -> bytes:
    slanted = sum(map(len, plot.categories)) > 24
    left, bottom = 0.2 if plot.categories else 0.135, 0.32 if slanted else 0.17
    width = (_RIGHT - left + _GAP) / len(plot.panels) - _GAP
    pair[1].set_visible(len(plot.panels) > 1)
    for index, (axes, panel) in enumerate(zip(pair, plot.panels, strict=False)):
        axes.set_position((left + index * (width + _GAP), bottom, width, _TOP - bottom))
        _scales(axes, plot, slanted=slanted)
        _panel(axes, panel)
        colour = _COLOURS.get(panel.title, "none")
        figure.text(left + index * (width + _GAP), _TOP + 0.03, panel.title.capitalize(), weight="bold", color=colour)
    labelled = [mark for mark in plot.panels[0].marks if mark.label]
    for index, mark in enumerate(labelled):
        label = mark.label[0].upper() + mark.label[1:]
        figure.text(left + index * 0.44, _TOP + 0.03, label, weight="bold", color=_COLOURS[mark.ink])
    figure.text((left + _RIGHT) / 2, 0.025, visible(plot.x_label), ha="center")
    figure.text(0.008, (bottom + _TOP) / 2, plot.y_label, rotation=90, va="center")
    text = io.StringIO()
    FigureCanvasSVG(figure).print_svg(text, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))  # type: ignore[no-untyped-call]
    for artist in [
        *figure.texts,
        *(a for axes in pair for a in (*axes.lines, *axes.collections, *axes.patches, *axes.texts)),
    ]:
        artist.remove()
    return _tidied(text.getvalue()).encode()


def _scales(axes: Axes, plot: Plot, *, slanted: bool) -> None:
    axes.set_yscale("log" if plot.logarithmic else "linear")
    axes.set(xlim=plot.x_range, ylim=plot.y_range)
    if plot.categories:
        x = y = range(len(plot.categories)), [visible(name) for name in plot.categories]
    else:
        x, y = _ticks(plot.x_range, 8 // len(plot.panels)), _ticks(plot.y_range, 5, logarithmic=plot.logarithmic)
    axes.set_xticks(*x, rotation=45 if slanted else 0, ha="right" if slanted else "center", rotation_mode="anchor")
    axes.set_yticks(*y)
    axes.minorticks_off()


def _ticks(limits: Range, most: int, *, logarithmic: bool = False) -> Any:
    if logarithmic:
        powers = int(np.log10(limits[1])) + 1
        values = 10.0 ** np.arange(0, powers, -(-powers // most))
    else:
        values = np.array(MaxNLocator(most, steps=[1, 2, 2.5, 5, 10]).tick_values(*limits))
        values = values[(values >= limits[0]) & (values <= limits[1])]
        values[np.abs(values) < 1e-9 * (limits[1] - limits[0])] = 0
    return values, [_short(value) for value in values]


def _short(value: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if size <= abs(value) < 1e3 * size and (size > 1e3 or value % 100 == 0):
            return f"{value / size:.7g}{suffix}"
    return re.sub(r"e\+?(-?)0?", r"e\1", f"{value:.7g}")


def _panel(axes: Axes, panel: Panel) -> None:
    for mark in panel.marks:
        _mark(axes, mark)
    if panel.cells is not None:
        edges = np.arange(len(panel.cells) + 1) - 0.5
        shades = "Blues" if panel.title == "candidate" else "Greys"
        axes.pcolormesh(edges, edges, panel.cells, cmap=shades, vmin=-0.05, vmax=1.3, edgecolors="white", linewidth=1)
    middle = sum(axes.get_xlim()) / 2
    for x, y, text in panel.texts:
        if panel.cells is None:
            axes.text(x, y, f"\xa0\xa0{visible(text)}\xa0\xa0", ha="right" if x > middle else "left", va="center")
        else:
            colour = "white" if panel.cells[int(y), int(x)] > 0.65 else _COLOURS["trend"]
            axes.text(x, y, text, ha="center", va="center", color=colour, size=8 if len(panel.cells) > 5 else 10)


def _mark(axes: Axes, mark: Mark) -> None:
    x, y = mark.x, mark.y
    style: dict[str, Any] = {"color": _COLOURS[mark.ink], "alpha": mark.opacity}
    if mark.shape == "bars":
        floor = axes.get_ylim()[0]
        axes.fill(np.repeat(x, 2), np.concatenate([[floor], np.repeat(y, 2), [floor]]), linewidth=0, **style)
        return
    if mark.shape == "dots":  # as strokes without length, in one path: a tenth of the size and time of markers
        x, y = (np.column_stack([values, values, np.full(len(values), np.nan)]).ravel() for values in (x, y))
        style |= {"linewidth": 3.4, "solid_capstyle": "round"}
    elif mark.shape == "beyond":
        style |= {"linestyle": "", "marker": "D", "markersize": 3.5, "clip_on": False}
    elif mark.ink == "guide":
        style |= {"linewidth": 0.9, "linestyle": (0, (4, 3))}
    else:
        style |= {"linewidth": 1.6 if mark.opacity == 1 else 0.9, "zorder": 3 if mark.ink == "baseline" else 4}
    axes.add_line(Line2D(x, y, **style))


def _tidied(svg: str) -> str:
    """Without the prologue, which names a DTD on the web; in the reader's fonts; and with paths to 0.1 points."""
    svg = re.sub(r"'DejaVu Sans'[^;\"]*", _FONTS, svg[svg.index("<svg") :])
    return re.sub(r'(?<=<path d=")[^"]*', lambda path: re.sub(r"(?<=\.\d)\d+|\n", "", path[0]), svg)
