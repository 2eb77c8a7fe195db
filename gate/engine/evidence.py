"""Hands each check the evidence that it asks for, for each segment."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from gate.checks.base import Evidence, Measurement, NotApplicableError, UndefinedError
from gate.core.objects import Array, Objects
from gate.core.request import Request
from gate.data.sample import Sample
from gate.data.select import Selector
from gate.data.table import Table
from gate.engine.recount import SegmentRecount
from gate.engine.scan import Scan, Summary
from gate.engine.scopes import Bound
from gate.policy.rule import Rule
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


def cases_of(
    table: Table, scan: Scan, summary: Summary, sample: Sample | None, request: Request
) -> Iterator[tuple[Case, Evidence]]:
    layout = scan.layout
    for index, scope in enumerate(scan.scopes):
        counts = summary.rows.get(index, np.zeros(len(scope.values), int))
        objects = _split_objects(summary.pop_objects(index), len(counts))
        wide = sample is not None and any(bound.check.features for bound in scope.rules)
        samples = _split_sample(scan, sample, index) if sample is not None and wide else []
        for (segment, rows), (place, bound) in product(enumerate(counts.tolist()), enumerate(scope.rules)):
            check, case = (
                bound.check,
                Case(
                    bound,
                    index,
                    scope.name(segment),
                    rows,
                    excused=bool(scope.by),
                    public_segment=scope.public_name(segment),
                ),
            )
            parts: dict[str, Any] = {"inputs": {key: getattr(request, key) for key in check.inputs}}
            of_reruns: list[dict[str, Any]] = []
            if bound.judged and check.compares(bound.rule) and layout.models == 1:
                case = replace(case, obstacle="there is no baseline", excused=True, lacks_baseline=True)
            elif rows < max(scope.min_rows, 1):
                case = replace(case, obstacle=f"it needs {max(scope.min_rows, 1)} rows and has {rows}")
            else:
                sums = {rerun: summary.sums.get((index, place, rerun)) for rerun in (None, *bound.reruns(layout))}
                read = objects[segment] if check.reads else None
                numbers, *of_reruns = (_numbers(some, segment, read, rerun) for rerun, some in sums.items())
                parts |= numbers
                case = replace(case, sampled=bool(check.reads) and scan.object_rate(scope) < 1)
                if check.features:
                    own, inside = samples[segment], {**scope.where, **scope.pins(segment)}
                    parts |= {
                        "sample": own,
                        "recount": SegmentRecount(table, layout, scan.percentiles, own, inside, scope.outside),
                    }
                    case = replace(case, sampled=own.rate < 1)
            evidence = Evidence(scan.context, layout, whole_table=index == 0, **parts)
            yield replace(case, reruns=partial(_of_reruns, case, evidence, of_reruns)) if of_reruns else case, evidence


def _numbers(sums: Sums | None, segment: int, objects: Objects | None, rerun: int | None) -> dict[str, Any]:
    parts: dict[str, Any] = {"moments": sums.moments(segment)} if sums else {}
    return parts if objects is None else parts | {"objects": objects if rerun is None else objects.with_rerun(rerun)}


def _of_reruns(case: Case, evidence: Evidence, numbers: Sequence[dict[str, Any]]) -> list[Measurement]:
    return list(filter(None, (measured(case, replace(evidence, **own)).measurement for own in numbers)))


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


def measured(case: Case, evidence: Evidence) -> Case:
    if case.obstacle:
        return case
    try:
        if case.bound.check.reads and not len(evidence.objects):
            raise UndefinedError("none of its rows is in the sample")
        with np.errstate(all="ignore"):  # the judge refuses whatever is not finite
            return replace(case, measurement=case.bound.check.measure(evidence, case.bound.rule))
    except UndefinedError as error:
        return replace(case, obstacle=str(error), excused=case.excused or isinstance(error, NotApplicableError))
