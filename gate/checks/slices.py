"""Slices: the loss increase in the worst group that the search found."""

from pydantic import Field

from gate.checks.base import Check, Evidence, Measurement
from gate.core.result import SliceResult, rounded
from gate.core.wording import counted, figure, percent
from gate.policy.rule import Rule
from gate.policy.values import Size, allowance
from gate.policy.where import describe
from gate.stats.significance import Test

_METHOD = "self-normalised paired test, corrected for the search"


class SlicesRule(Rule):
    min: None = None
    max_decrease: None = None
    min_rows: int = Field(default=10, ge=2, le=10**9)
    min_loss: Size = 0.25
    """A relative increase is measured against at least this share of the baseline's mean loss."""
    allow_churn: bool = False
    """Makes a modest regression inconclusive when other groups improved as much, as after any retrain."""

    @property
    def allowed(self) -> tuple[float, float]:
        """The allowed increase, as (relative, absolute). `max` is relative."""
        return allowance(self.max_increase) if self.max_increase is not None else (self.max or 0.0, 0.0)

    def least(self, typical_loss: float) -> float:
        """The smallest loss that an increase is relative to, so that 0.001 rising to 0.002 is no regression."""
        relative = self.allowed[0]
        return max(self.min_loss * typical_loss, self.floor / relative if self.floor and relative > 0 else 0.0)


def _measure(evidence: Evidence, rule: SlicesRule) -> Measurement:
    from gate.slices.confirm import Limit
    from gate.slices.find import Hunt, find_slices

    context = evidence.context
    limit = Limit(
        *rule.allowed, rule.least(context.typical_loss), rule.min_rows, rule.min_p_value or 0, rule.allow_churn
    )
    slices = find_slices(Hunt(evidence.layout, evidence.sample, evidence.recount, limit, evidence.whole_table), context)
    records = [
        SliceResult(
            kind=piece.kind,
            where=dict(piece.where),
            description=describe(piece.where),
            rows=piece.rows,
            **rounded({"loss": piece.loss, "baseline_loss": piece.baseline_loss, "p_value": piece.p_value}),
        )
        for piece in slices
        if piece.where
    ]
    found = [piece for piece in slices if piece.kind == "regressed"]
    if not found:
        return Measurement(
            0.0, test=Test(_METHOD, None, 1.0), sentence="No group of rows regressed", result_fields={"slices": records}
        )
    (relative, absolute), least = rule.allowed, rule.least(evidence.context.typical_loss)
    values = [piece.rise if isinstance(rule.max_increase, float) else piece.increase(least) for piece in found]
    tests = [piece.test_rise(_METHOD, relative, absolute, least) for piece in found]
    tests = [Test(_METHOD, None, 1.0) if piece.churn else test for piece, test in zip(found, tests, strict=True)]
    sure = [test.p_value < (rule.min_p_value or 1) for test in tests]
    best = min(range(len(found)), key=lambda i: (not sure[i], values[i] <= relative + absolute))  # else the strongest
    piece = found[best]
    absolute = isinstance(rule.max_increase, float) or not piece.baseline_loss
    amount = f"by {figure(piece.rise)}" if absolute else percent(piece.increase(0))
    place = f"where {describe(piece.where)}" if piece.where else "across the table"
    return Measurement(
        values[best],
        covariance=piece.variance_of(values[best]),
        units=piece.moments.units,
        test=tests[best],
        within_limit=tests[best],
        sentence=f"Loss rose {amount} {place}: {counted(piece.rows, 'row')}",
        result_fields={"slices": records},
        remark="other groups improved, so this may be retraining noise" if piece.churn else "",
        details={"where": piece.where, "rows": piece.rows, "loss": piece.loss, "baseline_loss": piece.baseline_loss},
    )


CHECKS = [
    Check(
        "slices",
        "The worst slice's loss increase",
        SlicesRule,
        _measure,
        features=True,
        percent=True,
        baseline="inside",
        advice="Compare how the two models' training data and feature code treat these rows.",
        for_report={"max_increase": "15%"},
    )
]
