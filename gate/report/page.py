"""report.html: one file without scripts or links to the outside. Every part has a limit, so its size has one."""

import base64
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import resources

import yaml
from jinja2 import Environment, StrictUndefined

from gate.checks import CHECKS
from gate.core.escape import visible
from gate.core.result import CheckResult, Result, SliceResult
from gate.core.wording import counted, figure, p_figure, percent, shorten
from gate.explain.aggregates import Aggregates
from gate.explain.marks import Plot
from gate.policy.where import describe
from gate.report.charts import Drawing, draw
from gate.report.wording import headline, setting

_MOST_RULES = 150
_PICTURES, _PICTURE_BYTES = 4, 120_000  # for each kind of row
_MOST_YAML = 2_000
_PERCENT = {check.name for check in CHECKS if check.percent}


@dataclass(frozen=True)
class Gauge:
    """Places along a bar, in percent."""

    allowed: tuple[float, float]
    interval: tuple[float, float] | None
    value: float
    baseline: float | None


def report_files(result: Result, aggregates: Aggregates, files: Mapping[str, bytes]) -> dict[str, bytes]:
    """The page and its plots, by relative path. `files` may hold the task's pictures."""
    drawings = [(plot, draw(plot)) for plot in aggregates.plots]
    plots = {f"plots/{plot.name}.svg": drawing.file for plot, drawing in drawings}
    return {"report.html": _page(result, aggregates, drawings, files).encode(), **plots}


def _page(
    result: Result, aggregates: Aggregates, drawings: Sequence[tuple[Plot, Drawing]], pictures: Mapping[str, bytes]
) -> str:
    environment = Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=StrictUndefined, optimized=False
    )
    environment.filters |= {
        "figure": figure,
        "percent": percent,
        "p_figure": p_figure,
        "counted": counted,
        "text": lambda text, most=400: visible(shorten(text, most)),
        "base64": lambda content: base64.b64encode(content).decode(),
    }
    first, further = _arranged(result.by_urgency)
    room = max(_MOST_RULES - len(first), 0)
    return environment.from_string(_resource("report.html")).render(
        style=_resource("report.css"),
        result=result,
        headline=headline(result),
        setting=setting(result),
        rules=[(check, _numbers(check), _gauge(check)) for check in first[:_MOST_RULES]],
        further_rules=[(check, _numbers(check), _gauge(check)) for check in further[:room]],
        cut_rules=Counter(check.status for check in [*first[_MOST_RULES:], *further[room:]]),
        slices=[(piece, describe(piece.where), _pin(piece)) for piece in result.slices],
        aggregates=aggregates,
        plots=drawings,
        pictures={name: _pictures(pictures, name) for name in aggregates.traits},
    )


def _resource(name: str) -> str:
    return (resources.files("gate.report") / name).read_text(encoding="utf-8")


def _arranged(checks: Sequence[CheckResult]) -> tuple[list[CheckResult], list[CheckResult]]:
    """Every finding and one rule of each other check on the whole table; and the rest, which is folded away."""
    first: list[CheckResult] = []
    further: list[CheckResult] = []
    seen = set()
    for check in checks:
        quiet = check.status in ("pass", "skipped") and (check.segment is not None or check.label in seen)
        (further if quiet else first).append(check)
        seen.add(check.label)
    return first, sorted(further, key=lambda check: check.segment is not None)


def _interval(check: CheckResult) -> tuple[float, float] | None:
    """A limit on the change is judged by the paired interval, which is often much narrower than the value's own."""
    if check.change_interval and check.baseline_value is not None and {"max_increase", "max_decrease"} & {*check.limit}:
        low, high = (check.baseline_value + end for end in check.change_interval)
        return low if check.higher_is_better else max(low, min(check.value or 0.0, 0.0)), high
    return check.interval


def _numbers(check: CheckResult) -> dict[str, str]:
    """The value, the baseline's, the interval and the allowed range, as text."""
    is_share = check.check in _PERCENT and not (
        check.check == "slices" and isinstance(check.limit.get("max_increase"), float)
    )
    value, baseline, low, high, least, most = (
        "" if number is None else percent(number) if is_share else figure(number)
        for number in (check.value, check.baseline_value, *(_interval(check) or (None, None)), *check.allowed)
    )
    limits = [f"{sign} {bound}" for sign, bound in (("≥", least), ("≤", most)) if bound]
    if not limits and "min_p_value" in check.limit:
        limits = [f"p ≥ {check.limit['min_p_value']}"]
    return {"value": value, "baseline": baseline, "interval": low and f"{low} to {high}", "limit": ", ".join(limits)}


def _gauge(check: CheckResult) -> Gauge | None:
    if check.value is None or check.allowed == (None, None):
        return None
    interval = _interval(check)
    known = [n for n in (check.value, check.baseline_value, *(interval or ()), *check.allowed) if n is not None]
    low, span = min(known), max(known) - min(known)

    def place(number: float) -> float:
        return round(10 + 80 * (number - low) / span, 1) if span else 50.0

    least, most = check.allowed
    return Gauge(
        (0 if least is None else place(least), 100 if most is None else place(most)),
        interval and (place(interval[0]), place(interval[1])),
        place(check.value),
        None if check.baseline_value is None else place(check.baseline_value),
    )


def _pin(piece: SliceResult) -> str:
    """The policy's lines that make the slice a segment. A slice on huge values is left to result.json."""
    limit = f"max: {piece.loss * 1.1:.3g}" if piece.baseline_loss is None else "max_increase: 10%"
    where = yaml.safe_dump(piece.where, default_flow_style=True, allow_unicode=True, sort_keys=False, width=_MOST_YAML)
    if len(where) > _MOST_YAML:
        return "# Too long to show: copy its `where` from result.json."
    where = where.strip().replace("\n", "\n      ")
    return f"segments:\n  - where: {where}\n    checks:\n      loss: {{{limit}, min_p_value: 0.01}}"


def _pictures(pictures: Mapping[str, bytes], kind: str) -> list[tuple[str, bytes]]:
    shown, room = [], _PICTURE_BYTES
    for path, content in pictures.items():
        if path.startswith(f"samples/{kind}/") and path.endswith(".png") and len(content) <= room:
            shown.append((path, content))
            room -= len(content)
    return shown[:_PICTURES]
