"""Runs the passes over the table, and hands each check its evidence."""

from collections import ChainMap
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gate.checks.base import Evidence, Measurement, UndefinedError
from gate.core.objects import Array, Objects
from gate.core.problems import GateError
from gate.core.request import Request
from gate.data.sample import Sample
from gate.data.select import Selector
from gate.data.table import WORKERS, Table
from gate.engine.plan import Plan
from gate.engine.recount import SegmentRecount
from gate.engine.scan import Scan, Summary
from gate.engine.scopes import Bound, count_segments, find_percentiles
from gate.engine.survey import survey


@dataclass(frozen=True)
class Case:
    """One rule on one segment: a measurement, or else why there is none."""

    bound: Bound
    scope: int
    segment: str | None
    rows: int
    sampled: bool = False
    measurement: Measurement | None = None
    obstacle: str = ""
    excused: bool = False
    """Whether the obstacle only skips the rule. Otherwise a blocking rule is an error."""
    lacks_baseline: bool = False


@dataclass(frozen=True)
class Measured:
    scan: Scan
    summary: Summary
    sample: Sample | None
    cases: list[Case]
    dropped_rows: int

    @property
    def result_fields(self) -> dict[str, Any]:
        """What the checks found in the whole table. Of two rules of one check, the first counts."""
        found = [case.measurement for case in self.cases if case.scope == 0 and case.measurement]
        return dict(ChainMap(*(measurement.result_fields for measurement in found)))


def measure(table: Table, plan: Plan, request: Request) -> Measured:
    context, dropped = survey(table, plan.layout)
    percentiles = find_percentiles(table, plan.layout, plan.scopes, context.rows)
    scopes = count_segments(table, plan.layout, plan.scopes, percentiles, context.rows)
    explains = request.report and request.out is not None
    scan = Scan(
        layout=plan.layout,
        context=context,
        scopes=scopes,
        percentiles=percentiles,
        samples=plan.policy.samples,
        keeps_features=explains or any(bound.check.features for scope in scopes for bound in scope.rules),
    )
    summary = scan.run(table)
    if int(summary.rows.get(0, np.zeros(1)).sum()) != context.rows:
        raise GateError(f"{table.name} changed while it was read. Save it first, or cache a Spark table.")
    sample = scan.sample(summary) if scan.keeps_features else None
    pending = [item for index in range(len(scopes)) for item in _evidence(table, scan, summary, sample, request, index)]
    with ThreadPoolExecutor(WORKERS) as pool:
        slowest_first = sorted(enumerate(pending), key=lambda item: not item[1][0].bound.check.features)
        heavy = {place: pool.submit(_measured, *item) for place, item in slowest_first if _is_heavy(item[0])}
        cases = [heavy[place].result() if place in heavy else _measured(*item) for place, item in enumerate(pending)]
    return Measured(scan, summary, sample, cases, dropped)


def _is_heavy(case: Case) -> bool:
    return case.rows > 20_000 and case.bound.check.terms is None


def _evidence(
    table: Table, scan: Scan, summary: Summary, sample: Sample | None, request: Request, index: int
) -> Iterator[tuple[Case, Evidence]]:
    """For each segment of a scope and each of its rules: just what the check asks for."""
    scope, layout = scan.scopes[index], scan.layout
    counts = summary.rows.get(index, np.zeros(len(scope.values), int))
    objects = _split_objects(summary.pop_objects(index), len(counts))
    wide = sample is not None and any(bound.check.features for bound in scope.rules)
    samples = _split_sample(scan, sample, index) if sample is not None and wide else []
    for segment, rows in enumerate(counts.tolist()):
        name = scope.name(segment)
        for place, bound in enumerate(scope.rules):
            check, case = bound.check, Case(bound, index, name, rows, excused=bool(scope.by))
            parts: dict[str, Any] = {"inputs": {key: getattr(request, key) for key in check.inputs}}
            if bound.judged and check.compares(bound.rule) and layout.models == 1:
                case = replace(case, obstacle="there is no baseline", excused=True, lacks_baseline=True)
            elif rows < max(scope.min_rows, 1):
                case = replace(case, obstacle=f"it needs {max(scope.min_rows, 1)} rows and has {rows}")
            else:
                if check.terms:
                    parts["moments"] = summary.sums[index, place].moments(segment)
                if check.reads:
                    parts["objects"] = objects[segment]
                    case = replace(case, sampled=scan.object_rate(scope) < 1)
                if check.features:
                    own, inside = samples[segment], {**scope.where, **scope.pins(segment)}
                    parts["sample"] = own
                    parts["recount"] = SegmentRecount(table, layout, scan.percentiles, own, inside, scope.outside)
                    case = replace(case, sampled=own.rate < 1)
            yield case, Evidence(scan.context, layout, whole_table=index == 0, **parts)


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


def _measured(case: Case, evidence: Evidence) -> Case:
    if case.obstacle:
        return case
    try:
        if case.bound.check.reads and not len(evidence.objects):
            raise UndefinedError("none of its rows is in the sample")
        with np.errstate(all="ignore"):  # the judge refuses whatever is not finite
            return replace(case, measurement=case.bound.check.measure(evidence, case.bound.rule))
    except UndefinedError as error:
        return replace(case, obstacle=str(error))
