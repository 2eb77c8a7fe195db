"""Which weak slices and worst objects persist, appeared or were fixed."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, Literal, TypeVar

from gate.integrations.history.digest import Digest
from gate.integrations.history.trends import same_data
from gate.policy.values import listed
from gate.policy.where import describe

T = TypeVar("T")


@dataclass(frozen=True)
class Fate:
    name: str
    state: Literal["persists", "appeared", "fixed"]
    runs: int
    """In how many runs in a row it was seen."""


def slice_fates(runs: Sequence[Digest]) -> list[Fate]:
    searched = [run.slices for run in runs if run.slices is not None]
    return list(_fates(searched, _same_slice, lambda piece: f"{piece[0]}: {describe(piece[1])}"))


def object_fates(runs: Sequence[Digest]) -> list[Fate]:
    """Without an id, a row's number means the same only in the same data."""
    last = next((run for run in reversed(runs) if run.worst), runs[-1])
    alike = [run for run in runs if run.worst and run.id_column == last.id_column]
    return list(_fates([r.worst for r in alike if r.id_column != "row" or same_data(r, last)], operator.eq, str))


def _fates(seen: Sequence[Sequence[T]], same: Callable[[T, T], bool], name: Callable[[T], str]) -> Iterator[Fate]:
    def streak(item: T, runs: Sequence[Sequence[T]]) -> int:
        return len(list(takewhile(lambda run: any(same(item, other) for other in run), reversed(runs))))

    if len(seen) < 2:
        return
    for item in seen[-1]:
        runs = streak(item, seen)
        yield Fate(name(item), "persists" if runs > 1 else "appeared", runs)
    for item in seen[-2]:
        if not streak(item, seen):
            yield Fate(name(item), "fixed", streak(item, seen[:-1]))


def _same_slice(left: tuple[str, dict[str, Any]], right: tuple[str, dict[str, Any]]) -> bool:
    """A search draws its borders a little differently each time, and may add a column to narrow them."""
    shared = left[1].keys() & right[1].keys()
    nested = len(shared) == min(len(left[1]), len(right[1]))
    return left[0] == right[0] and nested and all(_overlap(left[1][name], right[1][name]) for name in shared)


def _overlap(left: Any, right: Any) -> bool:
    return any(_meet(one, other) for one in listed(left) for other in listed(right))


def _meet(left: Any, right: Any) -> bool:
    if not isinstance(left, dict):
        return _meet(right, left) if isinstance(right, dict) else bool(left == right)
    if "not" in left:
        return (isinstance(right, dict) and "not" in right) or not _overlap(left["not"], right)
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
