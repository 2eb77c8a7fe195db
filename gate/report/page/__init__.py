"""report.html: one file that needs no network, and reads whole without its script. Every part has a limit."""

import base64
import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from importlib import resources

from jinja2 import Environment, StrictUndefined
from pydantic_core import to_json

from gate.core.escape import visible
from gate.core.result import Result
from gate.core.wording import counted, figure, listing, percent, shorten
from gate.explain.aggregates import Aggregates
from gate.explain.marks import Plot
from gate.policy.where import describe
from gate.report import wording
from gate.report.charts import Drawing, draw
from gate.report.page import examples, gauge
from gate.report.snippets import pin
from gate.report.story import slices, story

_MOST_CHECKS = 100


def report_files(result: Result, aggregates: Aggregates, files: Mapping[str, bytes]) -> dict[str, bytes]:
    """The page and its plots, by relative path. `files` may hold the task's pictures."""
    drawings = [(plot, draw(plot)) for plot in aggregates.plots]
    plots = {f"plots/{plot.name}.svg": drawing.file for plot, drawing in drawings}
    return {"report.html": _page(result, aggregates, drawings, files).encode(), **plots}


def _page(
    result: Result, aggregates: Aggregates, drawings: Sequence[tuple[Plot, Drawing]], files: Mapping[str, bytes]
) -> str:
    words, told, script = result.words, story(result, public=False), _resource("report.js")
    environment = Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=StrictUndefined, optimized=False
    )
    environment.filters |= {
        "figure": figure,
        "percent": percent,
        "counted": counted,
        "listing": listing,
        "describe": describe,
        "text": lambda text, most=600: visible(shorten(text, most)),
        "objects": partial(wording.objects, words=words),
        "scored": partial(wording.scored, words=words),
        "change": partial(wording.change, words=words),
        "slice_figures": partial(wording.slice_figures, result=result),
        "pin": partial(pin, words=words),
        "gauge": gauge.gauge,
        "numbers": gauge.numbers,
        "pictures": partial(examples.pictures, files),
        "pairs": partial(examples.pairs, aggregates.explorer),
    }
    findings = [*told.breaches, *told.others]
    return environment.from_string(_resource("parts.html") + _resource("report.html")).render(
        style=_resource("report.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        # With no < left in it, nothing in the data can end its element.
        data=to_json({"explorer": aggregates.explorer, "words": words}).decode().replace("<", "\\u003c"),
        result=result,
        words=words,
        measure=wording.measure(words),
        headline=told.headline,
        setting=wording.setting(result),
        noise=wording.noise(result),
        story=told,
        findings=findings[:_MOST_CHECKS],
        cut_findings=Counter(check.status for check in findings[_MOST_CHECKS:]),
        rules=result.by_urgency[:_MOST_CHECKS],
        slices=slices(result),
        aggregates=aggregates,
        explorer=aggregates.explorer,
        plots=drawings,
    )


def _resource(name: str) -> str:
    return (resources.files(__name__) / name).read_text(encoding="utf-8")
