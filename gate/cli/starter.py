"""`gate init`: a commented policy that fits a table."""

import json
import operator
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gate.checks import RULES, find
from gate.cli.reruns import limits_from_noise
from gate.core.objects import Array
from gate.core.problems import GateError
from gate.core.request import Request
from gate.data.names import Finder
from gate.data.read import open_table
from gate.data.values import TEXT
from gate.engine.plan import make_plan
from gate.engine.survey import survey
from gate.inputs.usual import TABULAR, usual_columns
from gate.policy.load import default_text, load
from gate.policy.model import rules_of
from gate.tasks import prepare
from gate.tasks.base import Prepared
from gate.tasks.forecast.task import Forecast
from gate.tasks.layout import Layout

_FEW_VALUES = 30


def write_starter(request: Request, reruns: Sequence[str], *, force: bool) -> str:
    """`request.data` is a list of tables and `request.policy` the file to write. Returns what to tell the user."""
    assert isinstance(request.policy, str | os.PathLike)
    path, tables = Path(request.policy), request.data
    if path.exists() and not force:
        raise GateError(f"{path} exists already. Replace it with --force, or name another file with --policy.")
    if len(reruns) == 1 and "*" in reruns[0]:  # a single pattern stands for several reruns, as in `gate check`
        finder = Finder(str(tables[0]), open_table(tables[0]).schema.names())
        reruns = sorted(finder.matching(reruns[0]).values())
        finder.done()
    prediction = request.prediction or next((name for name in reruns if name != request.baseline), None)
    request = replace(request, data=tables[0], prediction=prediction, policy={"join": "id"})
    request = replace(request, out=None, report=False, mlflow=False, reruns=(), allow_no_baseline=True)
    prepared = prepare(request, load(request, RULES))
    layout = make_plan(prepared, request).layout
    survey(prepared.table, layout)
    task = layout.task
    noise = limits_from_noise(replace(request, task=task.name, id=layout.id), tables, reruns, task.default_policy)
    lines = [
        "# The quality gate's policy. `gate schema` describes every key, for editors.",
        *_header(request, prepared, layout, [name for name in reruns if name in layout.features]),
        *_checks(prepared, noise),
        *_segments(prepared, layout),
    ]
    text = "\n".join(lines) + "\n"
    if str(path) == "-":
        return text.rstrip()
    try:
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise GateError(f"Cannot write {path}: {error.strerror}.") from None
    flag = "" if path == Path("gate.yaml") else f" --policy {path}"
    return f"Wrote {path} for a {layout.task.name} model. Read it, then run: gate check DATA{flag}"


def _quoted(value: str) -> str:
    plain = re.fullmatch(r"[A-Za-z_]\w*", value, re.ASCII) and value.lower() not in (
        "null",
        "true",
        "false",
        "no",
        "yes",
    )
    return value if plain else json.dumps(value, ensure_ascii=not value.isprintable())


