"""Hands each check the evidence that it asks for, for each segment."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import zip_longest
from typing import Any

import numpy as np

from gate.checks.base import Evidence, Measurement, NotApplicableError, UndefinedError
from gate.checks.together import Together
from gate.core.objects import Array, Objects
from gate.core.request import Request
from gate.data.sample import Sample
from gate.data.select import Selector
from gate.data.table import Table
from gate.engine.recount import SegmentRecount
from gate.engine.scan import Scan, Summary
from gate.engine.scopes import Bound
from gate.policy.rule import Rule
from gate.slices.retraining import RetrainingNoise
from gate.slices.space import SearchSpace
from gate.stats.moments import Sums


@dataclass(frozen=True)
class Case:
    """One rule on one segment: a measurement, or else why there is none."""

    bound: Bound
    scope: int
    segment: str | None
    rows: int
    public_segment: str | None = None
    sampled: bool = False
    measurement: Measurement | None = None
    obstacle: str = ""
    excused: bool = False
    """Whether the obstacle only skips the rule. Otherwise a blocking rule is an error."""
    lacks_baseline: bool = False
    reruns: Callable[[], list[Measurement]] = list
    """Measures each rerun in the candidate's place. That may be costly, so it waits until it matters."""

    @property
    def rule(self) -> Rule:
        return (self.measurement and self.measurement.judged_by) or self.bound.rule


@dataclass(frozen=True)
class _Segment:
    """What the main pass kept of one segment."""

    place: int
    name: str | None
    public_name: str | None
    rows: int
    objects: Objects | None
    sample: Sample | None


@dataclass(frozen=True)
class Job:
    """One rule on all the segments of one scope."""

    table: Table
    scan: Scan
    scope: int
    bound: Bound
    segments: Sequence[_Segment]
    sums: Mapping[int | None, Sums | None]
    """Of the rule's terms: the candidate's under None, and then each rerun's."""
    inputs: Mapping[str, Any]
    noise: RetrainingNoise | None = None
    space: SearchSpace | None = None

    @np.errstate(all="ignore")  # the judge refuses whatever is not finite
    def cases(self) -> list[Case]:
        check, rule, least = self.bound.check, self.bound.rule, max(self.scan.scopes[self.scope].min_rows, 1)
        if self.bound.judged and check.compares(rule) and self.scan.layout.models == 1:
            case = partial(self._case, obstacle="there is no baseline", excused=True, lacks_baseline=True)
            return list(map(case, self.segments))
        ready = [own for own in self.segments if own.rows >= least and (own.objects or not check.reads)]
        measures = dict(zip((own.place for own in ready), self._measures(ready), strict=True))
        return [
            self._measured(own, measures.get(own.place, _none_in_sample))
            if own.rows >= least
            else self._case(own, obstacle=f"it needs {least} rows and has {own.rows}", excused=self._is_one_of_many)
            for own in self.segments
        ]

    def _measures(self, segments: Sequence[_Segment]) -> Iterable[Callable[[], Measurement]]:
        measure, rule = self.bound.check.measure, self.bound.rule
        if isinstance(measure, Together):
            return measure.each([own.objects for own in segments if own.objects], rule)
        return (partial(measure, self._evidence(own), rule) for own in segments)

    def _measured(self, segment: _Segment, measure: Callable[[], Measurement]) -> Case:
        sampled = segment.sample.rate < 1 if self.bound.check.features and segment.sample else self._reads_a_sample
        try:
            found = measure()
        except UndefinedError as error:
            excused = self._is_one_of_many or isinstance(error, NotApplicableError)
            return self._case(segment, sampled=sampled, obstacle=str(error), excused=excused)
        reruns = partial(self._of_reruns, segment) if len(self.sums) > 1 else list
        return self._case(segment, sampled=sampled, measurement=found, excused=self._is_one_of_many, reruns=reruns)

    @np.errstate(all="ignore")
    def _of_reruns(self, segment: _Segment) -> list[Measurement]:
        found = []
        for rerun in self.bound.reruns(self.scan.layout):
            with suppress(UndefinedError):
                found.append(self.bound.check.measure(self._evidence(segment, rerun), self.bound.rule))
        return found

    def _case(self, segment: _Segment, **found: Any) -> Case:
        return Case(self.bound, self.scope, segment.name, segment.rows, segment.public_name, **found)

    def _evidence(self, segment: _Segment, rerun: int | None = None) -> Evidence:
        scan, check = self.scan, self.bound.check
        parts: dict[str, Any] = {"noise": self.noise, "search_space": self.space} if rerun is None else {}
        if sums := self.sums[rerun]:
            parts["moments"] = sums.moments(segment.place)
        if check.reads and segment.objects:
            parts["objects"] = segment.objects if rerun is None else segment.objects.with_rerun(rerun)
        if check.features and segment.sample:
            scope = scan.scopes[self.scope]
            inside = {**scope.where, **scope.pins(segment.place)}
            recount = SegmentRecount(self.table, scan.layout, scan.percentiles, segment.sample, inside, scope.outside)
            parts |= {"sample": segment.sample, "recount": recount}
        return Evidence(scan.context, scan.layout, inputs=self.inputs, whole_table=self.scope == 0, **parts)

    @cached_property
    def _is_one_of_many(self) -> bool:
        return bool(self.scan.scopes[self.scope].by)

    @cached_property
    def _reads_a_sample(self) -> bool:
        return bool(self.bound.check.reads) and self.scan.object_rate(self.scan.scopes[self.scope]) < 1


def _none_in_sample() -> Measurement:
    raise UndefinedError("none of its rows is in the sample")


def jobs_of(table: Table, scan: Scan, summary: Summary, sample: Sample | None, request: Request) -> Iterator[Job]:
    for index, scope in enumerate(scan.scopes):
        counts = summary.rows.get(index, np.zeros(len(scope.values), int)).tolist()
        objects = _split_objects(summary.pop_objects(index), len(counts))
        wide = sample is not None and any(bound.check.features for bound in scope.rules)
        samples = _split_sample(scan, sample, index) if sample is not None and wide else []
        segments = [
            _Segment(place, scope.name(place), scope.public_name(place), *parts)
            for place, parts in enumerate(zip_longest(counts, objects, samples))
        ]
        for place, bound in enumerate(scope.rules):
            sums = {rerun: summary.sums.get((index, place, rerun)) for rerun in (None, *bound.reruns(scan.layout))}
            inputs = {key: getattr(request, key) for key in bound.check.inputs}
            yield Job(table, scan, index, bound, segments, sums, inputs)


def _parts(segment: Array, segments: int) -> Sequence[Array]:
    return np.split(np.argsort(segment, kind="stable"), np.cumsum(np.bincount(segment, minlength=segments))[:-1])


def _split_objects(objects: Objects | None, segments: int) -> list[Objects]:
    if objects is None or "segment" not in objects.shared:
        return [] if objects is None else [objects]
    return [objects.take(rows) for rows in _parts(objects.shared.pop("segment"), segments)]


def _split_sample(scan: Scan, sample: Sample, index: int) -> list[Sample]:
    scope = scan.scopes[index]
    rows = scope.select(Selector(sample.frame, scan.percentiles))
    segment = scope.segments(sample.frame, rows)
    inside = sample if rows is None else sample.take(rows)
    return [inside] if segment is None else [inside.take(part) for part in _parts(segment, len(scope.values))]
