"""Why the loss rose, and what would lower it. Both are shown by changing the candidate's outputs on held-out rows."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from gate.checks.adversarial.training import training_sample
from gate.checks.base import UndefinedError
from gate.core.problems import GateError
from gate.core.request import Request
from gate.core.result import Cause, CheckResult, Result, rounded
from gate.core.wording import shorten
from gate.engine.measuring import Measured
from gate.explain.diagnosis.causes import Suspect, find_causes
from gate.explain.diagnosis.features import restored
from gate.explain.diagnosis.models import changed_responses, responds_to, sensitivities
from gate.explain.diagnosis.opportunities import find_opportunities
from gate.explain.diagnosis.rows import Rows
from gate.explain.diagnosis.sampling import Drawn, draw
from gate.explain.diagnosis.training import unusual_inputs
from gate.inputs.models import scorer_of
from gate.slices.columns import cut
from gate.tasks.layout import Layout

_EXTREME_ROWS = 100
_MOST_SLICES, _MOST_INPUTS, _MOST_SHUFFLED = 5, 5, 200
_TRAINING_ROWS = 20_000


@np.errstate(all="ignore")  # a repair that gives NaN removes nothing, and so is never chosen
def diagnosed(result: Result, measured: Measured, request: Request) -> Result:
    """With its causes and opportunities. What the models and the training table show besides goes to `next_steps`."""
    sample, layout = measured.sample, measured.scan.layout
    assert sample is not None
    top = measured.summary.tops.get("regressed")
    slices = [piece for piece in result.slices if piece.kind == "regressed" and not piece.within_noise][:_MOST_SLICES]
    drawn = draw(
        sample, top.frame[:_EXTREME_ROWS] if top else sample.frame[:0], layout, slices, measured.scan.percentiles
    )
    rows, causes = drawn.rows, []
    suspects, steps = _from_training(request, drawn, layout)
    if layout.models > 1 and any(_is_regression(check) for check in result.checks):
        asked, answers = _from_models(request, sample.uniform().frame, layout)
        suspects, steps = suspects + asked, steps + answers
        causes = find_causes(rows, drawn.slices, suspects)
    named = {cause.feature for cause in causes}
    steps += [suspect.evidence for suspect in suspects if suspect.feature not in named][:_MOST_INPUTS]
    leaks = {c.details.get("feature") for c in result.checks if c.check == "leak" and c.status in ("warn", "fail")}
    causes += [cause for name in sorted(filter(None, leaks)) for cause in _leak(rows, drawn.frame[name])]
    honest = replace(rows, features=[feature for feature in rows.features if feature.name not in leaks])
    opportunities = find_opportunities(honest, drawn.slices)
    return result.model_copy(update={"causes": causes, "opportunities": opportunities, "next_steps": steps})


def _is_regression(check: CheckResult) -> bool:
    """A warning of the loss counts, so that a policy which never blocks still gets causes."""
    return check.status == "fail" or bool(check.waiver) or (check.status == "warn" and check.check == "loss")


def _from_training(request: Request, drawn: Drawn, layout: Layout) -> tuple[list[Suspect], list[str]]:
    if request.train is None:
        return [], []
    try:
        training = training_sample(request.train, request.engine, drawn.frame.schema, layout)[:_TRAINING_ROWS]
    except (GateError, UndefinedError) as error:  # only a rule may make the verdict depend on it
        return [], [f"The inputs were not compared with the training table: {str(error).rstrip('.')}."]
    return unusual_inputs(training, drawn.frame, drawn.rows, layout.features), []


def _from_models(request: Request, frame: pl.DataFrame, layout: Layout) -> tuple[list[Suspect], list[str]]:
    names, moved, steps = layout.features, [], []
    candidate = request.model.get(layout.comparison.candidate) if isinstance(request.model, dict) else request.model
    if candidate is None or not 0 < len(names) <= _MOST_SHUFFLED:
        return [], []
    for role, model in (("candidate", candidate), ("baseline", request.baseline_model)):
        if model is not None:
            scorer = scorer_of(model)
            columns = [*names, *filter(None, {layout.group, layout.weight} if scorer.features else ())]
            try:
                moved.append(sensitivities(scorer.outputs, frame[columns], names))
            except GateError:  # a model may refuse rows that are put together from two
                return [], []
            steps.append(f"The {role} responds to {responds_to(moved[-1], names)}.")
    return changed_responses(moved[0], moved[1], names) if len(moved) == 2 else [], steps


def _leak(rows: Rows, column: pl.Series) -> Iterator[Cause]:
    """Adds the column to the baseline, and sees how much of the candidate's gain that gives."""
    features = cut(column.to_frame(), [column.name])
    if not features or rows.kind not in ("numbers", "probabilities"):
        return
    outputs = restored(replace(rows, candidate=rows.baseline, baseline=rows.candidate, features=features), 0)
    explains = min(rows.mean(rows.loss_of(outputs, rows.shared) - rows.baseline_loss) / rows.mean(rows.rise), 1.0)
    if explains >= 0.5:
        name = shorten(column.name)
        message = (
            f"The candidate may be too good to be true. Adding {name} to the baseline gives {explains:.0%} of "
            f"its gain: see that {name} is known when the prediction is made."
        )
        yield Cause(kind="leak", feature=column.name, explains=rounded(float(explains)), message=message)
