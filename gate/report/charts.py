"""Draws any plot as SVG, for the report and the history. Leather lays out the axes and the legend."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import leather
import numpy as np

from gate.core.escape import visible
from gate.explain.marks import Ink, Mark, Panel, Plot, Range, Ticks, padded

_COLOURS: dict[Ink, str] = {
    "candidate": "#2f66d0",
    "baseline": "#7b8798",
    "trend": "#141c2b",
    "guide": "#8b95a5",
    "worse": "#d2402f",
    "better": "#1d9160",
    "warning": "#e09a1f",
}
# A panel is about as wide as a phone, so that its text is never scaled down much.
_ALONE, _BESIDE, _HEIGHT = 380, 310, 260
_FONT = {"font-family": "system-ui, 'Segoe UI', Roboto, Helvetica, Arial, sans-serif", "font-size": "13"}
_TEXT_COLOUR = "#4a5567"


@dataclass(frozen=True)
class Drawing:
    panels: list[str]
    """An <svg> element for each panel. A page lays them out to suit its width."""
    file: bytes
    """The panels side by side, as an SVG file."""


def draw(plot: Plot) -> Drawing:
    width = _ALONE if len(plot.panels) == 1 else _BESIDE
    groups = [_panel(plot, panel, width) for panel in plot.panels]
    return Drawing([_svg([group], width, plot.title) for group in groups], _svg(groups, width, plot.title).encode())


def _svg(groups: Sequence[Element], width: int, title: str) -> str:
    box = {"viewBox": f"0 0 {width * len(groups)} {_HEIGHT}", "width": str(width * len(groups))}
    root = Element("svg", {"xmlns": "http://www.w3.org/2000/svg", "role": "img", **box, **_FONT, "fill": _TEXT_COLOUR})
    SubElement(root, "title").text = visible(title)
    for place, group in enumerate(groups):
        SubElement(root, "g", transform=f"translate({place * width})").append(group)
    return tostring(root, "unicode")


def _panel(plot: Plot, panel: Panel, width: int) -> Element:
    marks = [mark for each in plot.panels for mark in each.marks]
    x = _Scale(plot.x_range or _extent([mark.x for mark in marks]), plot.x_ticks, 4)
    y = _Scale(plot.y_range or _extent([ys for mark in marks for ys in (mark.y, mark.upper)]), plot.y_ticks, 5)
    chart = leather.Chart()
    chart.set_x_scale(x)
    chart.set_y_scale(y)
    chart.add_x_axis(name=visible(plot.x_label) or None)
    chart.add_y_axis(name=visible(plot.y_label) or None)
    heading = Mark("line", [], [], panel.title, label=panel.title) if panel.title else Mark("line", [], [], "guide")
    for mark in [heading, *panel.marks]:
        chart.add_series(leather.Series([(0, 0)], name=visible(mark.label[:1].upper() + mark.label[1:])), _Shape(mark))
    group: Element = chart.to_svg_group(width, _HEIGHT)
    group[0].set("fill", "white")
    for text in group.iter("text"):  # Leather's theme is shared by the whole process, so it is left alone
        for name in (*_FONT, "fill"):
            text.attrib.pop(name, None)
    return group


def _extent(arrays: Sequence[Any]) -> Range:
    values = np.concatenate([[], *arrays])
    values = values[np.isfinite(values)]
    return padded(values.min(), values.max()) if len(values) else (0, 1)


class _Scale(leather.Scale):  # type: ignore[misc]
    """Leather's own linear scale widens the range to its ticks, and fails on very large or small numbers."""

    def __init__(self, limits: Range, ticks: Ticks | None, most: int) -> None:
        self.low, self.high = limits
        self.labels = dict(_round_ticks(*limits, most) if ticks is None else ticks)

    def contains(self, _: float) -> bool:
        return True

    def project(self, value: Any, start: float, end: float) -> Any:
        share = (np.asarray(value, float) - self.low) / (self.high - self.low)
        return np.round(start + np.clip(share, 0, 1) * (end - start), 1)

    def ticks(self) -> list[float]:
        return list(self.labels)

    def format_tick(self, value: float, *_: int) -> str:
        return visible(self.labels[value])


