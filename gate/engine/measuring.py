"""Runs the passes over the table, and hands each check its evidence."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from gate.checks.base import Evidence, Measurement, UndefinedError
from gate.checks.slices import SlicesRule
from gate.core.objects import Array, Objects
from gate.core.problems import GateError
from gate.core.process import release_memory
from gate.core.request import Request
from gate.data.sample import Sample
from gate.data.select import Selector
from gate.data.table import WORKERS, Table
from gate.engine.plan import Plan
from gate.engine.scan import Scan, Summary
from gate.engine.scopes import Bound, count_segments, find_percentiles
from gate.engine.survey import survey
from gate.slices.confirm import Slice
from gate.slices.find import Hunt, find_slices

NO_BASELINE = "there is no baseline"
_UNRULED_SEARCH = {"max_increase": "15%"}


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


@dataclass(frozen=True)
class Measured:
    scan: Scan
    summary: Summary
    sample: Sample | None
    cases: list[Case]
    slices: list[Slice]
    dropped_rows: int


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
    release_memory()
    blank = Evidence(context, plan.layout, request)
    pending = [item for index in range(len(scopes)) for item in _evidence(scan, summary, sample, blank, index)]
    hunts = {place: item[2] for place, item in enumerate(pending) if item[2] is not None}
    described = next((place for place, hunt in hunts.items() if pending[place][0].scope == 0), -1)
    if sample is not None:
        unruled = Hunt(scopes[0], sample, SlicesRule.model_validate(_UNRULED_SEARCH))
        hunts[described] = replace(hunts.get(described, unruled), describes=True)
    with ThreadPoolExecutor(WORKERS) as pool:
        searching = pool.submit(find_slices, table, scan, list(hunts.values())) if hunts else None
        heavy = {
            i: pool.submit(_measured, *item[:2])
            for i, item in enumerate(pending)
            if _is_heavy(item[0]) and i not in hunts
        }
        found = dict(zip(hunts, searching.result(), strict=True)) if searching else {}
        cases = [
            heavy[place].result() if place in heavy else _measured(case, replace(evidence, slices=found.get(place, ())))
            for place, (case, evidence, _) in enumerate(pending)
        ]
    return Measured(scan, summary, sample, cases, [piece for piece in found.get(described, ()) if piece.where], dropped)


def _is_heavy(case: Case) -> bool:
    return case.rows > 20_000 and case.bound.check.terms is None


def _evidence(
    scan: Scan, summary: Summary, sample: Sample | None, blank: Evidence, index: int
) -> Iterator[tuple[Case, Evidence, Hunt | None]]:
    scope = scan.scopes[index]
    counts = summary.rows.get(index, np.zeros(len(scope.values), int))
    objects = _split_objects(summary.pop_objects(index), len(counts))
    wide = sample is not None and any(bound.check.features for bound in scope.rules)
    samples = _split_sample(scan, sample, index) if sample is not None and wide else None
    for segment, rows in enumerate(counts.tolist()):
        for place, bound in enumerate(scope.rules):
            check, evidence, hunt = bound.check, blank, None
            case = Case(bound, index, scope.name(segment), rows, excused=bool(scope.by))
            if check.compares(bound.rule) and scan.layout.models == 1:
                case = replace(case, obstacle=NO_BASELINE, excused=True)
            elif rows < max(scope.min_rows, 1):
                case = replace(case, obstacle=f"it needs {max(scope.min_rows, 1)} rows and has {rows}")
            else:
                if check.terms:
                    evidence = replace(evidence, moments=summary.sums[index, place].moments(segment))
                if check.reads:
                    evidence = replace(evidence, objects=objects[segment])
                    case = replace(case, sampled=scan.object_rate(scope) < 1)
                if check.features and samples:
                    evidence = replace(evidence, sample=samples[segment])
                    case = replace(case, sampled=samples[segment].rate < 1)
                if isinstance(bound.rule, SlicesRule):
                    where = {**scope.where, **scope.pins(segment)}
                    hunt = Hunt(replace(scope, where=where, by=(), values=((),)), evidence.sample, bound.rule)
            yield case, evidence, hunt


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
