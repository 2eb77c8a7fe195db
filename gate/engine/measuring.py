"""Runs the passes over the table, and then the checks."""

from collections import ChainMap
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gate.core.problems import GateError
from gate.core.request import Request
from gate.data.sample import Sample
from gate.data.table import WORKERS, Table
from gate.engine.dependence import with_time_blocks
from gate.engine.evidence import Case, cases_of, measured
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
    pending = list(cases_of(table, scan, summary, sample, request))
    churns = [case.bound.allows_churn(scan.layout) for case, _ in pending]
    with ThreadPoolExecutor(WORKERS) as pool:
        heavy = {place: pool.submit(measured, *item) for place, item in enumerate(pending) if _is_heavy(item[0])}
        searches = any(churns) or any(bound.check.features for bound in scan.scopes[0].rules)
        space = search_space(sample, scan.layout) if sample is not None and searches else None
        noise = retraining_noise(space) if space and any(churns) else None
        cases = {
            place: measured(
                case, replace(evidence, noise=noise if churn else None, search_space=None if case.scope else space)
            )
            for place, ((case, evidence), churn) in enumerate(zip(pending, churns, strict=True))
            if place not in heavy
        }
        cases |= {place: started.result() for place, started in heavy.items()}
    return Measured(scan, summary, sample, [cases[place] for place in sorted(cases)], dropped, noise, notes)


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


def _is_heavy(case: Case) -> bool:
    """Order statistics of many rows run on other threads, while this one searches."""
    return case.rows > 20_000 and bool(case.bound.check.reads) and not case.bound.check.measures_reruns
