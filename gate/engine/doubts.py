"""A pass is a claim. These are the reasons not to make it, although no rule is breached."""

from collections.abc import Iterator, Sequence

from gate.core.result import CheckResult
from gate.engine.measuring import Measured


def doubts(measured: Measured, checks: Sequence[CheckResult]) -> Iterator[str]:
    if _nothing_judged(measured, checks):
        yield "Every rule that could block was skipped, so nothing was judged. Add one that suits these rows."


def _nothing_judged(measured: Measured, checks: Sequence[CheckResult]) -> bool:
    """Whether every rule was skipped, or every one that could block. --allow-no-baseline excuses those that compare."""
    possible = [case.bound for case in measured.cases if case.bound.judged and not case.lacks_baseline]
    could_block = any(bound.rule.severity == "fail" for bound in possible)
    return all(check.status == "skipped" for check in checks if check.severity == "fail" or not could_block)
