"""One sentence for each judged rule."""

import math
from statistics import NormalDist

from gate.checks.base import Measurement
from gate.core.wording import counted, figure, p_figure, percent
from gate.engine.weigh import Gap, Weighed


def sentence(weighed: Weighed) -> str:
    found, check, rule = weighed.case.measurement, weighed.case.bound.check, weighed.case.rule
    assert found is not None
    options = [f"{key} = {value}" for key, value in weighed.case.bound.options.items() if key in ("k", "class")]
    title = check.title + (f" ({', '.join(options)})" if options else "")
    gaps = [gap for gap in weighed.gaps if gap.past] or weighed.gaps
    limits = [_limit(weighed, gap) for gap in gaps]
    compared = found.baseline is not None and (not gaps or any(gap.slope for gap in gaps)) and check.compares(rule)
    value = _change(weighed, found, gaps) if compared else f"is {_shown(weighed, found.value)}"
    text = found.sentence or f"{title} {value}"
    text += f" (limit {' and '.join(limits)})" if limits else ""
    text += f"; {found.remark}" if found.remark else ""
    if weighed.test and rule.min_p_value is not None and (weighed.past or not gaps):
        name = "" if gaps else f"{weighed.test.method} "
        corrected = "corrected " if weighed.adjusted is not None else ""
        text += f"; {name}{corrected}{p_figure(weighed.p_value)}" + ("" if gaps else f" (limit {rule.min_p_value:g})")
        text += ", in the candidate's favour" if not weighed.past and weighed.p_value < rule.min_p_value else ""
    return text + "."


def _shown(weighed: Weighed, value: float) -> str:
    return percent(value) if weighed.case.bound.check.percent else figure(value)


def _change(weighed: Weighed, found: Measurement, gaps: "list[Gap] | tuple[Gap, ...]") -> str:
    assert found.baseline is not None
    change, limits = found.value - found.baseline, weighed.case.rule.limits
    if change == 0:
        return f"is unchanged at {_shown(weighed, found.value)}"
    relative = found.baseline != 0 and all(
        isinstance(limits[gap.limit], str) and not gap.floored for gap in gaps if gap.slope
    )
    amount = percent(abs(change / found.baseline)) if relative else f"by {figure(abs(change))}"
    if not relative and weighed.case.bound.check.percent:
        amount = f"by {figure(abs(change) * 100, 3)} points"
    old, new = _shown(weighed, found.baseline), _shown(weighed, found.value)
    return f"{'rose' if change > 0 else 'fell'} {amount}, from {old} to {new}"


def _limit(weighed: Weighed, gap: Gap) -> str:
    rule, check = weighed.case.rule, weighed.case.bound.check
    amount = rule.floor if gap.floored else rule.limits[gap.limit]
    found, least = weighed.case.measurement, "" if gap.side > 0 else "at least "
    if found and found.unit is not None:
        return least + figure(gap.bound * found.unit, 3)
    if gap.limit in ("min", "max"):
        return least + _shown(weighed, gap.bound)
    if check.baseline == "inside":
        return amount if isinstance(amount, str) else f"{amount:g} absolute"
    sign = "-" if (gap.side < 0) != str(amount).startswith("-") else "+"
    if isinstance(amount, str):
        return f"{sign}{amount.lstrip('-')} relative"
    assert amount is not None
    return f"{sign}{abs(amount) * 100:g} points" if check.percent else f"{sign}{abs(amount):g} absolute"


def within_noise(weighed: Weighed, reruns: int) -> str:
    found, reach = weighed.case.measurement, weighed.retraining
    assert found is not None
    assert reach is not None
    if found.unit is not None:
        amount = figure(((found.baseline or 0.0) + reach) * found.unit, 3)
    elif any(isinstance(limit, str) for limit in weighed.case.rule.limits.values()) and found.baseline:
        amount = f"a change of {percent(reach / abs(found.baseline))}"
    elif found.baseline is None and not isinstance(weighed.case.rule.max_increase, float):
        amount = _shown(weighed, reach)
    else:
        amount = f"a change of {figure(reach, 3)}"
    source = f"going by {counted(reruns, 'rerun')}" if reruns else "going by how the table's other groups moved"
    return f"That is within retraining noise: {source}, a retrain alone may reach {amount}."


def rows_to_settle(weighed: Weighed, objects: str) -> str:
    """If the excess over the limit is real, the evidence grows as the root of the rows."""
    test, level = weighed.test, weighed.case.rule.min_p_value
    if test is None or level is None or not test.statistic or test.statistic <= 0:
        return "The evidence is too weak to block."
    normal = NormalDist()
    tests = max(weighed.p_value / max(1 - normal.cdf(test.statistic), 1e-15), 1.0)
    rows = weighed.case.rows * max((normal.inv_cdf(level / tests) / test.statistic) ** 2, 1.2)
    step = 10 ** max(int(math.log10(rows)) - 1, 0)
    return f"It would block below p = {level:g}: about {math.ceil(rows / step) * step:,} {objects} would settle it."
