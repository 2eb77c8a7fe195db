"""Limits from retraining noise: how much do reruns of one pipeline differ from each other?"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from operator import attrgetter
from typing import Any, get_args

from gate.checks import RULES
from gate.core.problems import GateError
from gate.core.request import Request
from gate.core.result import CheckResult
from gate.policy.load import load
from gate.policy.model import Doubt
from gate.policy.values import number
from gate.runner import run
from gate.stats.reruns import reach_of_runs

_MOST_RERUNS = 6
_TIGHTEST = 0.25
_WIDENED = ("max_increase", "max_decrease", "max")


def limits_from_noise(
    request: Request, tables: Sequence[Any], columns: Sequence[str], kind: str
) -> dict[int, tuple[str, Any, str]]:
    """For lines of the default policy: the limit to change, its new value, and why."""
    if columns and len(tables) > 1:
        raise GateError("Give reruns either as several tables or as columns of one, not both.")
    if len(columns) == 1:
        raise GateError("One rerun shows no noise. Give --reruns two or more columns; five are better.")
    default = load(request, RULES).default(kind)
    policy = {"join": "id" if request.id else "position", "accept": list(get_args(Doubt))}
    runs = (columns or tables)[:_MOST_RERUNS]

    def judged(new: Any, old: Any) -> dict[tuple[str, int], CheckResult]:
        """By check and place in its list."""
        given = (
            {"prediction": new, "baseline": old} if columns else {"data": new, "baseline_from": old, "baseline": None}
        )
        others = [name for name in columns if name not in (new, old)]
        checks = run(replace(request, policy=policy | {"columns": {"exclude": others}}, **given)).checks
        return {(name, i): one for name, same in groupby(checks, attrgetter("check")) for i, one in enumerate(same)}

    forward = [judged(other, runs[0]) for other in runs[1:]]
    backward = [judged(runs[0], other) for other in runs[1:]]
    found = {}
    for rule in forward[0] if forward else ():
        outcomes = ([checks[rule] for checks in way if checks[rule].value is not None] for way in (forward, backward))
        if (changed := _limit(*outcomes, tightens=rule == ("loss", 0))) and (line := default.line("checks", *rule)):
            key, limit, noise = changed
            found[line] = (key, limit, f"{len(runs)} reruns differed by up to {noise}")
    return found


def _limit(
    forward: Sequence[CheckResult], backward: Sequence[CheckResult], *, tightens: bool
) -> tuple[str, Any, str] | None:
    """Room for one more run, beside the luckiest. The main loss rule may tighten; the others only make room.

    `forward` judges each other run against the first, and `backward` the first against each.
    """
    if not forward or not (key := next((key for key in _WIDENED if key in forward[0].limit), None)):
        return None
    first = forward[0]
    stated, relative = number(first.limit[key]), isinstance(first.limit[key], str)
    if first.baseline_value is None:
        # The value is itself a comparison, such as the worst slice's. That lies far out in any small slice, and as a
        # limit it would hide the faults of large ones. So only what the rule would block needs room, and only as much
        # as the rule does not give for retraining noise already.
        blocked = [one for one in (*forward, *backward) if one.status == "fail" and one.allowed[1] == stated]
        largest = max((one.value or 0.0 for one in blocked), default=0.0)
        room = stated + max(((one.value or 0.0) - max(one.retraining or 0.0, stated) for one in blocked), default=0.0)
    elif key != "max" and "floor" not in first.limit and "min_p_value" in first.limit:
        unit = (abs(first.baseline_value) if relative else 1.0) or math.inf
        values = [0.0, *(((one.value or 0.0) - (one.baseline_value or 0.0)) / unit for one in forward)]
        values = values if key == "max_increase" else [-value for value in values]
        largest, room = max(values) - min(values), reach_of_runs(values) - min(values)
    else:
        return None
    if room <= stated and not tightens:
        return None
    room = max(room, _TIGHTEST * stated) if relative else min(room, 1.0)
    limit, noise = (float(f"{amount:.2g}") for amount in (room, largest))
    return (key, f"{limit * 100:g}%", f"{noise * 100:g}%") if relative else (key, limit, f"{noise:g}")
