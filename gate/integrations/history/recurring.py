"""Which slices and worst objects persist, appeared or are gone."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile, zip_longest
from typing import Any, Generic, Literal, TypeVar

from gate.core.wording import counted, figure
from gate.integrations.history.digest import Digest
from gate.integrations.history.trends import same_data
from gate.policy.values import listed
from gate.policy.where import describe

T = TypeVar("T")
_BOUNDS = {"min", "max", "above", "below"}


@dataclass(frozen=True)
class Recurrence(Generic[T]):
    item: T
    state: Literal["persists", "appeared", "gone"]
    runs: int
    """In how many runs in a row it was seen."""


@dataclass(frozen=True)
class _Slice:
    kind: str
    where: dict[str, Any]
    name: str
    loss: float | None


def slice_sentences(runs: Sequence[Digest]) -> list[str]:
    searched = [run for run in runs if run.slices is not None]
    sentences: dict[str, str] = {}
    recurrences = _recurrences([_slices(run) for run in searched], _same_slice)
    for found in sorted(recurrences, key=lambda found: (found.item.kind, found.state == "gone")):
        if found.state == "gone":
            news = _gone(found, *searched[-2:])
        else:
            news = "appeared in the latest run" if found.state == "appeared" else f"persists ({found.runs} runs)"
        # A slice that regressed is not told again as weak.
        sentences.setdefault(found.item.name, f"{found.item.kind}: {found.item.name} {news}")
    return list(sentences.values())


def _slices(run: Digest) -> list[_Slice]:
    pairs = zip_longest(run.slices or (), run.slice_details, fillvalue=None)
    return [_Slice(*piece, *(details or (describe(piece[1]), None))) for piece, details in pairs if piece]


def _gone(found: Recurrence[_Slice], before: Digest, after: Digest) -> str:
    """A slice is found by a comparison, so it can vanish while its own loss stays."""
    piece, latest = found.item, _slices(after)
    if piece.kind == "weak":
        return "is no longer among the weakest"
    if not _same_baseline(before, after):
        loss = next((other.loss for other in latest if other.where == piece.where), None)
        moved = f"is no longer flagged, but the {'baseline' if same_data(before, after) else 'data'} changed"
        if loss is None or piece.loss is None:
            return f"{moved}, so it may be no better"
        return f"{moved}; its own loss went from {figure(piece.loss)} to {figure(loss)}"
    if any(other.kind == "regressed" for other in latest):  # the search names only the worst few
        return "is no longer among the most regressed"
    return f"was fixed after {counted(found.runs, 'run')}"


def _same_baseline(left: Digest, right: Digest) -> bool:
    losses = [run.points["loss"].baseline if "loss" in run.points else None for run in (left, right)]
    return bool(same_data(left, right)) and losses[0] is not None and losses[0] == losses[1]


def worst_objects(runs: Sequence[Digest]) -> list[Recurrence[str]]:
    """Without an id, a row's number means the same only in the same data."""
    last = next((run for run in reversed(runs) if run.worst), runs[-1])
    alike = [run for run in runs if run.worst and run.id_column == last.id_column]
    return list(_recurrences([r.worst for r in alike if r.id_column != "row" or same_data(r, last)], operator.eq))


def _recurrences(seen: Sequence[Sequence[T]], same: Callable[[T, T], bool]) -> Iterator[Recurrence[T]]:
    def streak(item: T, runs: Sequence[Sequence[T]]) -> int:
        return len(list(takewhile(lambda run: any(same(item, other) for other in run), reversed(runs))))

    if len(seen) < 2:
        return
    for item in seen[-2]:
        if not streak(item, seen):
            yield Recurrence(item, "gone", streak(item, seen[:-1]))
    for item in seen[-1]:
        runs = streak(item, seen)
        yield Recurrence(item, "persists" if runs > 1 else "appeared", runs)


def _same_slice(left: _Slice, right: _Slice) -> bool:
    """A search draws its borders a little differently each time, and may add a column to narrow them."""
    shared = left.where.keys() & right.where.keys()
    nested = len(shared) == min(len(left.where), len(right.where))
    return left.kind == right.kind and nested and all(_overlap(left.where[n], right.where[n]) for n in shared)


def _overlap(left: Any, right: Any) -> bool:
    return any(_meet(one, other) for one in listed(left) for other in listed(right))


def _meet(left: Any, right: Any) -> bool:
    if not isinstance(left, dict):
        return _meet(right, left) if isinstance(right, dict) else bool(left == right)
    if "not" in left:
        return (isinstance(right, dict) and "not" in right) or not _overlap(left["not"], right)
    if not left.keys() <= _BOUNDS or (isinstance(right, dict) and not right.keys() <= {"not", *_BOUNDS}):
        return bool(left == right)  # words of a text, or parts of a date
    if not isinstance(right, dict):
        right = {"min": right, "max": right}
    elif "not" in right:
        return _meet(right, left)
    try:
        return _reaches(left, right) and _reaches(right, left)
    except TypeError:  # a missing value, or a column that changed its type
        return False


def _reaches(lower: dict[str, Any], upper: dict[str, Any]) -> bool:
    """Whether the start of one range lies before the end of the other."""
    return all(
        lower[start] <= upper[end] if (start, end) == ("min", "max") else lower[start] < upper[end]
        for start in lower.keys() & {"min", "above"}
        for end in upper.keys() & {"max", "below"}
    )