def _round_ticks(low: float, high: float, most: int) -> Ticks:
    unit = 10.0 ** math.floor(math.log10((high - low) / most))
    step = next(unit * times for times in (1, 2, 2.5, 5, 10) if (high - low) / (unit * times) <= most + 0.5)
    ticks = [(n * step, _short(n * step)) for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
    return ticks[::2] if max((len(label) for _, label in ticks), default=0) > 6 else ticks


def _short(value: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if size <= abs(value) < 1e3 * size and (size > 1e3 or value % 100 == 0):
            return f"{value / size:.11g}{suffix}"
    return f"{value:.11g}"


class _Shape(leather.Shape):  # type: ignore[misc]
    """A whole mark as one path. An element for each point would make a scatter plot five times as large."""

    def __init__(self, mark: Mark) -> None:
        self.mark = mark

    def validate_series(self, _: Any) -> None:
        pass

    def legend_to_svg(self, series: Any, palette: Any) -> Any:
        ((item, _),) = leather.Line(_COLOURS[self.mark.ink]).legend_to_svg(series, palette)
        return [(item, 26 + 7.5 * len(series.name))] if series.name else []

    def to_svg(self, width: float, height: float, x_scale: _Scale, y_scale: _Scale, *_: Any) -> Element:
        mark, group = self.mark, Element("g")
        x, y = x_scale.project(mark.x, 0, width).tolist(), y_scale.project(mark.y, height, 0).tolist()
        if mark.shape == "texts":
            for left, top, text in zip(x, y, mark.texts, strict=True):
                anchor = {"text-anchor": "end", "dx": "-6"} if left > width / 2 else {"dx": "6"}
                SubElement(group, "text", anchor, x=str(left), y=str(top), dy="4").text = visible(text)
        elif x:
            upper = y_scale.project(mark.upper, height, 0).tolist()
            SubElement(group, "path", _style(mark), d=_outline(mark, x, y, upper, height))
        return group


def _outline(mark: Mark, x: list[float], y: list[float], upper: list[float], floor: float) -> str:
    """A point that is not a number is left out, and breaks a line."""
    if mark.shape == "bars":
        return f"M{x[0]} {floor}" + "".join(f"V{top}H{end}" for top, end in zip(y, x[1:], strict=True)) + f"V{floor}"
    known = [math.isfinite(sum(point)) for point in zip(x, y, upper or y, strict=True)]
    places = [place for place, is_known in enumerate(known) if is_known]
    if mark.shape == "line":
        return "".join(f"{'L' if i and known[i - 1] else 'M'}{x[i]} {y[i]}" for i in places)
    if mark.shape == "intervals":
        return "".join(f"M{x[i]} {y[i]}V{upper[i]}" for i in places)
    return "".join(f"M{x[i]:.0f} {y[i]:.0f}h0" if mark.shape == "dots" else f"M{x[i]} {y[i]}h0" for i in places)


def _style(mark: Mark) -> dict[str, str]:
    colour, style = _COLOURS[mark.ink], {"opacity": f"{mark.opacity:g}"}
    if mark.shape == "bars":
        return style | {"fill": colour}
    width = {"dots": 4, "points": 8, "beyond": 6}.get(mark.shape, 2 if mark.opacity == 1 and mark.ink != "guide" else 1)
    cap = "square" if mark.shape == "beyond" else "round"
    style |= {"fill": "none", "stroke": colour, "stroke-width": str(width), "stroke-linecap": cap}
    return style | ({"stroke-dasharray": "4 4"} if mark.ink == "guide" else {"stroke-linejoin": "round"})
