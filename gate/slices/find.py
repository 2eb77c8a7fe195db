"""Searches a sample for slices, then measures the best of them on all the rows."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from gate.core.context import Context
from gate.core.objects import Array, Objects
from gate.data.sample import Sample
from gate.data.table import WORKERS
from gate.slices.confirm import Kind, Limit, Slice, among_groups, confirmed, is_churn, is_modest
from gate.slices.features import Feature, binned, honest_features
from gate.slices.recount import Recount
from gate.slices.search import SURE, Search
from gate.tasks.layout import Layout

_MOST = {"regressed": 5, "weak": 3, "strong": 3}
_DESCRIBED_ROWS = 30_000
_WEAK, _STRONG, _BETTER = 1.5, 0.67, 0.9
_CLIP = 0.995
_USUAL_RISE = 0.15


@dataclass(frozen=True)
class Hunt:
    """One search: the rows that it covers, and the rule that says what counts as a regression."""

    layout: Layout
    sample: Sample
    recount: Recount
    rule: Limit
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


def find_slices(hunt: Hunt, context: Context) -> list[Slice]:
    """The slices, strongest first, and last the searched rows as a whole if they regressed."""
    found = _hunt(hunt)
    if hunt.rule.allow_churn and any(is_modest(piece, context) for piece in found):
        gains = _hunt(replace(hunt, mirrored=True, describes=False))
        return [replace(piece, churn=is_churn(piece, gains, context)) for piece in found]
    return found


def _hunt(hunt: Hunt) -> list[Slice]:
    leads, order = [_Lead("regressed", {}, 0.0), *_leads(hunt)], -1 if hunt.mirrored else 1
    groups = [lead.where for lead in leads]

    def losses(objects: Objects) -> list[Array]:
        return [model["loss"] for model in objects.models][::order]

    plain = hunt.recount(groups, losses, weighted=False) if hunt.layout.weight else [None] * len(leads)
    measured: list[Slice] = []
    for lead, own, unweighted in zip(leads, hunt.recount(groups, losses), plain, strict=True):
        if own:
            piece = Slice(lead.kind, lead.where, own, lead.cost, unweighted)
            measured.append(among_groups(piece, measured[0]) if hunt.layout.group and lead.where else piece)
    return confirmed(measured, hunt.rule)


def _leads(hunt: Hunt) -> list[_Lead]:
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
        rules = [hunt.rule, *[replace(hunt.rule, relative=_USUAL_RISE)] * (hunt.rule.relative > _USUAL_RISE)]
        leads: list[_Lead] = []
        for rule, factor in product(
            rules if hunt.layout.models == 2 else (), [1.0] if weight is None else [1.0, weight]
        ):
            found = search("regressed", _excess(hunt, rule) * factor)
            if any(lead.sure for lead in found):
                return found
            leads = leads or found
        return leads

    with ThreadPoolExecutor(WORKERS) as pool:
        names = honest_features(sample.frame, hunt.layout.features, sample.objects)
        features = [feature for made in pool.map(cut, names) for feature in made]
        searches = [pool.submit(regressed), *(pool.submit(search, *pair) for pair in _standouts(hunt))]
        return [lead for done in searches for lead in done.result()]


def _losses(hunt: Hunt, objects: Objects) -> list[Array]:
    return [model["loss"] for model in objects.models][:: -1 if hunt.mirrored else 1]


def _means(hunt: Hunt) -> list[float]:
    plain = hunt.sample.uniform().objects or hunt.sample.objects
    return [plain.mean(loss) for loss in _losses(hunt, plain)]


def _excess(hunt: Hunt, rule: Limit) -> Array:
    """Each row's rise beyond the limit. When everything got worse, a slice must stand out from that instead."""
    (new, old), (relative, absolute), means = (
        _losses(hunt, hunt.sample.objects),
        (rule.relative, rule.absolute),
        _means(hunt),
    )
    margin = max(relative or (0 if absolute else 0.1), means[0] / means[1] - 1 if means[1] else 0)
    excess: Array = new - old - margin * np.maximum(old, rule.least) - absolute
    return excess


def _standouts(hunt: Hunt) -> Iterator[tuple[Kind, Array]]:
    """For weak and for strong slices, a per-row number whose mean is above zero just in those."""
    if hunt.describes:
        (new, *old), (mean, *rest) = _losses(hunt, hunt.sample.uniform(_DESCRIBED_ROWS).objects), _means(hunt)
        yield "weak", new - _WEAK * mean
        yield "strong", (_BETTER * min(mean / (rest[0] or mean or 1), 1) * old[0] if old else _STRONG * mean) - new
