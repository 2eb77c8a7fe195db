"""What the extreme rows have in common: values that are far more frequent among them than in the table."""

import math
from collections.abc import Sequence

import numpy as np

from gate.core.objects import Array
from gate.data.sample import Sample
from gate.explain.aggregates import Trait
from gate.explain.view import View
from gate.slices.columns import explanatory, in_words, span_bins, span_sums
from gate.slices.features import Feature

_RANDOM_ROWS = 4_000
_FEATURES = 50
_LEVEL = 0.01
_MOST = 3


def traits(view: View, sample: Sample, names: Sequence[str]) -> dict[str, list[Trait]]:
    """For each kind of extreme row, among the first features. At most a fifth of a small table counts as extreme."""
    random = np.arange(min(view.random, _RANDOM_ROWS))
    extremes = {name: rows[: view.random // 5] for name, rows in view.extremes.items()}
    taken = np.unique(np.concatenate([random, *extremes.values()]))
    objects = view.objects.take(taken)
    features = explanatory(Sample(view.frame[taken], objects, 1.0), view.layout, names[:_FEATURES], sample)
    found = {}
    for name, rows in extremes.items():
        places = np.searchsorted(taken, rows)
        units = len(rows) if objects.group is None else len(np.unique(objects.group[places]))
        level = math.log(max(len(features), 1) / _LEVEL)
        scored = filter(None, (_likeliest(own, places, len(random), units, level) for own in features if len(rows)))
        best: dict[str, Trait] = {}
        for _, column, trait in sorted(scored, key=lambda item: -item[0]):
            best.setdefault(column, trait)
        found[name] = list(best.values())[:_MOST]
    return found


def _likeliest(feature: Feature, rows: Array, random: int, units: int, level: float) -> tuple[float, str, Trait] | None:
    """The evidence is the binomial log-likelihood ratio, less the log of the number of runs that were tried."""
    from scipy.special import rel_entr

    counts = span_sums(feature, rows)
    share, usual = counts / len(rows), (span_sums(feature, slice(random)) + 1) / (random + 2)
    ratio = units * (rel_entr(share, usual) + rel_entr(1 - share, 1 - usual))
    evidence = np.where(share > usual, ratio, 0) - feature.scan.cost
    span = int(evidence.argmax())
    if evidence[span] <= level:
        return None
    trait = Trait(in_words(feature, span_bins(feature, span)), int(counts[span]), len(rows), float(usual[span]))
    return float(evidence[span]), feature.name, trait
