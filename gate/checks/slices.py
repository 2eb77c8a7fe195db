"""Slices: the loss increase in the worst group that the search found."""

from pydantic import Field

from gate.checks.base import Check, Evidence, Measurement, Test
from gate.policy.rule import Rule
from gate.policy.values import Size, allowance
from gate.policy.where import describe
from gate.problems import counted


class SlicesRule(Rule):
    min: None = None
    max_decrease: None = None
    floor: None = None
    min_rows: int = Field(default=10, ge=2)
    min_loss: Size = 0.25
    """A relative increase is measured against at least this share of the baseline's mean loss."""

    @property
    def allowed(self) -> tuple[float, float]:
        """The allowed increase, as (relative, absolute). `max` is relative."""
        return allowance(self.max_increase) if self.max_increase is not None else (self.max or 0.0, 0.0)


def _measure(evidence: Evidence, rule: SlicesRule) -> Measurement:
    method = "self-normalised paired test, corrected for the search"
    relative, absolute = rule.allowed
    found = [piece for piece in evidence.slices if piece.kind == "regressed"]
    if not found:
        return Measurement(0.0, test=Test(method, None, 1.0), remark="no group of rows regressed")
    least = rule.min_loss * evidence.context.typical_loss
    values = [piece.rise if isinstance(rule.max_increase, float) else piece.increase(least) for piece in found]
    tests = [piece.test_rise(method, relative, absolute, least) for piece in found]
    # The surest slice that is past the limit; slices that stand out come before the table as a whole.
    blocks = [test.p_value < (rule.min_p_value or 1) for test in tests]
    best = min(range(len(found)), key=lambda i: (not blocks[i], values[i] <= relative + absolute, not found[i].where))
    piece = found[best]
    place = f"where {describe(piece.where)}" if piece.where else "across the table"
    return Measurement(
        values[best],
        covariance=piece.variance_of(values[best]),
        units=piece.moments.units,
        test=tests[best],
        within_limit=tests[best],
        remark=f"{place}: {counted(piece.rows, 'row')}",
        details={"where": piece.where, "rows": piece.rows},
    )


CHECKS = [
    Check(
        "slices",
        "Loss increase in the worst slice",
        SlicesRule,
        _measure,
        features=True,
        percent=True,
        baseline="inside",
    )
]
