"""Order statistics that are computed for many segments at once, since NumPy is slow on a few rows at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Generic

import numpy as np

from gate.checks.base import Evidence, Measurement, R
from gate.checks.estimate import measurement
from gate.core.objects import Array, Objects, concatenate
from gate.stats.moments import FULLY_BUCKETED_SEGMENTS, add_up
from gate.stats.stretches import Stretches

OfSegment = Callable[[int], Measurement]
"""From the place of one of the segments to its measurement. Like any `measure`, it may raise UndefinedError."""


@dataclass(frozen=True)
class Together(Generic[R]):
    """A check's `measure`, made of a function that works on the objects of several segments."""

    prepare: Callable[[Objects, Stretches, R], OfSegment]

    def __call__(self, evidence: Evidence, rule: R) -> Measurement:
        return next(self.each([evidence.objects], rule))()

    def each(self, segments: Sequence[Objects], rule: R) -> Iterator[Callable[[], Measurement]]:
        for start in range(0, len(segments), FULLY_BUCKETED_SEGMENTS):
            some = segments[start : start + FULLY_BUCKETED_SEGMENTS]
            objects = concatenate([own.take(slice(None)) for own in some])  # it empties what it is given
            of_segment = self.prepare(objects, Stretches(np.array([*map(len, some)])), rule)
            yield from (partial(of_segment, place) for place in range(len(some)))


def from_influences(
    objects: Objects, segments: Stretches, estimates: Sequence[tuple[Array, Array]]
) -> list[Measurement]:
    """From each model's value in each segment, and each object's influence: a value errs as their mean does."""
    values, influences = zip(*estimates, strict=True)
    segment = segments.repeated(np.arange(len(segments))) if len(segments) > 1 else None
    sums = add_up(influences, objects, segment, len(segments))
    return [
        measurement(own, (moments := sums.moments(place)).covariance, moments.units)
        for place, own in enumerate(np.transpose(values).tolist())
    ]
