"""A pass is a claim. These are the reasons not to make it, although no rule is breached."""

from collections.abc import Iterator, Sequence

from gate.checks.base import NUMERIC
from gate.core.result import CheckResult
from gate.core.wording import counted
from gate.engine.measuring import Measured
from gate.engine.plan import Plan

_FEWEST_ROWS, _FEWEST_GROUPS, _FEWEST_WEIGHTED = 10, 4, 25
_NO_LUCK = 200  # a good classifier may get fewer rows than this all right
_ROUNDING = 1e-7  # of single precision
_DWARFED = 0.05
_OTHER_UNIT = 20  # times


def doubts(plan: Plan, measured: Measured, checks: Sequence[CheckResult]) -> Iterator[str]:
    if _nothing_judged(measured, checks):
        yield "Every rule that could block was skipped, so nothing was judged. Add one that suits these rows."
    found = {
        word: text
        for case in measured.cases
        if case.measurement and (case.scope == 0 or plan.scopes[case.scope].by == [plan.layout.task.output_column])
        for word, text in case.measurement.doubts.items()
    }
    if plan.is_cautious:
        found |= dict(_of_the_inputs(measured))
    for word, text in found.items():
        if word not in plan.policy.accept:
            yield f"{text} If it is as meant, put `accept: [{word}]` in the policy."


def _of_the_inputs(measured: Measured) -> Iterator[tuple[str, str]]:
    context, layout = measured.scan.context, measured.scan.layout
    numeric = layout.task.kind in NUMERIC
    scale = abs(context.target) if numeric and not layout.task.output_column else 1.0
    # Beside a timestamp, real errors are as small as rounding. The baseline's are then small too, but not the same.
    has_rival = context.rise_rms and (context.baseline_loss or 0.0) < _OTHER_UNIT * context.loss
    if context.loss <= _ROUNDING * scale and not has_rival and context.rows >= (_FEWEST_ROWS if numeric else _NO_LUCK):
        yield "perfect_model", "The candidate makes no error at all, so its column may be a copy of the target."
    if layout.task.kind == "custom" and context.baseline_loss is not None and not (words := layout.task.words).percent:
        new, old = (words.best - loss for loss in (context.loss, context.baseline_loss))
        ours, theirs = (old, new) if words.higher_is_better else (context.loss, context.baseline_loss)
        if 0 < _OTHER_UNIT * ours < theirs and theirs > 1:  # a reward may be centred on zero
            advice = "See that both are in one unit, such as shares or percentages."
            yield (
                "weak_baseline",
                f"The candidate's scores are {theirs / ours:,.0f} times as good as the baseline's. {advice}",
            )
    tested = [
        case for case in measured.cases if case.scope == 0 and case.bound.rule.min_p_value and case.bound.check.terms
    ]
    units = min((case.measurement.units for case in tested if case.measurement), default=context.rows)
    if context.rows < _FEWEST_ROWS:
        yield (
            "few_rows",
            f"{counted(context.rows, 'row')} cannot show that a model is sound. Judge at least {_FEWEST_ROWS}.",
        )
    elif round(units, 1) < (_FEWEST_GROUPS if layout.is_grouped else min(context.rows / 10, _FEWEST_WEIGHTED)):
        groups = "few series or periods" if layout.task.periods else "groups"
        cause = groups if layout.is_grouped else f"weights in '{layout.weight}'"
        yield (
            "few_rows",
            f"The {cause} make the {context.rows:,} rows count as {units:.2g}, too few to show a regression.",
        )
    if numeric and context.baseline_loss and context.typical_loss < _DWARFED * context.baseline_loss:
        yield (
            "outliers",
            (
                "A few rows hold nearly all the loss, and would hide any regression of the others. "
                "Look at samples/worst.csv for a target such as 99999."
            ),
        )


def _nothing_judged(measured: Measured, checks: Sequence[CheckResult]) -> bool:
    """Whether every rule was skipped, or every one that could block. --allow-no-baseline excuses those that compare."""
    possible = [case.bound for case in measured.cases if case.bound.judged and not case.lacks_baseline]
    could_block = any(bound.rule.severity == "fail" for bound in possible)
    return all(check.status == "skipped" for check in checks if check.severity == "fail" or not could_block)
