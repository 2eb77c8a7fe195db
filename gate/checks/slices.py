"""Slices: the loss increase in the worst group that the search found."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from gate.checks.base import Check, Evidence, Measurement
from gate.core.result import SliceResult, rounded
from gate.core.wording import figure, lean, percent
from gate.policy.rule import Rule
from gate.policy.values import Size, allowance
from gate.stats.significance import Test

if TYPE_CHECKING:
    from gate.slices.confirm import Slice
    from gate.slices.regressions import Regression

_LEVEL = 0.01  # a slice is listed below this corrected p-value, or below the rule's level if that is higher


class SlicesRule(Rule):
    min: None = None
    max_decrease: None = None
    min_rows: int = Field(default=10, ge=2, le=10**9)
    """The rows in the smallest slice."""
    min_loss: Size = 0.25
    """A relative increase is measured against at least this share of the baseline's mean loss."""
    max_shift: Size | None = None
    """How much further a group's mean prediction may move from its mean target, in the baseline's typical errors."""


def _measure(evidence: Evidence, rule: SlicesRule) -> Measurement:
    from gate.slices import propose
    from gate.slices.allowance import Allowance
    from gate.slices.confirm import METHOD, confirm
    from gate.slices.odd_series import odd_series
    from gate.slices.regressions import Criteria
    from gate.slices.space import MIN_ROWS, search_space

    layout, sample, compares = evidence.layout, evidence.sample, evidence.layout.models == 2
    space = evidence.search_space if rule.min_rows == MIN_ROWS else None
    space = space or search_space(sample, layout, rule.min_rows)
    relative, absolute = allowance(rule.max_increase) if rule.max_increase is not None else (rule.max or 0.0, 0.0)
    least = max(rule.min_loss * evidence.context.typical_loss, (rule.floor or 0) / relative if relative > 0 else 0.0)
    words, typical = layout.task.words, evidence.context.typical_loss
    # A pass rate that falls from 10% to nothing is only 11% more loss, so a low score takes the place of its loss.
    most = words.best - typical if words.higher_is_better and 0 < words.best - typical < typical else math.inf
    limit = propose.Limit(
        relative, absolute, min(least, most), most, rule.max_shift if "error" in sample.objects.candidate else None
    )
    searched = bool(space.features) and len(sample.frame) >= 2 * rule.min_rows
    proposals = propose.proposals(space, limit, describe=evidence.whole_table) if searched else []
    proposals += odd_series(sample, layout, limit, max(_LEVEL, rule.min_p_value or 0))
    whole, *slices = confirm(proposals, evidence.recount, layout, allow_churn=evidence.noise is not None)
    slices, found = [piece for piece in slices if piece.moments.rows >= rule.min_rows or _is_series(piece, rule)], []
    noise, rows = evidence.noise, evidence.context.rows
    room = None if noise is None else Allowance(noise, whole, rows, layout.extrapolates)
    criteria = Criteria(limit, max(_LEVEL, rule.min_p_value or 0), whole, room, space)
    if compares:
        found = criteria.regressions([one for one in slices if one.proposal.kind in ("regressed", "shifted")])
    fields = {"slices": list(_records(found, slices, whole, evidence)), "not_searched": dict(space.left_out)}
    if compares and (everywhere := criteria.of_loss(whole)).value > 0:
        found += [everywhere] if everywhere.p_value < criteria.level or whole.moments.rows < 2 * rule.min_rows else []
    if not found:
        sentence = "No group of rows regressed" if searched else "No column could be searched for groups that regressed"
        return Measurement(0.0, test=Test(METHOD, None, 1.0), sentence=sentence, result_fields=fields)
    level = rule.min_p_value or 1
    worst = min(found, key=lambda one: (one.value <= one.limit, one.is_noise, one.test.p_value >= level))
    return replace(_measurement(worst, rule, evidence), result_fields=fields)


