"""Searches a sample for slices, then measures the best of them on all the rows."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from gate.checks import find
from gate.checks.base import Context
from gate.checks.slices import SlicesRule
from gate.core.objects import Array, Objects
from gate.data.sample import Sample
from gate.data.table import WORKERS, Table
from gate.engine.scan import Scan
from gate.engine.scopes import Bound, Scope
from gate.policy.rule import Rule
from gate.slices.confirm import Kind, Slice, among_groups, confirmed, is_churn, is_modest
from gate.slices.features import Feature, binned, honest_features
from gate.slices.search import SURE, Search
from gate.stats.moments import Moments, Sums

_MOST = {"regressed": 5, "weak": 3, "strong": 3}
_DESCRIBED_ROWS = 30_000
_WEAK, _STRONG, _BETTER = 1.5, 0.67, 0.9
_CLIP = 0.995
_USUAL_RISE = 0.15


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
    sure: bool = False


def find_slices(table: Table, scan: Scan, hunts: Sequence[Hunt]) -> list[list[Slice]]:
    """For each hunt its slices, strongest first, and last the hunt's rows as a whole if they regressed."""
    context, found = scan.context, _hunt(table, scan, hunts)
    doubts = [
        i for i, hunt in enumerate(hunts) if hunt.rule.allow_churn and any(is_modest(s, context) for s in found[i])
    ]
    mirrors = _hunt(table, scan, [replace(hunts[i], mirrored=True, describes=False) for i in doubts])
    for index, gains in zip(doubts, mirrors, strict=True):
        found[index] = [replace(piece, churn=is_churn(piece, gains, context)) for piece in found[index]]
    return found


def _hunt(table: Table, scan: Scan, hunts: Sequence[Hunt]) -> list[list[Slice]]:
    if not hunts:
        return []
    loss = find("loss", scan.layout.task.kind)
    assert loss is not None
    leads = [
        (index, lead) for index, hunt in enumerate(hunts) for lead in (_Lead("regressed", {}, 0.0), *_leads(hunt, scan))
    ]
    rules = [Bound(loss, Rule(min=0))]
    scopes = [replace(hunts[i].scope, rules=rules, where=_both(hunts[i].scope.where, lead.where)) for i, lead in leads]
    confirming = replace(scan, scopes=scopes, samples=None)
    sums = confirming.run(table).sums
    plain = replace(confirming, weighted=False).run(table).sums if scan.layout.weight else {}
    measured: list[list[Slice]] = [[] for _ in hunts]
    for place, (index, lead) in enumerate(leads):
        if (place, 0) in sums:
            own, unweighted = (_moments(found[place, 0], hunts[index]) if found else None for found in (sums, plain))
            assert own is not None
            piece = Slice(lead.kind, lead.where, own, lead.cost, unweighted)
            measured[index].append(
                among_groups(piece, measured[index][0]) if scan.layout.group and lead.where else piece
            )
    return [confirmed(pieces, hunt.rule, scan.context) for hunt, pieces in zip(hunts, measured, strict=True)]


def _moments(sums: Sums, hunt: Hunt) -> Moments:
    found = sums.moments()
    return replace(found, mean=found.mean[::-1], covariance=found.covariance[::-1, ::-1]) if hunt.mirrored else found


def _both(outer: Mapping[str, Any], inner: Mapping[str, Any]) -> dict[str, Any]:
    """Two conditions on one column are joined as not (not one or not the other)."""
    shared = {name: {"not": [{"not": outer[name]}, {"not": inner[name]}]} for name in inner if name in outer}
    return {**outer, **inner, **shared}


def _leads(hunt: Hunt, scan: Scan) -> list[_Lead]:
    sample, weight = hunt.sample, hunt.sample.objects.weight
    if len(sample.frame) < 2 * hunt.rule.min_rows:
        return []
    min_rows = max(round(hunt.rule.min_rows * sample.rate), 2)

    def cut(name: str) -> list[Feature]:
        return list(binned(sample.frame[name], min_rows))

    def search(kind: Kind, values: Array) -> list[_Lead]:
        sizes = np.abs(values[values != 0])
        cap = np.quantile(sizes, _CLIP) if len(sizes) else 0.0  # or a rule would bend around a single outlier
        searcher = Search(features, np.clip(values, -cap, cap))
        found = searcher.distinct(_MOST[kind], every_pair=kind == "regressed")
        return [_Lead(kind, searcher.where(one), searcher.cost(one.conditions), one.score > SURE) for one in found]

    def regressed() -> list[_Lead]:
        """Until something is sure: against a high limit, or with uneven weights, little evidence may be left."""
        rules = [hunt.rule, *[SlicesRule(max=_USUAL_RISE)] * (hunt.rule.allowed[0] > _USUAL_RISE)]
        leads: list[_Lead] = []
        for rule, factor in product(
            rules if scan.layout.models == 2 else (), [1.0] if weight is None else [1.0, weight]
        ):
            found = search("regressed", _excess(hunt, rule, scan.context) * factor)
            if any(lead.sure for lead in found):
                return found
            leads = leads or found
        return leads

    with ThreadPoolExecutor(WORKERS) as pool:
        names = honest_features(sample.frame, scan.layout.features, sample.objects)
        features = [feature for made in pool.map(cut, names) for feature in made]
        searches = [pool.submit(regressed), *(pool.submit(search, *pair) for pair in _standouts(hunt))]
        return [lead for done in searches for lead in done.result()]


def _losses(hunt: Hunt, objects: Objects) -> list[Array]:
    return [model["loss"] for model in objects.models][:: -1 if hunt.mirrored else 1]


def _means(hunt: Hunt) -> list[float]:
    plain = hunt.sample.uniform().objects or hunt.sample.objects
    return [plain.mean(loss) for loss in _losses(hunt, plain)]


def _excess(hunt: Hunt, rule: SlicesRule, context: Context) -> Array:
    """Each row's rise beyond the limit. When everything got worse, a slice must stand out from that instead."""
    (new, old), (relative, absolute), means = _losses(hunt, hunt.sample.objects), rule.allowed, _means(hunt)
    margin = max(relative or (0 if absolute else 0.1), means[0] / means[1] - 1 if means[1] else 0)
    excess: Array = new - old - margin * np.maximum(old, rule.least(context.typical_loss)) - absolute
    return excess


def _standouts(hunt: Hunt) -> Iterator[tuple[Kind, Array]]:
    """For weak and for strong slices, a per-row number whose mean is above zero just in those."""
    if hunt.describes:
        (new, *old), (mean, *rest) = _losses(hunt, hunt.sample.uniform(_DESCRIBED_ROWS).objects), _means(hunt)
        yield "weak", new - _WEAK * mean
        yield "strong", (_BETTER * min(mean / (rest[0] or mean or 1), 1) * old[0] if old else _STRONG * mean) - new
