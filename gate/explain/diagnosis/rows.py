"""The rows that repairs are tried on, and the test of a repair on rows that it was not fitted to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from gate.core.objects import Array, Objects
from gate.slices.features import Feature
from gate.stats.moments import moments_of
from gate.stats.significance import standard_error

Outputs = Literal["numbers", "probabilities", "labels", "losses"]


@dataclass(frozen=True)
class Rows:
    """In random order."""

    kind: Outputs
    """`losses` is for tasks whose outputs the gate cannot change: each object's loss stands in for its output."""
    candidate: Array
    """Rows x outputs: a prediction or its quantiles, the probability of each class, or the number of a class."""
    baseline: Array
    """Likewise. Without a baseline it is the candidate again."""
    shared: dict[str, Array]
    """`weight`, `fold` (true or false), and where there are any, `group`, `target` and what the loss needs."""
    loss_of: Callable[[Array, dict[str, Array]], Array]
    """From outputs and `shared` to each row's loss."""
    features: Sequence[Feature] = ()
    classes: Sequence[str] = ()
    reruns: Sequence[Array] = ()
    """Each row's loss in other runs of the baseline's pipeline."""

    def __len__(self) -> int:
        return len(self.candidate)

    @property
    def weight(self) -> Array:
        return self.shared["weight"]

    @cached_property
    def loss(self) -> Array:
        return self.loss_of(self.candidate, self.shared)

    @cached_property
    def baseline_loss(self) -> Array:
        return self.loss_of(self.baseline, self.shared)

    @cached_property
    def rise(self) -> Array:
        rise: Array = self.loss - self.baseline_loss
        return rise

    @cached_property
    def gap(self) -> float:
        """The mean distance between the two models."""
        return self.mean(self.distance(self.candidate, self.baseline))

    @cached_property
    def halves(self) -> tuple["Rows", "Rows"]:
        return self.take(self.shared["fold"]), self.take(~self.shared["fold"])

    def take(self, chosen: Array) -> "Rows":
        rows = np.flatnonzero(chosen)
        return replace(
            self,
            candidate=self.candidate[rows],
            baseline=self.baseline[rows],
            shared={name: values[rows] for name, values in self.shared.items()},
            features=[replace(feature, codes=feature.codes[rows], members=None) for feature in self.features],
            reruns=[loss[rows] for loss in self.reruns],
        )

    def mean(self, values: Array) -> float:
        """A NumPy float, so that dividing by a mean of zero gives NaN and no error."""
        return np.float64(self.weight @ values / self.weight.sum())

    def error(self, values: Array) -> float:
        """The standard error of their mean."""
        return standard_error(moments_of([values], Objects({}, None, self.shared)).covariance, [1])

    def distance(self, outputs: Array, others: Array) -> Array:
        """For each row: the absolute difference, Hellinger's distance, or whether the labels differ."""
        if self.kind == "probabilities":
            return np.linalg.norm(np.sqrt(outputs) - np.sqrt(others), axis=1)  # type: ignore[no-any-return]
        found: Array = (outputs != others if self.kind == "labels" else np.abs(outputs - others)).mean(axis=1)
        return found


Change = Callable[[Rows], Array]
"""Gives the candidate's outputs, changed."""


def cross_fitted(rows: Rows, fit: Callable[[Rows], Change | None]) -> Array:
    """The candidate's outputs, each changed by what was fitted on the other half of the rows."""
    outputs, (first, second), fold = rows.candidate.copy(), rows.halves, rows.shared["fold"]
    for train, test, places in ((first, second, ~fold), (second, first, fold)):
        if len(train) and len(test) and (change := fit(train)):
            outputs[places] = change(test)
    return outputs