def _is_series(piece: "Slice", rule: SlicesRule) -> bool:
    """A whole series is a slice from a few rows on, unless the rule says otherwise."""
    return piece.proposal.p_value is not None and "min_rows" not in rule.model_fields_set and piece.moments.rows >= 4


def _measurement(found: "Regression", rule: SlicesRule, evidence: Evidence) -> Measurement:
    from gate.data.privacy import describe_publicly
    from gate.slices.confirm import BASELINE_ERROR, BASELINE_LOSS, ERROR, LOSS

    piece, where, mean = found.piece, found.piece.proposal.where, found.piece.mean
    place = f"where {describe_publicly(where, evidence.sample.frame)}" if where else "across the table"
    words = evidence.layout.task.words
    rows, shifted = f"{piece.moments.rows:,} {words.objects}", piece.proposal.kind == "shifted"
    terms = [ERROR, BASELINE_ERROR] if shifted else [LOSS, BASELINE_LOSS]
    change = abs(mean[terms[0]]) - abs(mean[terms[1]])
    contrast = np.array([[1.0, -1.0]]) * (found.value / change if change else 1.0)
    amount = (
        f"by {figure(change)}"
        if isinstance(rule.max_increase, float) or not mean[BASELINE_LOSS]
        else percent(piece.increase())
    )
    moved = words.moved(mean[BASELINE_LOSS], mean[LOSS]) if words.score else f"Loss rose {amount}"
    measurement = Measurement(
        found.value,
        covariance=np.abs(contrast @ piece.moments.covariance[np.ix_(terms, terms)] @ contrast.T),
        units=piece.moments.units,
        test=found.test,
        within_limit=found.test,
        retraining=found.retraining,
        sentence=f"{moved} {place}: {rows}",
        details={"where": where, "rows": piece.moments.rows, "loss": mean[LOSS], "baseline_loss": mean[BASELINE_LOSS]},
        follows_from=() if where else ["loss", "iou", "ndcg", "wer"],
    )
    if not (shifted or words.score) and amount == percent(piece.increase()) != percent(found.value):
        remark = f"the baseline's loss is so low there that this counts as {percent(found.value)}"
        return replace(measurement, remark=remark)
    if not shifted:
        return measurement
    sentence = (
        f"Predictions are {lean(mean[ERROR])} on average {place}, and the baseline's {lean(mean[BASELINE_ERROR])}"
    )
    return replace(
        measurement,
        sentence=f"{sentence}: {rows}, {percent(found.value)} of a typical error further off",
        judged_by=rule.with_limits(max=rule.max_shift),
    )


def _records(
    found: Sequence["Regression"], slices: Sequence["Slice"], whole: "Slice", evidence: Evidence
) -> Iterator[SliceResult]:
    from gate.data.privacy import describe_publicly
    from gate.slices.regressions import chance_of_standing_out

    listed = [("regressed", one.piece, one.p_value, one.is_noise) for one in found]
    for piece in slices:
        if piece.proposal.kind in ("weak", "strong") and (p_value := chance_of_standing_out(piece, whole)) < _LEVEL:
            listed.append((piece.proposal.kind, piece, p_value, False))
    shifts = {id(one.piece): one.value for one in found if one.piece.proposal.kind == "shifted"}
    for kind, piece, p_value, is_noise in listed:
        figures = {"loss": piece.mean[0], "baseline_loss": next(iter(piece.mean[1:]), None), "p_value": p_value}
        where = dict(piece.proposal.where)
        description = describe_publicly(where, evidence.sample.frame)
        yield SliceResult.model_validate(
            {
                "kind": kind,
                "where": where,
                "description": description,
                "rows": piece.moments.rows,
                "within_noise": is_noise,
            }
            | rounded(figures | {"shift": shifts.get(id(piece))})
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
        measures_reruns=True,
        advice="Compare how the two models' training data and feature code treat these rows.",
        for_report={"max_increase": "10%", "allow_churn": True},
    )
]
