"""Per-object errors: all that the checks know about a task."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Errors = dict[str, Array]
"""One model's numbers, one for each object. Every task gives:

- `loss`: never negative, lower is better;
- `residual`: the loss with a sign.

Tasks with a target add `prediction`, and `error`, whose mean is zero for a sound model. Any task may add more.
"""


def signed_error(model: Errors) -> Array:
    return model.get("error", model["residual"])


@dataclass(frozen=True)
class Comparison:
    """Which of a task's named models is judged, and against which."""

    candidate: str
    baseline: str | None = None
    reruns: tuple[str, ...] = ()
    """Other runs of the baseline's pipeline. They show how much retraining alone changes."""

    @property
    def names(self) -> list[str]:
        """In the order of `Objects.runs`."""
        return [self.candidate, *filter(None, [self.baseline]), *self.reruns]


EVERY_ARRAY = "*"
CANDIDATE, BASELINE, RERUN = "candidate", "baseline", "rerun "


def model_names(*, baseline: bool, reruns: int = 0, candidates: Sequence[str] = (CANDIDATE,)) -> list[str]:
    """What a task calls its models: the candidates, then `baseline`, then `rerun 1`, `rerun 2` and so on."""
    return [*candidates, *[BASELINE] * baseline, *(f"{RERUN}{number + 1}" for number in range(reruns))]


def comparisons_of(names: Collection[str]) -> list[Comparison]:
    """One for each candidate among names that `model_names` gave."""
    baseline, reruns = BASELINE if BASELINE in names else None, tuple(n for n in names if n.startswith(RERUN))
    return [Comparison(name, baseline, reruns) for name in names if name not in (BASELINE, *reruns)]


@dataclass(frozen=True)
class Objects:
    """The objects as the models of one comparison see them."""

    candidate: Errors
    baseline: Errors | None
    shared: dict[str, Array]
    """What both models share: `key` (a hash that does not depend on row order), and where the table has them,
    `target`, `weight`, `group` (a hash) and `crossed` (a column of hashes for each further grouping)."""
    reruns: Sequence[Errors] = ()

    def __len__(self) -> int:
        return len(next(iter((self.candidate or self.shared).values())))

    @property
    def models(self) -> list[Errors]:
        return [self.candidate] if self.baseline is None else [self.candidate, self.baseline]

    @property
    def runs(self) -> list[Errors]:
        """The candidate, the baseline and its reruns."""
        return [*self.models, *self.reruns]

    @property
    def weight(self) -> Array | None:
        return self.shared.get("weight")

    @property
    def group(self) -> Array | None:
        return self.shared.get("group")

    @property
    def groupings(self) -> list[Array]:
        """Each way in which the objects fall into groups that are not independent."""
        return [] if self.group is None else [self.group, *np.transpose(self.shared.get("crossed", []))]

    def with_rerun(self, place: int) -> "Objects":
        """With that rerun in the candidate's place."""
        return Objects(self.reruns[place], self.baseline, self.shared)

    @property
    def rise(self) -> Array:
        """How much each object's loss rose against the baseline."""
        assert self.baseline is not None
        rise: Array = self.candidate["loss"] - self.baseline["loss"]
        return rise

    def mean(self, values: Array) -> float:
        return float(values.mean() if self.weight is None else values @ self.weight / self.weight.sum())

    def take(self, rows: Array | slice) -> "Objects":
        return self._each(lambda arrays: {name: array[rows] for name, array in arrays.items()})

    def only(self, names: Collection[str]) -> "Objects":
        """Without the arrays that are not named. Weights and groups always stay.

        Views are copied, since a view of one column keeps its whole batch in memory.
        """
        kept = {"weight", "group", "crossed", *names, *(["key"] if self.group is not None else [])}
        return self._each(
            lambda arrays: {
                n: np.require(array, requirements="O") for n, array in arrays.items() if kept & {n, EVERY_ARRAY}
            }
        )

    def independent(self) -> "Objects":
        """One object of each group, for the textbook tests that assume independence."""
        if self.group is None:
            return self
        order = np.argsort(self.shared["key"])
        return self.take(order[np.unique(self.group[order], return_index=True)[1]])

    def _each(self, change: Callable[[Errors], Errors]) -> "Objects":
        baseline = None if self.baseline is None else change(self.baseline)
        return Objects(change(self.candidate), baseline, change(self.shared), [*map(change, self.reruns)])


def concatenate(parts: Sequence[Objects]) -> Objects:
    """Joins the parts and empties them, one array at a time, so that memory does not double."""

    def joined(pieces: list[Errors]) -> Errors:
        return {name: np.concatenate([piece.pop(name) for piece in pieces]) for name in list(pieces[0])}

    if len(parts) == 1:
        return parts[0]
    baselines = [part.baseline for part in parts if part.baseline is not None]
    return Objects(
        joined([part.candidate for part in parts]),
        joined(baselines) if baselines else None,
        joined([part.shared for part in parts]),
        [joined(list(rerun)) for rerun in zip(*(part.reruns for part in parts), strict=True)],
    )
