"""The one way to judge a rule, and the verdict of them all."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from gate.core.result import CheckResult, Status, Verdict, rounded
from gate.engine.assess import Assessment, assess, interval
from gate.engine.evidence import Case
from gate.engine.messages import data_to_settle, sentence, within_noise
from gate.engine.plan import Plan
from gate.policy.model import Waiver
from gate.policy.rule import ShareRule


def judge(cases: Sequence[Case], plan: Plan, reruns: int) -> tuple[list[CheckResult], list[str]]:
    """A result for each rule and segment, and notes on the waivers. `reruns` are those that the noise rests on."""
    assessed = [assess(case, extrapolate=plan.layout.extrapolates) for case in cases if case.bound.judged]
    if plan.policy.correction == "holm":
        assessed = _corrected(assessed, plan)
    # A partner that could not be computed excuses nothing.
    breached = {
        (w.case.scope, w.case.segment, w.case.bound.check.name) for w in assessed if w.breached or w.case.obstacle
    }
    judged = []
    for one in assessed:
        case, partner = one.case, one.case.rule.together_with
        scope = 0 if plan.scopes[case.scope].outside else case.scope
        alone = partner is not None and (scope, case.segment, partner) not in breached
        judged.append((case, _result(one, plan, reruns, alone=alone)))
    notes = [_waive(waiver, scope, judged, plan) for waiver, scope in plan.waivers]
    shown = [(case, result) for case, result in judged if not plan.scopes[case.scope].outside]
    told = {(one.check, one.segment, one.status) for _, one in shown if one.status in ("fail", "inconclusive")}
    return [
        one.model_copy(update={"repeats": True}) if _repeats(case, one, told) else one for case, one in shown
    ], notes


def _repeats(case: Case, result: CheckResult, told: Collection[tuple[str, str | None, Status]]) -> bool:
    """A finding is told once, by the check that it follows from, unless that check is less sure of it."""
    sources = case.measurement.follows_from if case.measurement else ()
    return any((name, case.segment, status) in told for name in sources for status in ("fail", result.status))


def verdict(checks: Sequence[CheckResult], doubts: Sequence[str]) -> Verdict:
    """A breach stands in spite of any doubt. A pass does not."""
    statuses = {check.status for check in checks}
    return "fail" if "fail" in statuses else "error" if "error" in statuses or doubts else "pass"


def _corrected(assessed: list[Assessment], plan: Plan) -> list[Assessment]:
    """Holm's correction. A family is one rule across the values of a `by`, or one check across `where` segments."""
    families: dict[object, list[int]] = defaultdict(list)
    for index, one in enumerate(assessed):
        scope, bound = plan.scopes[one.case.scope], one.case.bound
        if scope.declared and one.test and bound.rule.min_p_value is not None:
            families[(one.case.scope, id(bound)) if scope.by else (bound.check.name, bound.rule.severity)].append(index)
    for family in families.values():
        highest = 0.0
        for rank, index in enumerate(sorted(family, key=lambda i: assessed[i].p_value) if len(family) > 1 else ()):
            highest = min(max(highest, assessed[index].p_value * (len(family) - rank)), 1.0)
            assessed[index] = replace(assessed[index], adjusted=highest)
    return assessed


def _result(assessed: Assessment, plan: Plan, reruns: int, *, alone: bool) -> CheckResult:
    case, rule, check = assessed.case, assessed.case.rule, assessed.case.bound.check
    common: dict[str, Any] = {
        "check": check.name,
        "segment": case.segment,
        "public_segment": case.public_segment,
        "limit": case.bound.thresholds,
        "options": case.bound.options,
        "severity": rule.severity,
        "higher_is_better": check.higher_is_better,
        "rows": case.rows,
        "sampled": case.sampled,
        "line": case.bound.line,
        "percent": check.percent,
    }
    found = case.measurement
    if found is None:
        if case.excused or rule.severity == "warn":
            return CheckResult(**common, status="skipped", message=f"Not judged: {case.obstacle}.")
        return CheckResult(**common, status="error", message=f"{check.title} cannot be computed: {case.obstacle}.")
    status, message = _status(assessed, plan, reruns, alone=alone)
    around = interval(found, found.value, [1])
    if around and isinstance(rule, ShareRule):
        around = max(around[0], 0.0), min(around[1], 1.0)
    numbers = {
        "value": float(found.value),
        "baseline_value": found.baseline,
        "interval": around,
        "change_interval": None if found.baseline is None else interval(found, found.value - found.baseline, [1, -1]),
        "statistic": assessed.test and assessed.test.statistic,
        "p_value": assessed.test and assessed.test.p_value,
        "adjusted_p_value": assessed.adjusted,
        "allowed": [
            pick((float(limit.bound) for limit in assessed.limits if limit.side == side), default=None)
            for pick, side in ((max, -1), (min, 1))
        ],
        "retraining": assessed.retraining,
        "details": found.details,
    }
    advice = check.advice if status in ("fail", "warn") else ""
    method = assessed.test.method if assessed.test else None
    return CheckResult(**common, **rounded(numbers), method=method, status=status, message=message, advice=advice)


def _status(assessed: Assessment, plan: Plan, reruns: int, *, alone: bool) -> tuple[Status, str]:
    rule, message = assessed.case.rule, sentence(assessed)
    if not assessed.past or not (assessed.limits or assessed.breached):
        return "pass", message
    if alone:
        return "pass", f"{message} This counts only together with {rule.together_with}."
    if assessed.breached:
        return rule.severity, message
    doubt = within_noise(assessed, reruns) if assessed.is_noise else data_to_settle(assessed, plan.layout)
    if assessed.is_noise and reruns:
        return "pass", f"{message} {doubt}"
    blocks = plan.policy.inconclusive == "fail" and rule.severity == "fail"
    ending = " The policy blocks what is inconclusive." if blocks else ""
    return "fail" if blocks else "inconclusive", f"{message} {doubt}{ending}"


def _waive(waiver: Waiver, outside: int | None, judged: list[tuple[Case, CheckResult]], plan: Plan) -> str:
    """Turns the breaches that the waiver covers into warnings, and says what it did."""
    name = f"The waiver of {waiver.rule}" + (f" [{waiver.segment}]" if waiver.segment else "")
    terms = f"{waiver.reason} (until {waiver.expires})"
    if waiver.has_expired:
        return f"{name} expired on {waiver.expires} and no longer applies: {waiver.reason}"
    spreads = {
        id(case.bound) for case, result in judged if case.scope == outside and result.status in ("fail", "error")
    }
    used = False
    for index, (case, result) in enumerate(judged):
        covered = (result.check, result.segment) == (waiver.rule, waiver.segment) and id(case.bound) not in spreads
        if covered and result.status == "fail" and not plan.scopes[case.scope].outside:
            update = {"status": "warn", "waiver": terms, "message": f"{result.message} Waived: {terms}."}
            judged[index], used = (case, result.model_copy(update=update)), True
    if spreads:
        return f"{name} does not apply, since the rule is breached outside its rows too: {terms}"
    return f"{name} {'let a breach through' if used else 'covers no breach of this run'}: {terms}"
