"""A proposed group as all the table's rows show it, with tests that allow for the search."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gate.core.objects import Array, Objects, signed_error
from gate.slices.crossed import added_by_groupings
from gate.slices.propose import Proposal
from gate.slices.recount import Recount
from gate.stats.moments import Moments, Sums
from gate.stats.significance import Test
from gate.tasks.layout import Layout

METHOD = "self-normalised paired test, corrected for the search"
LOSS, BASELINE_LOSS, ERROR, BASELINE_ERROR, TYPICAL_ERROR = range(5)
"""The places of a slice's terms. Each rerun's loss and error follow."""
_GROSS = 0.5
_SUREST_GROUP = 9.0  # the z-score that a single group can reach, since some groups are odd by nature


@dataclass(frozen=True)
class Slice:
    proposal: Proposal
    moments: Moments
    unweighted: Moments | None = None
    borrowed: Moments | None = None
    """Other views of the same evidence, for where uneven weights or groups leave few independent units."""
    rest: Moments | None = None
    """Of all the other rows that were searched, if there are any."""

    @cached_property
    def mean(self) -> list[float]:
        return list(map(float, self.moments.mean))

    @property
    def rise(self) -> float:
        return self.mean[LOSS] - self.mean[BASELINE_LOSS]

    def increase(self) -> float:
        """Relative to the baseline's loss. Any loss is 100% more than none at all."""
        return self.rise / (self.mean[BASELINE_LOSS] or self.mean[LOSS] or 1.0)

    def of_reruns(self, term: int) -> list[float]:
        """Each rerun's mean `LOSS` or `ERROR`."""
        return self.mean[TYPICAL_ERROR + 1 + (term == ERROR) :: 2]

    def test(self, contrast: Mapping[int, float], offset: float = 0.0, cost: float | None = None) -> Test:
        """Tests that a combination of the terms' means is not above the offset, by sum(x) / sqrt(sum(x^2))."""
        if self.proposal.p_value is not None:
            return Test("test against the series that improved most", None, self.proposal.p_value)
        searched = self.proposal.cost if cost is None else cost
        own = min(searched, self.proposal.blind_cost or math.inf)
        # A group that was chosen for its noise is not like the others, so the view that assumes so pays in full.
        views = [(self.moments, own), (self.unweighted, own), (self.borrowed, searched)]
        scores = [(_z(view, contrast, offset), paid) for view, paid in views if view]
        tests = [
            Test(METHOD, z, min(math.erfc(z / math.sqrt(2)) / 2 * math.exp(min(paid, 700)) * len(scores), 1.0))
            for z, paid in scores
            if z > 0 and scores[0][0] >= 0
        ]
        return min(tests, key=lambda test: (test.p_value, -(test.statistic or 0)), default=Test(METHOD, None, 1.0))

    def test_rise(self, relative: float = 0.0, absolute: float = 0.0, base: float | None = None) -> Test:
        """`base` is what the relative part is a share of, if not the baseline's loss."""
        if base is not None and base != self.mean[BASELINE_LOSS]:
            return self.test({LOSS: 1, BASELINE_LOSS: -1}, absolute + relative * base)
        return self.test({LOSS: 1, BASELINE_LOSS: -1 - relative}, absolute)

    @property
    def rise_elsewhere(self) -> float:
        """The relative rise in the loss of the other rows."""
        new, old = (0.0, 0.0) if self.rest is None else self.rest.mean[[LOSS, BASELINE_LOSS]]
        return float(new / old - 1) if old > 0 else 0.0

    def test_beyond_the_rest(self) -> Test:
        """Tests that the loss rose by no larger a share than in the other rows, whose own share is uncertain too."""
        if self.rest is None:
            return Test(METHOD, None, 1.0)
        scale = self.mean[BASELINE_LOSS] / (self.rest.mean[BASELINE_LOSS] or math.inf)
        added = np.nan_to_num(self.rest.covariance) * scale**2
        views = {"moments": self.moments, "unweighted": self.unweighted, "borrowed": self.borrowed}
        wider: dict[str, Any] = {
            name: replace(view, covariance=view.covariance + added) for name, view in views.items() if view
        }
        return replace(self, **wider).test_rise(self.rise_elsewhere)


def _z(moments: Moments, contrast: Mapping[int, float], offset: float) -> float:
    """Negative without any excess, and zero where its variance is not known."""
    terms, weights, units = list(contrast), np.array(list(contrast.values())), moments.units
    excess = float(weights @ moments.mean[terms]) - offset
    variance = float(weights @ moments.covariance[np.ix_(terms, terms)] @ weights)
    if excess <= 0 or not math.isfinite(variance):
        return -1.0 if excess <= 0 else 0.0
    return excess / math.sqrt(excess**2 / units + max(variance, 0) * (units - 1) / units)


def confirm(proposals: Sequence[Proposal], recount: Recount, layout: Layout, *, allow_churn: bool) -> list[Slice]:
    """The searched rows as a whole, and then each proposal that has any rows."""
    proposals = [Proposal("regressed", {}, 0.0), *proposals]
    groups = [proposal.where for proposal in proposals]
    found = recount(groups, _terms)
    unweighted = recount(groups, _terms, weighted=False) if layout.weight else [None] * len(groups)
    slices, whole = [], found[0]
    for proposal, sums, plain in zip(proposals, found, unweighted, strict=True):
        if sums and whole:
            rest = whole - sums if whole.rows[0] > sums.rows[0] + 1 else None
            piece = Slice(
                proposal, sums.moments(), plain.moments() if plain else None, rest=rest.moments() if rest else None
            )
            # Groups have heavier tails than this view assumes. Retraining noise makes up for that. Without it, the
            # rise must be gross, and the slice's own groups count towards the variance.
            if rest and layout.is_grouped and layout.models == 2 and (allow_churn or piece.increase() >= _GROSS):
                view = _like_the_other_groups(sums, rest if allow_churn else whole, proposal.kind)
                piece = replace(piece, borrowed=view)
            slices.append(piece)
    return slices


def _terms(objects: Objects) -> list[Array]:
    new, old = objects.candidate, objects.baseline
    if old is None:
        return [new["loss"]]
    errors = [signed_error(new), signed_error(old), np.abs(signed_error(old))]
    return [new["loss"], old["loss"], *errors, *(t for run in objects.reruns for t in (run["loss"], signed_error(run)))]


def _like_the_other_groups(inside: Sums, outside: Sums, kind: str) -> Moments:
    """A few groups cannot show their own noise, so the variance between the table's other groups stands in."""
    rows, grouped, rest = inside.of_independent_rows(), inside.moments(), outside.moments()
    between = (rest.covariance - outside.of_independent_rows().covariance) * rest.units
    harder = max(rows.mean[BASELINE_LOSS] / (rest.mean[BASELINE_LOSS] or math.inf), 1)
    added = between * harder**2 / grouped.units
    if len(inside.buckets) > 1:
        terms = np.eye(len(rows.mean))
        first, second = (ERROR, BASELINE_ERROR) if kind == "shifted" else (LOSS, BASELINE_LOSS)
        added = added_by_groupings(inside, outside, terms[first] - terms[second], harder)
    covariance = rows.covariance + added
    return replace(rows, covariance=covariance, units=min(rows.units, _SUREST_GROUP**2 * grouped.units))