def _header(request: Request, prepared: Prepared, layout: Layout, rivals: list[str]) -> Iterator[str]:
    task = layout.task
    yield f"task: {task.name}"
    if task.name == "regression":
        predicts = f"{{quantile: {list(task.levels)}}}" if task.levels else "mean"
        yield f"predicts: {predicts}  # mean, median or {{quantile: 0.9}}: what the model was trained to predict"
        if not task.levels and not 0.25 < (below := _share_below(prepared, layout)) < 0.75:
            yield f"# {below:.0%} of the targets are at or below their prediction. If it is a quantile, say so above."
    if task.name == "binary" and task.positive is not None:
        yield f"positive: {_quoted(task.classes[task.positive])}"
    if isinstance(task, Forecast):
        yield "season: 1  # the steps in a season, such as 7 for days: errors are scaled by the change over one"
        yield "# predicts: median  # or {quantile: 0.9}, if that is what the model was trained to predict"
    yield "columns:"
    tabular = task.name in ("regression", "binary", "multiclass", "forecast")
    for role in ("target", "prediction", "baseline"):
        usual = usual_columns(role, TABULAR, prepared.loaded, prepared.finder) if tabular else []
        found = task.target if role == "target" and isinstance(task, Forecast) else None
        if name := getattr(request, role) or next(iter(usual), found):
            yield f"  {role}: {_quoted(name)}"
        elif role == "baseline":
            yield "  # baseline: production  # the current model's predictions; then turn on the rules that compare"
    if isinstance(task, Forecast):
        yield from [f"  series: [{', '.join(map(_quoted, task.axes.series))}]"] * bool(task.axes.series)
        yield f"  time: {_quoted(task.axes.time)}"
        yield (
            f"  cutoff: {_quoted(task.axes.cutoff)}" if task.axes.cutoff else "  # cutoff: origin  # the last time seen"
        )
    else:
        name = layout.id if tabular else request.id
        yield f"  id: {_quoted(name)}" if name else "  # id: order_id  # names debug samples, joins a baseline file"
        yield "  # group: [customer_id]  # rows that share it are not independent. Default: the gate looks for one"
    excluded = ", ".join(map(_quoted, rivals))
    yield f"  exclude: [{excluded}]  # never shown, logged or searched: personal data, and other models' predictions"


def _share_below(prepared: Prepared, layout: Layout) -> float:
    def count(batch: pl.DataFrame) -> Array:
        return np.array([(layout.objects(batch).candidate["error"] <= 0).sum(), len(batch)])

    below, rows = prepared.table.fold(layout.core, count, operator.add)
    return float(below / rows)


def _checks(prepared: Prepared, noise: dict[int, tuple[str, Any, str]]) -> Iterator[str]:
    """The built-in default with its comments. Rules that this table cannot serve are commented out."""
    task, text = prepared.task, default_text(prepared.task.default_policy)
    default, compared = prepared.loaded.default(task.default_policy), prepared.comparisons[0].baseline
    on: set[int | None] = set()
    off: set[int | None] = set()
    for name, index, rule in rules_of(default.policy.checks):
        check = find(name, task.kind)
        works = check and name not in task.lacking and (compared or noise or not check.compares(rule))
        (on if works else off).update({default.line("checks", name), default.line("checks", name, index)})
    lines = text.splitlines()
    for number, (key, limit, reason) in noise.items():
        stated = re.search(rf"\b{key}: ([^,}}]+)", lines[number - 1])
        assert stated is not None
        lines[number - 1] = lines[number - 1].replace(stated[0], f"{key}: {limit}") + f"  # not {stated[1]}: {reason}"
        if lines[number - 2].lstrip().startswith("#"):  # the rule in words
            lines[number - 2] = lines[number - 2].replace(f" {stated[1]}", f" {limit}", 1)
    for number, line in list(enumerate(lines, 1))[(default.line("checks") or 1) - 1 :]:
        yield re.sub(r"^\s*", r"\g<0># ", line) if number in off - on else line


def _segments(prepared: Prepared, layout: Layout) -> Iterator[str]:
    schema = prepared.table.schema
    names = [name for name in layout.features if schema[name] in TEXT or schema[name] == pl.Boolean][:50]
    counts = prepared.table.fold(
        names or layout.core,
        lambda batch: {name: batch[name].n_unique() for name in names},
        lambda left, right: {name: max(left[name], right[name]) for name in names},
    )
    few = [name for name in names if 1 < counts[name] <= _FEW_VALUES][:3]
    few = [layout.task.horizon] if isinstance(layout.task, Forecast) else few
    yield "# The slices check finds damaged groups by itself. A declared segment gets limits and a sample of its own:"
    yield "# segments:"
    for name in few or ["region"]:
        yield f"#   - by: [{_quoted(name)}]"
        yield "#     checks: {loss: {max_increase: 10%, min_p_value: 0.01}}"
