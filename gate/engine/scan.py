"""The main pass: turns each batch into sums, top rows and samples, all of which merge."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from gate.core import limits
from gate.core.context import Context
from gate.core.objects import Array, Objects, concatenate
from gate.data.embeddings import stored_columns
from gate.data.sample import KEY, Sample, chosen, keys, rows_of
from gate.data.select import Percentiles, Selector
from gate.data.table import Table
from gate.data.top import Top, top
from gate.engine.scopes import Scope
from gate.policy.model import Samples
from gate.stats.moments import Sums, add_up
from gate.tasks.layout import Layout

_SEGMENT_SAMPLE_ROWS = 50_000


@dataclass
class Summary:
    """Every value merges by `+`."""

    rows: dict[int, Array] = field(default_factory=dict)
    """By scope: the rows of each of its segments."""
    sums: dict[tuple[int, int, int | None], Sums] = field(default_factory=dict)
    """By scope, rule, and the rerun that stands in the candidate's place, if any."""
    objects: dict[int, list[Objects]] = field(default_factory=dict)
    """By scope: what order statistics read."""
    tops: dict[str | int, Top] = field(default_factory=dict)
    """`worst`, `best`, `regressed`, and the worst rows of each declared scope."""
    sample: list[pl.DataFrame] = field(default_factory=list)
    fingerprint: int = 0

    def merge(self, other: "Summary") -> "Summary":
        pairs: list[tuple[dict[Any, Any], dict[Any, Any]]] = [
            (self.rows, other.rows),
            (self.sums, other.sums),
            (self.objects, other.objects),
            (self.tops, other.tops),
        ]
        for ours, theirs in pairs:
            ours.update({key: ours[key] + value if key in ours else value for key, value in theirs.items()})
        self.sample += other.sample
        self.fingerprint = (self.fingerprint + other.fingerprint) % 2**64
        return self

    def pop_objects(self, scope: int) -> Objects | None:
        return concatenate(self.objects.pop(scope)) if scope in self.objects else None


@dataclass(frozen=True, kw_only=True)
class Scan:
    layout: Layout
    context: Context
    scopes: Sequence[Scope]
    percentiles: Percentiles
    samples: Samples
    keeps_features: bool
    row_bytes: int = 1
    """What a row's text and lists take."""

    def run(self, table: Table) -> Summary:
        named = stored_columns((name for scope in self.scopes for name in scope.columns), table.schema)
        return table.fold([*self.layout.everything, *named], self.summarize, Summary.merge)

    @property
    def sample_rate(self) -> float:
        inner = sum(one.width - len(one.columns) for one in self.layout.embeddings.values())
        room = limits.SEARCH_CELLS // (len(self.layout.everything) + inner), limits.SEARCH_BYTES // self.row_bytes
        size = max(min(limits.SEARCH_OBJECTS, *room), 5_000)
        return 1.0 if self.context.rows <= 2 * size else size / self.context.rows

    def object_rate(self, scope: Scope) -> float:
        """Order statistics use every object up to the limit. Beyond it, segments share one more such sample."""
        wide = any("probabilities" in bound.check.reads for bound in scope.rules)
        most = min(limits.EXACT_OBJECTS, limits.EXACT_PROBABILITIES / (len(self.layout.task.classes) if wide else 1))
        if self.context.rows <= most or not scope.rows:
            return 1.0
        return min(min(most, limits.SAMPLED_OBJECTS) / (len(self.scopes) - 1 if scope.columns else 1) / scope.rows, 1.0)

    def sample(self, summary: Summary) -> Sample:
        frame = pl.concat(summary.sample)
        summary.sample.clear()
        order = pl.Series(np.argsort(frame[KEY].to_numpy()))
        columns, step = frame.get_columns(), 1 + frame.width // 30
        del frame
        for start in range(0, len(columns), step):  # a few at a time, so that the sample is never held twice
            some = pl.DataFrame(columns[start : start + step]).rechunk()  # or Polars would copy the text, too
            columns[start : start + step] = some[order].get_columns()
        frame = pl.DataFrame(columns)
        return Sample(frame, self.layout.objects(frame), self.sample_rate)

    def summarize(self, batch: pl.DataFrame) -> Summary:
        frame, summary = self.layout.judged(batch), Summary()
        if frame.is_empty():
            return summary
        frame = frame.rechunk() if self.layout.embeddings else frame  # or each pick of rows would copy all the lists
        objects = self.layout.objects(frame)
        identity = self.layout.identity(frame, objects)
        objects.shared["key"] = keys(identity, objects)
        frame = frame.hstack([pl.Series(KEY, objects.shared["key"])])
        summary.fingerprint = int(identity.sum())
        self._keep_rows(summary, frame, objects, self.samples)
        selector = Selector(frame, self.percentiles)
        for index, scope in enumerate(self.scopes):
            rows = scope.select(selector)
            if rows is None or len(rows):
                self._add_scope(summary, index, frame, rows, objects if rows is None else objects.take(rows))
        return summary

    def _keep_rows(self, summary: Summary, frame: pl.DataFrame, objects: Objects, samples: Samples) -> None:
        key, loss = objects.shared["key"], objects.candidate["loss"]
        summary.tops = {
            "worst": top(samples.worst, frame, None, loss, key),
            "best": top(samples.best, frame, None, -loss, key),
        }
        rate: Any = self.sample_rate
        if objects.baseline is not None:
            rise = objects.rise
            worse = np.flatnonzero(rise > 0)
            summary.tops["regressed"] = top(samples.regressed, frame, worse, rise[worse], key[worse])
            if self.keeps_features and self.context.rise_rms > 0:
                # Rows whose loss changed much, either way, are taken more often, so tiny broken slices stay visible.
                rate = rate * (1 + (rise / self.context.rise_rms) ** 2 / 2)
        if self.keeps_features:
            summary.sample = [frame if self.sample_rate == 1 else rows_of(frame, np.flatnonzero(chosen(key, rate)))]

    def _add_scope(
        self, summary: Summary, index: int, frame: pl.DataFrame, rows: Array | None, objects: Objects
    ) -> None:
        scope = self.scopes[index]
        segment, segments = scope.segments(frame, rows), len(scope.values)
        summary.rows[index] = np.array([len(objects)]) if segment is None else np.bincount(segment, minlength=segments)
        for place, bound in enumerate(scope.rules):
            if bound.check.terms is None or (objects.baseline is None and bound.check.compares(bound.rule)):
                continue
            for rerun in (None, *bound.reruns(self.layout)):
                terms = bound.check.terms(
                    objects if rerun is None else objects.with_rerun(rerun), bound.rule, self.context
                )
                summary.sums[index, place, rerun] = add_up(terms, objects, segment, segments)
        if scope.declared:
            declared = sum(len(other.values) for other in self.scopes) if scope.by else len(self.scopes)
            size = min(self.samples.worst, max(_SEGMENT_SAMPLE_ROWS // declared, 3))
            summary.tops[index] = top(size, frame, rows, objects.candidate["loss"], objects.shared["key"], segment)
        if reads := [name for bound in scope.rules for name in bound.check.reads]:
            kept = objects.only([*reads, *(f"column {name}" for bound in scope.rules for name in bound.rule.columns)])
            if segment is not None:
                kept.shared["segment"] = segment
            rate = self.object_rate(scope)
            summary.objects[index] = [
                kept if rate == 1 else kept.take(np.flatnonzero(chosen(objects.shared["key"], rate)))
            ]
