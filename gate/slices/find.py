"""Searches a sample for slices, then measures the best of them on all the rows."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gate.checks import find
from gate.checks.slices import SlicesRule
from gate.data.table import WORKERS, Table
from gate.objects import Array, Objects
from gate.policy.rule import Rule
from gate.scan.layout import Sample
from gate.scan.measure import Scan
from gate.scan.scopes import Bound, Scope
from gate.slices.confirm import Kind, Slice, confirmed, is_slight
from gate.slices.features import Feature, binned, honest_features
from gate.slices.search import Search

_MOST = {"regressed": 5, "weak": 3, "strong": 3}
_DESCRIBED_ROWS = 30_000
_WEAK, _STRONG, _BETTER = 1.5, 0.67, 0.9
_CLIP = 0.995


@dataclass(frozen=True)
class Hunt:
    """One search: the rows that it covers, and the rule that says what counts as a regression."""

    scope: Scope
    sample: Sample
    rule: SlicesRule
    describes: bool = False
    """Whether to look for weak and strong slices too."""
    mirrored: bool = False
    """Whether the two models have swapped places."""


@dataclass(frozen=True)
class _Lead:
    kind: Kind
    where: Mapping[str, Any]
    cost: float


def find_slices(table: Table, scan: Scan, hunts: Sequence[Hunt]) -> list[list[Slice]]:
    """For each hunt its slices, strongest first, and last the hunt's rows as a whole if they regressed."""
    context, found = scan.context, _hunt(table, scan, hunts)
    doubts = [
        i for i, hunt in enumerate(hunts) if hunt.rule.allow_churn and any(is_slight(s, context) for s in found[i])
    ]
    mirrors = _hunt(table, scan, [replace(hunts[i], mirrored=True, describes=False) for i in doubts])
    for index, gains in zip(doubts, mirrors, strict=True):
        if any(gain.where for gain in gains):
            found[index] = [replace(piece, churn=is_slight(piece, context)) for piece in found[index]]
    return found


def _hunt(table: Table, scan: Scan, hunts: Sequence[Hunt]) -> list[list[Slice]]:
    if not hunts:
        return []
    loss = find("loss", scan.layout.task.kind)
    assert loss is not None
    leads = [
        (index, lead)
        for index, hunt in enumerate(hunts)
        for lead in (_Lead("regressed", {}, 0.0), *_leads(hunt, scan.layout.features))
    ]
    rules = [Bound(loss, Rule(min=0))]
    scopes = [replace(hunts[i].scope, rules=rules, where=_both(hunts[i].scope.where, lead.where)) for i, lead in leads]
    sums = replace(scan, scopes=scopes, samples=None).run(table).sums
    measured: list[list[Slice]] = [[] for _ in hunts]
    for place, (index, lead) in enumerate(leads):
        if (place, 0) in sums:
            moments = sums[place, 0].moments()
            if hunts[index].mirrored:
                moments = replace(moments, mean=moments.mean[::-1], covariance=moments.covariance[::-1, ::-1])
            measured[index].append(Slice(lead.kind, lead.where, moments, lead.cost))
    return [confirmed(pieces, hunt.rule, scan.context) for hunt, pieces in zip(hunts, measured, strict=True)]


def _both(outer: Mapping[str, Any], inner: Mapping[str, Any]) -> dict[str, Any]:
    """Two conditions on one column are joined as not (not one or not the other)."""
    shared = {name: {"not": [{"not": outer[name]}, {"not": inner[name]}]} for name in inner if name in outer}
    return {**outer, **inner, **shared}


def _leads(hunt: Hunt, names: Sequence[str]) -> list[_Lead]:
    sample = hunt.sample
    if len(sample.frame) < 2 * hunt.rule.min_rows:
        return []
    min_rows = max(round(hunt.rule.min_rows * sample.rate), 2)

    def cut(name: str) -> list[Feature]:
        return list(binned(sample.frame[name], min_rows))

    def search(kind: Kind, values: Array) -> list[_Lead]:
        if sample.objects.weight is not None:
            values = values * sample.objects.weight[: len(values)]
        sizes = np.abs(values[values != 0])
        cap = np.quantile(sizes, _CLIP) if len(sizes) else 0.0  # or a rule would bend around a single outlier
        searcher = Search(features, np.clip(values, -cap, cap))
        found = searcher.distinct(_MOST[kind], every_pair=kind == "regressed")
        return [_Lead(kind, searcher.where(one), searcher.cost(one.conditions)) for one in found]

    with ThreadPoolExecutor(WORKERS) as pool:
        features = [f for made in pool.map(cut, honest_features(sample.frame, names, sample.objects)) for f in made]
        return [lead for leads in pool.map(lambda pair: search(*pair), _signals(hunt)) for lead in leads]


def _signals(hunt: Hunt) -> Iterator[tuple[Kind, Array]]:
    """For each kind, a per-row number whose mean is above zero just in the slices of that kind."""

    def losses(objects: Objects) -> list[Array]:
        return [model["loss"] for model in objects.models][:: -1 if hunt.mirrored else 1]

    plain = hunt.sample.uniform().objects or hunt.sample.objects
    mean, *rest = map(plain.mean, losses(plain))
    ratio = mean / rest[0] if rest and rest[0] else 1.0
    if rest:
        (new, old), (relative, absolute) = losses(hunt.sample.objects), hunt.rule.allowed
        # When everything got worse, a slice must stand out from that.
        yield (
            "regressed",
            new
            - old
            - max(relative or (0 if absolute else 0.1), ratio - 1) * np.maximum(old, hunt.rule.least(rest[0]))
            - absolute,
        )
    if hunt.describes:
        new, *others = losses(plain.take(slice(_DESCRIBED_ROWS)))
        yield "weak", new - _WEAK * mean
        yield "strong", (_BETTER * min(ratio, 1) * others[0] if others else _STRONG * mean) - new
