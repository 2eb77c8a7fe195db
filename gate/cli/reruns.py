"""Limits from retraining noise: how much do reruns of one pipeline differ from each other?"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations
from typing import Any

from gate.checks import RULES
from gate.core.problems import GateError
from gate.core.request import Request
from gate.core.result import CheckResult
from gate.policy.load import load
from gate.policy.values import number
from gate.runner import run

_MOST_RERUNS = 6
_SPREADS = 3
_TIGHTEST = 0.25


def limits_from_noise(
    request: Request, tables: Sequence[Any], columns: Sequence[str], kind: str
) -> dict[int, tuple[str, Any, str]]:
    """For lines of the default policy: the limit to change, its new value, and why."""
    if columns and len(tables) > 1:
        raise GateError("Give reruns either as several tables or as columns of one, not both.")
    if len(columns) == 1:
        raise GateError("One rerun shows no noise. Give --reruns two or more columns; five are better.")
    default = load(request, RULES).default(kind)
    policy = {
        "checks": default.document and default.document.value["checks"],
        "join": "id" if request.id else "position",
    }
    pairs = [replace(request, prediction=new, baseline=old) for new, old in permutations(columns[:_MOST_RERUNS], 2)]
    pairs += [
        replace(request, data=new, baseline_from=old, baseline=None)
        for new, old in permutations(tables[:_MOST_RERUNS], 2)
    ]
    rivals = [[name for name in columns if name not in (pair.prediction, pair.baseline)] for pair in pairs]
    policies = [policy | {"columns": {"exclude": names}} for names in rivals]
    runs = [run(replace(pair, policy=own)).checks for pair, own in zip(pairs, policies, strict=True)]
    reruns, found = min(max(len(columns), len(tables)), _MOST_RERUNS), {}
    seen: dict[str, int] = {}
    for outcomes in zip(*runs, strict=True):
        name = outcomes[0].check
        index = seen[name] = seen.get(name, -1) + 1
        if (changed := _limit(outcomes, tightens=name == "loss" and index == 0)) and (
            line := default.line("checks", name, index)
        ):
            key, limit, noise = changed
            found[line] = (key, limit, f"{reruns} reruns differed by up to {noise}")
    return found


def _limit(outcomes: Sequence[CheckResult], *, tightens: bool) -> tuple[str, Any, str] | None:
    """Three times the typical difference. The main loss rule may tighten; the others only make room."""
    first = outcomes[0]
    key = next((key for key in ("max_increase", "max_decrease", "max") if key in first.limit), None)
    measured = [(outcome.value, outcome.baseline_value) for outcome in outcomes if outcome.value is not None]
    if key is None or not measured:
        return None
    stated, relative = number(first.limit[key]), isinstance(first.limit[key], str)
    if first.check in ("slices", "worse_share"):  # the value is itself a comparison
        largest = max(value for value, _ in measured)
        room = largest * (1.5 if first.check == "slices" else 1.1)
    elif key != "max" and "floor" not in first.limit:
        changes = [abs(new - old) / (abs(old) if relative else 1) for new, old in measured if old] or [0.0]
        largest, room = max(changes), _SPREADS * math.sqrt(sum(change**2 for change in changes) / len(changes))
    else:
        return None
    if room <= stated and not tightens:
        return None
    limit, noise = (float(f"{amount:.2g}") for amount in (max(room, _TIGHTEST * stated), largest))
    return (key, f"{limit * 100:g}%", f"{noise * 100:g}%") if relative else (key, limit, f"{noise:g}")
