"""Searches a sample for the groups that are worth measuring on all the rows."""

import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Literal

import numpy as np

from gate.core.objects import Array, Objects, signed_error
from gate.data.table import WORKERS
from gate.slices.disagreement import disagreement
from gate.slices.recount import Where
from gate.slices.search import SURE, Search
from gate.slices.space import SearchSpace

Kind = Literal["regressed", "shifted", "weak", "strong"]
_ENOUGH_ROWS = 30_000
_WEAK, _STRONG, _BETTER = 1.5, 0.67, 0.9
_USUAL_RISE = 0.15


@dataclass(frozen=True)
class Limit:
    """What counts as a regression."""

    relative: float
    absolute: float
    least: float
    most: float
    """The smallest and the largest loss that an increase is relative to."""
    shift: float | None
    """How much further the mean prediction may lie from the mean target, in typical errors."""

    def base(self, loss: float) -> float:
        return min(max(loss, self.least), self.most)


@dataclass(frozen=True)
class Proposal:
    kind: Kind
    where: Where
    cost: float
    """The log of the number of groups that could have been proposed in its place. P-values are multiplied by that."""
    blind_cost: float | None = None
    """The much smaller cost, for a group that was chosen without looking at which model is better."""
    p_value: float | None = None
    """Of its rise in loss, where the search has a test of its own."""


def proposals(space: SearchSpace, limit: Limit, *, describe: bool) -> list[Proposal]:
    """The groups that may have regressed and, if asked to describe the model, those where it is weak or strong."""
    searches: list[Callable[[], Iterable[Proposal]]] = []
    if space.sample.objects.baseline is not None:
        small = len(space.sample.frame) <= _ENOUGH_ROWS  # a larger table has evidence to spare
        searches += [partial(_by_loss, space, limit), *[partial(_by_disagreement, space)] * small]
        searches += [] if limit.shift is None else [partial(_by_shift, space, limit.shift)]
    tries = len(searches)
    searches += [partial(_standouts, space)] * describe
    with ThreadPoolExecutor(WORKERS) as pool:
        found = [one for some in pool.map(lambda search: list(search()), searches) for one in some]
    return [replace(one, cost=one.cost + math.log(min(tries, 2) or 1)) for one in found]  # the searches share the level


def _standouts(space: SearchSpace) -> list[Proposal]:
    """Strong is beside the baseline if there is one, else beside the candidate's own mean."""
    objects = space.sample.uniform(_ENOUGH_ROWS).objects
    if not len(objects):
        return []
    (new, *old), (mean, *rest) = _losses(objects), map(objects.mean, _losses(objects))
    better = _BETTER * min(mean / (rest[0] or mean or 1), 1) * old[0] if old else _STRONG * mean
    signals: dict[Kind, Array] = {"weak": new - _WEAK * mean, "strong": better - new}
    return [one for kind, signal in signals.items() for one, _ in _search(space, kind, _clipped(signal), 3)]


def _losses(objects: Objects) -> list[Array]:
    return [model["loss"] for model in objects.models]


def _clipped(signal: Array) -> Array:
    """So that a rule does not bend around a single outlier."""
    cap = np.quantile(np.abs(signal), 0.995)
    return np.clip(signal, -cap, cap) if cap else signal


def _search(
    space: SearchSpace, kind: Kind, signal: Array, most: int, *, pairs: bool = False
) -> list[tuple[Proposal, float]]:
    """Groups in which the signal's mean is surely above zero, each with its score."""
    search = Search(space.features, signal)
    found = search.distinct(most, every_pair=pairs)
    return [(Proposal(kind, search.where(one), search.cost(one.conditions)), one.score) for one in found]


def _by_loss(space: SearchSpace, limit: Limit) -> list[Proposal]:
    """A row's signal is its rise beyond the limit. When everything got worse, a group must stand out from that."""
    objects = space.sample.objects
    plain = space.sample.uniform().objects or objects
    (new, old), (mean, baseline_mean) = _losses(objects), map(plain.mean, _losses(plain))
    everywhere = mean / baseline_mean - 1 if baseline_mean else 0.0
    base = np.clip(old, limit.least, limit.base(np.quantile(old, 0.999)))  # or one absurd target would hide a group
    # Against a high margin, or with uneven weights, little evidence may be left. So those are tried only first.
    stated = limit.relative or (0 if limit.absolute else 0.1)
    margins = [max(stated, everywhere), max(min(stated, _USUAL_RISE), everywhere / 2)]
    weights = [1.0] if objects.weight is None else [1.0, objects.weight]
    first: list[Proposal] = []
    for margin, weight in product(dict.fromkeys(margins), weights):
        found = _search(space, "regressed", (new - old - margin * base - limit.absolute) * weight, 5, pairs=True)
        if any(score > SURE for _, score in found):
            return [one for one, _ in found]
        first += [one for one, _ in found[: 1 if first else None]]
    return first


def _by_disagreement(space: SearchSpace) -> list[Proposal]:
    """How far the models lie apart does not say which is better. So a group that is chosen by that alone has had no
    chance to be lucky, and its test pays for none of the groups that the search tried.
    """
    distance = disagreement(*space.sample.objects.models)
    found = _search(space, "regressed", distance - 2 * distance.mean(), 2, pairs=True)
    shares = (0.8, 0.2)  # of this search's part of the level
    return [
        replace(one, blind_cost=-math.log(share / 2))
        for (one, score), share in zip(found, shares, strict=False)
        if score > 0
    ]


def _by_shift(space: SearchSpace, limit: float) -> Iterator[Proposal]:
    """Groups whose predictions moved up or down by more than those of the table did."""
    objects = space.sample.uniform(_ENOUGH_ROWS).objects
    if len(objects):
        new, old = map(signed_error, objects.models)
        moved, margin = _clipped(old - new) - np.median(old - new), limit * np.abs(old).mean()
        for side in (1, -1):
            yield from (one for one, score in _search(space, "shifted", side * moved - margin, 1) if score > 0)
