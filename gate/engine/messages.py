"""One sentence for each judged rule."""

import math
from statistics import NormalDist

from gate.checks.base import Measurement
from gate.core.wording import counted, figure, p_figure, percent
from gate.engine.assess import Assessment, Limit
from gate.tasks.layout import Layout

_MOST_GROWTH = 100  # nobody has more than so many times their evaluation rows


def sentence(assessed: Assessment) -> str:
    found, check, rule = assessed.case.measurement, assessed.case.bound.check, assessed.case.rule
    assert found is not None
    options = [f"{key} = {value}" for key, value in assessed.case.bound.options.items() if key in ("k", "class")]
    title = check.title + (f" ({', '.join(options)})" if options else "")
    limits = [limit for limit in assessed.limits if limit.past] or assessed.limits
    shown = [f"{_kind(assessed, limit)} {_limit(assessed, limit)}" for limit in limits]
    compared = (
        found.baseline is not None and (not limits or any(limit.slope for limit in limits)) and check.compares(rule)
    )
    value = _change(assessed, found, limits) if compared else f"is {_shown(assessed, found.value)}"
    text = found.sentence or f"{title} {value}"
    text += f" ({' and '.join(shown)})" if shown else ""
    text += f"; {found.remark}" if found.remark else ""
    if assessed.test and rule.min_p_value is not None and (assessed.past or not limits):
        name = "" if limits else f"{assessed.test.method} "
        corrected = "corrected " if assessed.adjusted is not None else ""
        text += f"; {name}{corrected}{p_figure(assessed.p_value)}" + (
            "" if limits else f" (limit {rule.min_p_value:g})"
        )
        text += ", in the candidate's favour" if not assessed.past and assessed.p_value < rule.min_p_value else ""
    return text + "."


def _shown(assessed: Assessment, value: float) -> str:
    return percent(value) if assessed.case.bound.check.percent else figure(value)


def _change(assessed: Assessment, found: Measurement, limits: "list[Limit] | tuple[Limit, ...]") -> str:
    assert found.baseline is not None
    change, stated = found.value - found.baseline, assessed.case.rule.limits
    if abs(change) <= 1e-12 * abs(found.baseline):
        return f"is unchanged at {_shown(assessed, found.value)}"
    relative = found.baseline != 0 and all(
        isinstance(stated[limit.key], str) and not limit.floored for limit in limits if limit.slope
    )
    amount = percent(abs(change / found.baseline)) if relative else f"by {figure(abs(change))}"
    if not relative and assessed.case.bound.check.percent:
        amount = f"by {figure(abs(change) * 100, 3)} points"
    old, new = _shown(assessed, found.baseline), _shown(assessed, found.value)
    return f"{'rose' if change > 0 else 'fell'} {amount}, from {old} to {new}"


def _kind(assessed: Assessment, limit: Limit) -> str:
    """A limit that is shown as a change has a sign instead."""
    found = assessed.case.measurement
    return "minimum" if limit.key == "min" or (limit.side < 0 and found and found.unit is not None) else "limit"


def _in_units(value: float, unit: float, side: int = 1) -> str:
    """A unit that is a whole number counts objects, and a limit of 0.1 objects allows none."""
    if isinstance(unit, int) and math.isfinite(value):
        return f"{side * math.floor(round(side * value * unit, 6)):,}"
    return figure(value * unit, 3)


def _limit(assessed: Assessment, limit: Limit) -> str:
    rule, check = assessed.case.rule, assessed.case.bound.check
    amount = rule.floor if limit.floored else rule.limits[limit.key]
    if (found := assessed.case.measurement) and found.unit is not None:
        return _in_units(limit.bound, found.unit, limit.side)
    if limit.key in ("min", "max"):
        return _shown(assessed, limit.bound)
    if check.baseline == "inside":
        return amount if isinstance(amount, str) else f"{amount:g} absolute"
    sign = "-" if (limit.side < 0) != str(amount).startswith("-") else "+"
    if isinstance(amount, str):
        return f"{sign}{amount.lstrip('-')} relative"
    assert amount is not None
    return f"{sign}{abs(amount) * 100:g} points" if check.percent else f"{sign}{abs(amount):g} absolute"


def within_noise(assessed: Assessment, reruns: int) -> str:
    found, reach = assessed.case.measurement, assessed.retraining
    assert found is not None
    assert reach is not None
    if found.unit is not None:
        amount = _in_units((found.baseline or 0.0) + reach, found.unit)
    elif any(isinstance(limit, str) for limit in assessed.case.rule.limits.values()) and found.baseline:
        amount = f"a change of {percent(reach / abs(found.baseline))}"
    elif found.baseline is None and not isinstance(assessed.case.rule.max_increase, float):
        amount = _shown(assessed, reach)
    else:
        amount = f"a change of {figure(reach, 3)}"
    source = f"going by {counted(reruns, 'rerun')}" if reruns else "going by how the table's other groups moved"
    return f"That is within retraining noise: {source}, a retrain alone may reach {amount}."


def data_to_settle(assessed: Assessment, layout: Layout) -> str:
    """If the excess over the limit is real, the evidence grows as the root of the rows, or of a forecast's periods."""
    test, level = assessed.test, assessed.case.rule.min_p_value
    if test is None or level is None or not test.statistic or test.statistic <= 0 or assessed.p_value >= 1:
        return "The evidence is too weak to block."
    normal = NormalDist()
    tests = max(assessed.p_value / max(1 - normal.cdf(test.statistic), 1e-15), 1.0)
    growth = max((normal.inv_cdf(level / tests) / test.statistic) ** 2, 1.2)
    if growth > _MOST_GROWTH:
        return "The evidence is too weak to block."
    task = layout.task
    rows, objects = assessed.case.rows * growth, task.words.objects + ", in groups as large as now," * layout.is_grouped
    if task.periods:
        rows = task.periods * (growth - 1)
        objects = "more period" + "s" * (rows > 1)
    step = 10 ** max(int(math.log10(rows)) - 1, 0)
    return f"It would block below p = {level:g}: about {math.ceil(rows / step) * step:,} {objects} would settle it."
