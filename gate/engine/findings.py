"""Gathers what was measured and judged into the result."""

from collections.abc import Sequence
from dataclasses import replace

from gate.core.result import CheckResult, Noise, Result, rounded
from gate.core.wording import counted, listing
from gate.data.values import HASH
from gate.engine.doubts import doubts
from gate.engine.judge import judge, verdict
from gate.engine.measuring import Measured
from gate.engine.plan import Plan
from gate.tasks.layout import Layout


def findings(plan: Plan, measured: Measured) -> Result:
    plan = replace(plan, layout=measured.scan.layout)
    checks, waiver_notes = judge(measured.cases, plan, measured.noise.reruns if measured.noise else 0)
    context, task = measured.scan.context, plan.layout.task
    problems = [] if any(check.status == "fail" for check in checks) else list(doubts(plan, measured, checks))
    return Result(
        verdict=verdict(checks, problems),
        problems=problems,
        task=task.name,
        loss=plan.layout.loss,
        words=task.words,
        columns=_columns(plan.layout),
        rows=context.rows,
        dropped_rows=measured.dropped_rows,
        mean_loss=rounded(context.loss),
        baseline_mean_loss=rounded(context.baseline_loss),
        fingerprint=f"{HASH}-{measured.summary.fingerprint:016x}",
        policy_source=plan.source,
        policy=plan.policy.model_dump(
            mode="json", by_alias=True, exclude_defaults=True, exclude={"columns": {"exclude"}}
        ),
        checks=checks,
        noise=_noise(plan, measured, checks),
        notes=[*_notes(plan, measured), *measured.notes, *task.notes, *waiver_notes],
        **measured.result_fields,
    )


def _columns(layout: Layout) -> dict[str, str]:
    """Tasks that work out their own per-object numbers have no such columns to name."""
    task = layout.task
    if task.target is None and task.kind != "custom":
        return {}
    names = [task.target, *(listing(task.models[name], 2) for name in layout.comparison.names[: layout.models])]
    return {role: name for role, name in zip(("target", "prediction", "baseline"), names, strict=False) if name}


def _noise(plan: Plan, measured: Measured, checks: Sequence[CheckResult]) -> Noise:
    layout, noise = plan.layout, measured.noise
    loss = next((c for c in checks if c.label == "loss" and c.retraining is not None and c.baseline_value), None)
    counted_units = [
        case.measurement.units
        for case in measured.cases
        if case.scope == 0 and case.measurement and case.bound.check.terms
    ]
    figures = {
        "loss": loss and (loss.retraining or 0.0) / (loss.baseline_value or 1.0),
        "group_loss": noise and noise.of_loss(0.05),
        "independent_units": float(min(counted_units)) if counted_units else None,
    }
    return Noise(
        source=None if noise is None else "reruns" if layout.comparison.reruns else "table",
        reruns=len(layout.comparison.reruns),
        dependence=list(filter(None, [layout.group, *layout.crossed, layout.time])),
        dependence_found=layout.is_grouped and plan.looks_for_dependence,
        **rounded(figures),
    )


def _notes(plan: Plan, measured: Measured) -> list[str]:
    context, layout, notes = measured.scan.context, plan.layout, []
    if layout.models == 1:
        notes.append("There is no baseline, so regressions cannot be seen. --baseline or --baseline-model names one.")
    elif context.rise_rms == 0:
        notes.append("The candidate's errors are identical to the baseline's: the model was compared with itself.")
    if layout.comparison.reruns and measured.noise and not measured.noise.reruns:
        notes.append(
            "The candidate beats every rerun, and differs from the baseline much more than they do. "
            "They cannot show the noise of a new pipeline, so that is also estimated from the table."
        )
    if context.loss == 0 and not plan.is_cautious:
        notes.append("The candidate makes no error at all. Check that it has not seen the target.")
    lenient = {b.check.name for scope in plan.scopes for b in scope.rules if b.check.limits_only_gains(b.rule)}
    if lenient:
        notes.append(
            f"A rule on {listing(sorted(lenient))} limits only a change for the better. Is its direction right?"
        )
    reasons: dict[str, list[str]] = {}
    for column, reason in measured.result_fields.get("not_searched", {}).items():
        reasons.setdefault(reason, []).append(column)
    notes += [f"Not searched for slices: {listing(columns)} ({reason})." for reason, columns in reasons.items()]
    if measured.dropped_rows:
        causes = ["no target"] * layout.drop_missing_target + ["a weight of zero"] * bool(layout.weight)
        causes += ["a label to ignore"] * bool(plan.policy.ignore)
        notes.append(f"Left out {counted(measured.dropped_rows, 'row')} with {' or '.join(causes)}.")
    if sampled := sorted({case.bound.check.name for case in measured.cases if case.sampled and case.bound.check.reads}):
        rows = measured.scan.object_rate(measured.scan.scopes[0]) * context.rows
        notes.append(
            f"A sample of about {rows:,.0f} rows was used for {listing(sampled)}. Means and counts use all rows."
        )
    return notes
