"""Explanations of a verdict that cannot change it: the error model, next steps, plots and the report.

Its parts are imported late, since checks use some of them, and a run without a report needs none.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import polars as pl

from gate.checks.base import UndefinedError
from gate.cli.process import OWNED
from gate.core.result import Result
from gate.data.csv_output import to_csv
from gate.engine.measuring import Measured

if TYPE_CHECKING:
    from gate.checks.adversarial.classifier import Pattern

ALIKE_FILE = "shift/like-evaluation.csv"
_FIELDS = {"worst": "error_model", "regressed": "regression_model"}


def attached(result: Result, measured: Measured) -> tuple[Result, dict[str, bytes]]:
    """What the rules already made, which is kept even without a report: error models, and the rows of `shift`."""
    shifts = _attachments(measured, "shift")
    files = {ALIKE_FILE: to_csv(shifts[0][1].alike)} if shifts else {}
    return _with_models(result, _ruled_patterns(measured)), files


def explain(
    result: Result, measured: Measured, samples: Mapping[str, pl.DataFrame], files: Mapping[str, bytes]
) -> tuple[Result, dict[str, bytes]]:
    """The result with its explanations, and further files by relative path. `files` are the task's own."""
    from gate.checks.adversarial.booster import import_lightgbm_alone
    from gate.explain.advice import next_steps
    from gate.explain.common import traits
    from gate.explain.plots import plots_of
    from gate.explain.view import view_of
    from gate.report.drawing import draw
    from gate.report.page import page

    if OWNED.is_set():  # the checks are done, so no model runs and no other thread imports
        import_lightgbm_alone()
    view = view_of(measured)
    plots = plots_of(view, result, [sweep for _, sweep in _attachments(measured, "response")])
    patterns, obstacles = _patterns(measured)
    drawings = draw(plots)
    steps = next_steps(result, view, patterns, measured.scan.context)
    result = _with_models(result, patterns).model_copy(update={"next_steps": steps})
    html = page(
        result,
        patterns=patterns,
        obstacles=obstacles,
        plots=[(plot, drawings[plot.name]) for plot in plots],
        plotted_rows=view.random,
        samples=samples,
        traits=traits(view),
        pictures=files,
    )
    return result, {"report.html": html.encode(), **{f"plots/{name}.svg": svg for name, svg in drawings.items()}}


def _attachments(measured: Measured, check: str) -> list[tuple[Any, Any]]:
    """Each rule of this check on the whole table, with what it attached."""
    cases = [case for case in measured.cases if case.scope == 0 and case.bound.check.name == check]
    return [(case.bound.rule, case.measurement.attachment) for case in cases if case.measurement]


def _ruled_patterns(measured: Measured) -> dict[str, "Pattern"]:
    """By `worst`, `regressed` and `shift`, from the first rule of each."""
    found = [(rule.of, pattern) for rule, pattern in _attachments(measured, "error_model")]
    return dict(reversed(found + [("shift", shift.pattern) for _, shift in _attachments(measured, "shift")]))


def _patterns(measured: Measured) -> tuple[dict[str, "Pattern"], dict[str, str]]:
    """Fits the error models that no rule did, and says why where one cannot be fitted."""
    from gate.checks.adversarial.classifier import fit
    from gate.checks.adversarial.errors import WHICH, error_contest
    from gate.checks.error_model import TOP

    assert measured.sample is not None
    patterns, obstacles, layout = _ruled_patterns(measured), {}, measured.scan.layout
    for which in WHICH[: layout.models]:
        try:
            if which not in patterns:
                patterns[which] = fit(error_contest(measured.sample, layout.features, which, TOP))
        except UndefinedError as error:
            obstacles[str(which)] = str(error)
    return patterns, obstacles


def _with_models(result: Result, patterns: Mapping[str, "Pattern"]) -> Result:
    return result.model_copy(
        update={field: patterns[key].record() for key, field in _FIELDS.items() if key in patterns}
    )
