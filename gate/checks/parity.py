"""Parity: how far apart a metric is between the groups of a column, as the highest value less the lowest."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from pydantic import Field

from gate.checks.base import Check, Evidence, Measurement, UndefinedError
from gate.core.objects import EVERY_ARRAY, Array, Objects
from gate.core.wording import counted, figure, percent, shorten
from gate.policy.rule import Rule
from gate.policy.values import Label, allowance
from gate.stats.moments import moments_of
from gate.stats.significance import Test, t_test

_MOST_GROUPS = 1000


class ParityRule(Rule):
    of: str
    """The check whose value is compared, such as recall or mae."""
    by: Label
    """The column whose values are the groups."""
    min_rows: int = Field(default=30, ge=2, le=10**9)
    """Smaller groups are left out, and counted."""
    label: Label | None = Field(default=None, alias="class")
    """Passed on to the metric."""
    k: int | None = Field(default=None, ge=1, le=10**9)
    """Passed on to the metric."""

    @property
    def columns(self) -> list[str]:
        return [self.by]


@dataclass(frozen=True)
class _Group:
    name: str
    share: float
    """Of the rows."""
    found: Measurement


def _of(metric: Check[Any], own: Rule, evidence: Evidence, objects: Objects) -> Measurement:
    terms = metric.terms and moments_of(metric.terms(objects, own, evidence.context), objects)
    return metric.measure(replace(evidence, objects=objects, moments=terms or evidence.moments, whole_table=False), own)


def _groups(metric: Check[Any], own: Rule, evidence: Evidence, rule: ParityRule) -> tuple[list[_Group], int]:
    """The groups that can be measured, lowest value first, and the number of the others."""
    objects, groups = evidence.objects, []
    values, index, sizes = np.unique(objects.shared[f"column {rule.by}"], return_inverse=True, return_counts=True)
    if len(values) > _MOST_GROUPS:
        raise UndefinedError(f"'{rule.by}' has {len(values):,} values, and the limit is {_MOST_GROUPS:,}. Bin it first")
    names = _names(evidence, rule, values)
    for name, rows in zip(names, np.split(np.argsort(index, kind="stable"), np.cumsum(sizes)[:-1]), strict=True):
        with suppress(UndefinedError):
            found = _of(metric, own, evidence, objects.take(rows)) if len(rows) >= rule.min_rows else None
            groups += [_Group(name, len(rows) / len(objects), found)] if found and np.isfinite(found.value) else []
    if len(groups) < 2:
        raise UndefinedError(f"fewer than two groups of '{rule.by}' have {rule.min_rows} rows and a value of {rule.of}")
    return sorted(groups, key=lambda group: group.found.value), len(values) - len(groups)


def _measure(metric: Check[Any], own: Rule, evidence: Evidence, rule: ParityRule) -> Measurement:
    """Groups are taken as independent. The p-value allows for every ordered pair of them."""
    groups, skipped = _groups(metric, own, evidence, rule)
    models = len(evidence.objects.models)
    values = np.array([[group.found.value, group.found.baseline][:models] for group in groups], float)
    signs, order = np.zeros_like(values), np.argsort(values, axis=0, kind="stable")
    signs[order[-1], range(models)], signs[order[0], range(models)] = 1, -1
    gaps = (signs * values).sum(axis=0).tolist()
    each = _covariances(groups, _of(metric, own, evidence, evidence.objects))
    ends = np.unique(order[[0, -1]])
    covariance = None if each is None else np.einsum("gi,gj,gij->ij", signs[ends], signs[ends], each[ends])
    test, pair = (None, (0, -1)) if each is None else _surest_gap(values, each, [g.found.units for g in groups], rule)

    def span(low: int, high: int) -> str:
        return "from {} to {}".format(*(_described(groups[place], metric, evidence, rule) for place in (low, high)))

    remark = span(0, -1) + f", without {counted(skipped, 'group')} too small to measure" * bool(skipped)
    pairs = len(groups) * (len(groups) - 1)
    if test and test.p_value * pairs < (rule.min_p_value or 0) and values[pair[1], 0] - values[pair[0], 0] < gaps[0]:
        remark += f"; the surest gap is {span(*pair)}"
    return Measurement(
        gaps[0],
        gaps[1] if models > 1 else None,
        covariance,
        min(groups[end].found.units for end in ends),
        test,
        picked_from=pairs,
        within_limit=test if rule.limits.keys() <= {"max", "max_increase"} else None,
        remark=remark,
        details={"groups": {group.name: row for group, row in zip(groups, values.tolist(), strict=True)}},
    )


def _surest_gap(values: Array, each: Array, units: list[float], rule: ParityRule) -> tuple[Test, tuple[int, int]]:
    """The test of the pair of groups that is most surely past a limit, and its lower and higher group.

    The widest gap will not do: one tiny group at either end would hide a sure gap between two large ones.
    """
    gap, both = values[None] - values[:, None], each[None] + each[:, None]
    new, old = gap[..., 0], gap[..., -1]
    limits: list[tuple[Any, float]] = (
        [(rule.max or 0.0, 0.0)] if rule.max is not None or rule.max_increase is None else []
    )
    if rule.max_increase is not None and values.shape[1] > 1:
        relative, absolute = allowance(rule.max_increase)
        limits.append((absolute + np.maximum((rule.floor or 0) - absolute - relative * abs(old), 0), 1 + relative))
    tests = []
    for room, times in limits or [(0.0, 0.0)]:
        excess, slope = new - room - times * np.abs(old), times * np.sign(old)
        error = np.sqrt(np.maximum(both[..., 0, 0] - 2 * slope * both[..., 0, -1] + slope**2 * both[..., -1, -1], 0))
        low, high = divmod(int(np.nan_to_num(excess / error, nan=-np.inf).argmax()), len(values))
        pair, fewest = (low, high), min(units[low], units[high])
        tests.append((t_test("t-test of the surest gap", excess[pair], error[pair], fewest, sides=1), pair))
    return min(tests, key=lambda one: one[0].p_value)


def _described(group: _Group, metric: Check[Any], evidence: Evidence, rule: ParityRule) -> str:
    from gate.data.privacy import is_public

    public = is_public(evidence.sample.frame[evidence.layout.named[rule.by]], group.name)
    value = percent(group.found.value) if metric.percent else figure(group.found.value)
    return f"{value} where {rule.by} = {shorten(group.name) if public else '(see result.json)'}"


def _covariances(groups: list[_Group], whole: Measurement) -> Array | None:
    """A group with no mistake has no spread of its own, so each has at least that of all the rows at its size."""
    found = []
    for group in groups:
        if group.found.covariance is None or whole.covariance is None:
            return None
        own, usual = group.found.covariance, whole.covariance / group.share
        found.append(own if own.trace() >= usual.trace() else usual)
    return np.array(found)


def _names(evidence: Evidence, rule: ParityRule, values: Array) -> list[str]:
    """Text arrives as hashes, so each name is looked up in the sample."""
    from gate.data.values import texts

    sample = evidence.sample
    known, first = np.unique(sample.objects.shared[f"column {rule.by}"], return_index=True)
    names = texts(sample.frame[evidence.layout.named[rule.by]].gather(first)).fill_null("(missing)")
    by_value = dict(zip(map(repr, known), names, strict=True))
    return [by_value.get(repr(value), f"(rare value {place})") for place, value in enumerate(values, 1)]


def checks(find: Callable[[str, str], Check[Any] | None]) -> list[Check[Any]]:
    """`find` looks a check up by its name and the kind of model."""

    def measure(evidence: Evidence, rule: ParityRule) -> Measurement:
        return for_rule(rule, evidence.layout.task.kind).measure(evidence, rule)

    def for_rule(rule: ParityRule, kind: str) -> Check[Any]:
        metric = find(rule.of, kind)
        if metric is None or metric.features or metric.baseline not in ("paired", "optional") or rule.of == "cost":
            raise ValueError(f"'{shorten(rule.of)}' is no metric of this model. Give one such as loss, mae or recall")
        options = rule.model_dump(include={"label", "k"}, by_alias=True, exclude_none=True)
        if unknown := options.keys() - {field.alias or name for name, field in metric.rule.model_fields.items()}:
            raise ValueError(f"'{rule.of}' has no option '{unknown.pop()}'")
        return replace(
            parity,
            title=f"The gap in {rule.of}",
            measure=partial(_measure, metric, metric.rule.model_validate({"min_p_value": 0.5} | options)),
            reads=[EVERY_ARRAY] if metric.terms else metric.reads,
            percent=metric.percent,
        )

    advice = "See whether the weakest group is rare in the training data, or lacks a feature that the others have."
    parity = Check(
        "parity", "Parity", ParityRule, measure, features=True, baseline="optional", advice=advice, for_rule=for_rule
    )
    return [parity]
