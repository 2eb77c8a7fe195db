"""Arithmetic on many consecutive stretches of an array at once, such as the objects of thousands of segments."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from gate.core.objects import Array


@dataclass(frozen=True)
class Stretches:
    """Arguments named `values` have one entry for each element of the array."""

    sizes: Array
    """None is zero."""

    @classmethod
    def whole(cls, size: int) -> "Stretches":
        return cls(np.array([size]))

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def starts(self) -> Array:
        starts: Array = np.cumsum(self.sizes) - self.sizes
        return starts

    @cached_property
    def slices(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise([0, *np.cumsum(self.sizes).tolist()])]

    def of(self, places: Array) -> Array:
        """The stretch that each place is in."""
        return np.searchsorted(self.starts, places, "right") - 1

    def repeated(self, per_stretch: Array) -> Array:
        """Each stretch's entry, for each of its elements. For a single stretch that takes no memory."""
        return np.broadcast_to(per_stretch, self.sizes) if len(self) == 1 else np.repeat(per_stretch, self.sizes)

    def sums(self, values: Array) -> Array:
        return np.add.reduceat(values, self.starts)

    def maxima(self, values: Array) -> Array:
        return np.maximum.reduceat(values, self.starts)

    def argmax(self, values: Array) -> Array:
        """The place of each stretch's highest value, in the whole array."""
        places: Array = self.starts + [values[own].argmax() for own in self.slices]
        return places

    def within(self, function: Callable[[Array], Array], values: Array) -> Array:
        """The function of each stretch alone, such as its values in order."""
        return function(values) if len(self) == 1 else np.concatenate([function(values[own]) for own in self.slices])

    def argsort(self, values: Array, *, stable: bool = False) -> Array:
        """The places that put each stretch in order."""
        order = self.within(lambda own: own.argsort(stable=stable), values)
        order += self.repeated(self.starts)
        return order

    def shares(self, weight: Array | None) -> tuple[Array, Array]:
        """Each element's share of its stretch, and the share of the elements up to and with it."""
        if weight is not None:
            share = weight / self.repeated(self.sums(weight))
            return share, self.within(np.cumsum, share)
        up_to = np.arange(1.0, self.sizes.sum() + 1)
        up_to -= self.repeated(self.starts)
        up_to /= self.repeated(self.sizes)
        return self.repeated(1 / self.sizes), up_to
