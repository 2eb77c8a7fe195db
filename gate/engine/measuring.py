"""Runs the passes over the table, and then the checks."""

from collections import ChainMap
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np

from gate.core.problems import GateError
from gate.core.request import Request
from gate.data.sample import Sample
from gate.data.table import WORKERS, Table
from gate.engine.dependence import with_time_blocks
from gate.engine.evidence import Case, Job, jobs_of
from gate.engine.plan import Plan
from gate.engine.refit import refitted
from gate.engine.scan import Scan, Summary
from gate.engine.scopes import count_segments, find_percentiles
from gate.engine.survey import survey
from gate.slices.retraining import RetrainingNoise, retraining_noise
from gate.slices.space import search_space
from gate.tasks.layout import Layout


@dataclass(frozen=True)
class Measured:
    scan: Scan
    summary: Summary
    sample: Sample | None
    cases: list[Case]
    dropped_rows: int
    noise: RetrainingNoise | None
    notes: list[str]

    @property
    def result_fields(self) -> dict[str, Any]:
        """What the checks found in the whole table. Of two rules of one check, the first counts."""
        found = [case.measurement for case in self.cases if case.scope == 0 and case.measurement]
        return dict(ChainMap(*(measurement.result_fields for measurement in found)))

    def attachments(self, check: str) -> list[tuple[Any, Any]]:
        """Each rule of this check on the whole table, with what it attached."""
        cases = [case for case in self.cases if case.scope == 0 and case.bound.check.name == check]
        return [(case.bound.rule, case.measurement.attachment) for case in cases if case.measurement]


def measure(table: Table, plan: Plan, request: Request) -> Measured:
    layout, notes = with_time_blocks(table, plan.layout), list[str]()
    scan, summary, sample, dropped = _scanned(table, plan, layout, request)
    if sample is not None:
        refit, notes = refitted(plan, layout, sample)
        if refit is not layout:
            del summary, sample
            scan, summary, sample, dropped = _scanned(table, plan, refit, request)
    jobs = list(jobs_of(table, scan, summary, sample, request))
    churns = [job.bound.allows_churn(scan.layout) for job in jobs]
    with ThreadPoolExecutor(WORKERS) as pool:
        heavy = {place: pool.submit(job.cases) for place, job in enumerate(jobs) if _is_heavy(job)}
        searches = any(churns) or any(bound.check.features for bound in scan.scopes[0].rules)
        space = search_space(sample, scan.layout) if sample is not None and searches else None
        noise = retraining_noise(space) if space and any(churns) else None
        found = {
            place: replace(job, noise=noise if churn else None, space=None if job.scope else space).cases()
            for place, (job, churn) in enumerate(zip(jobs, churns, strict=True))
            if place not in heavy
        }
        found |= {place: started.result() for place, started in heavy.items()}
    return Measured(scan, summary, sample, _by_segment(jobs, found), dropped, noise, notes)


def _by_segment(jobs: list[Job], found: dict[int, list[Case]]) -> list[Case]:
    """The first segment with all its rules, then the next."""
    scopes = groupby(sorted(found), key=lambda place: jobs[place].scope)
    return [
        case
        for _, places in scopes
        for segment in zip(*map(found.__getitem__, places), strict=True)
        for case in segment
    ]


def _scanned(table: Table, plan: Plan, layout: Layout, request: Request) -> tuple[Scan, Summary, Sample | None, int]:
    context, dropped = survey(table, layout)
    percentiles = find_percentiles(table, layout, plan.scopes, context.rows)
    scopes = count_segments(table, layout, plan.scopes, percentiles, context.rows)
    looks = any(bound.check.features or bound.allows_churn(layout) for scope in scopes for bound in scope.rules)
    explains = request.report and request.out is not None
    scan = Scan(
        layout=layout,
        context=context,
        scopes=scopes,
        percentiles=percentiles,
        samples=plan.policy.samples,
        keeps_features=explains or looks or plan.looks_for_dependence or plan.may_choose_loss,
        row_bytes=table.row_bytes(layout.everything),
    )
    summary = scan.run(table)
    if int(summary.rows.get(0, np.zeros(1)).sum()) != context.rows:
        raise GateError(f"{table.name} changed while it was read. Save it first, or cache a Spark table.")
    sample = scan.sample(summary) if scan.keeps_features else None
    return scan, summary, sample, dropped


def _is_heavy(job: Job) -> bool:
    """Order statistics of many rows run on other threads, while this one searches."""
    check = job.bound.check
    return bool(check.reads) and not check.measures_reruns and any(own.rows > 20_000 for own in job.segments)
