"""How a search gets exact figures for the groups that it found in a sample."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from gate.core.objects import Array, Objects
from gate.stats.moments import Sums

Where = Mapping[str, Any]
Terms = Callable[[Objects], Sequence[Array]]


class Recount(Protocol):
    def __call__(self, groups: Sequence[Where], terms: Terms, *, weighted: bool = True) -> list[Sums | None]:
        """The sums of the terms over all the rows of each group; None for a group without rows."""
