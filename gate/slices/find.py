"""Searches a sample for slices, then measures the best of them on all the rows."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gate.checks import find
from gate.checks.slices import SlicesRule
from gate.data.table import WORKERS, Table
from gate.objects import Array
from gate.policy.rule import Rule
from gate.scan.layout import Sample
from gate.scan.measure import Scan
from gate.scan.scopes import Bound, Scope
from gate.slices.confirm import Kind, Slice
from gate.slices.features import Feature, binned, honest_features
from gate.slices.search import Search

LEVEL = 0.01
"""A slice is reported when its corrected p-value is below this, or below the rule's level if that is higher."""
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


@dataclass(frozen=True)
class _Lead:
    kind: Kind
    where: Mapping[str, Any]
    cost: float


def find_slices(table: Table, scan: Scan, hunts: Sequence[Hunt]) -> list[list[Slice]]:
    """For each hunt its slices, strongest first, and last the hunt's rows as a whole if they regressed."""
    leads = [[_Lead("regressed", {}, 0.0), *_leads(hunt, scan.layout.features)] for hunt in hunts]
    loss = find("loss", scan.layout.task.kind)
    assert loss is not None
    scopes = [
        Scope(rules=[Bound(loss, Rule(min=0))], where=_both(hunt.scope.where, lead.where), outside=hunt.scope.outside)
        for hunt, found in zip(hunts, leads, strict=True)
        for lead in found
    ]
    sums = replace(scan, scopes=scopes, samples=None).run(table).sums
    places = iter(range(len(scopes)))
    measured = [
        [
            Slice(lead.kind, lead.where, sums[i, 0].moments(), lead.cost)
            for lead in found
            if (i := next(places), 0) in sums
        ]
        for found in leads
    ]
    return [
        _confirmed(pieces, hunt.rule, scan.context.typical_loss) for hunt, pieces in zip(hunts, measured, strict=True)
    ]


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
        searcher = Search(features, np.clip(values, -cap, cap), min_rows)
        found = searcher.distinct(_MOST[kind], every_pair=kind == "regressed")
        return [_Lead(kind, searcher.where(one), searcher.cost(one.conditions)) for one in found]

    with ThreadPoolExecutor(WORKERS) as pool:
        features = [f for made in pool.map(cut, honest_features(sample.frame, names, sample.objects)) for f in made]
        return [lead for leads in pool.map(lambda pair: search(*pair), _signals(hunt)) for lead in leads]


def _signals(hunt: Hunt) -> Iterator[tuple[Kind, Array]]:
    """For each kind, a per-row number whose mean is above zero just in the slices of that kind."""
    plain = hunt.sample.uniform().objects
    if not len(plain):
        plain = hunt.sample.objects
    mean, *rest = (plain.mean(model["loss"]) for model in plain.models)
    ratio = mean / rest[0] if rest and rest[0] else 1.0
    if (baseline := hunt.sample.objects.baseline) is not None:
        # When everything got worse, a slice must stand out from that.
        relative, absolute = hunt.rule.allowed
        yield (
            "regressed",
            hunt.sample.objects.candidate["loss"] - max(1 + max(relative, 0.1), ratio) * baseline["loss"] - absolute,
        )
    if hunt.describes:
        few = plain.take(slice(_DESCRIBED_ROWS))
        loss = few.candidate["loss"]
        yield "weak", loss - _WEAK * mean
        yield (
            "strong",
            (_STRONG * mean if few.baseline is None else _BETTER * min(ratio, 1) * few.baseline["loss"]) - loss,
        )


def chance(piece: Slice, whole: Slice) -> float:
    """The corrected p-value of "this slice is nothing special"."""
    if piece.kind == "regressed":
        return piece.test_rise("").p_value
    if piece.kind == "weak":
        return piece.test("", [1], whole.loss).p_value
    if whole.baseline_loss is None:
        return piece.test("", [-1], -whole.loss).p_value
    return piece.test("", [-1, min(whole.loss / whole.baseline_loss, 1) if whole.baseline_loss else 1]).p_value


def _confirmed(pieces: list[Slice], rule: SlicesRule, typical_loss: float) -> list[Slice]:
    if not pieces:
        return []
    whole, level = pieces[0], max(LEVEL, rule.min_p_value or 0)

    def matters(piece: Slice) -> bool:
        if piece.kind != "regressed":
            return chance(piece, whole) < LEVEL
        if piece.baseline_loss is None or chance(piece, whole) >= level:
            return False
        if not piece.where or not whole.baseline_loss:
            return True
        large = piece.increase(rule.min_loss * typical_loss) > min(rule.allowed[0], 0.1)
        return large and (whole.rise <= 0 or piece.test_rise("", whole.rise / whole.baseline_loss).p_value < 1)

    order = [*(piece for piece in pieces[1:] if piece.rows >= rule.min_rows), whole]
    return [replace(piece, p_value=chance(piece, whole)) for piece in order if matters(piece)]
