"""A further pass, which measures the groups that a check found in the sample on all the rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from gate.core.objects import Objects
from gate.data.embeddings import stored_columns
from gate.data.sample import Sample
from gate.data.select import Percentiles, Selector
from gate.data.table import Table
from gate.engine.scopes import rows_of
from gate.slices.recount import Terms, Where
from gate.stats.moments import Sums, add_up
from gate.tasks.layout import Layout


@dataclass(frozen=True)
class SegmentRecount:
    table: Table
    layout: Layout
    percentiles: Percentiles
    sample: Sample
    inside: Where
    outside: Sequence[Where]
    """The segment's rows are those that match `inside`, and none of these."""

    def __call__(self, groups: Sequence[Where], terms: Terms, *, weighted: bool = True) -> list[Sums | None]:
        # Spark sends the functions below to its executors, so they must not hold the table through `self`.
        layout, percentiles, inside, outside = self.layout, self.percentiles, self.inside, self.outside

        def sums_of(frame: pl.DataFrame, objects: Objects) -> dict[int, Sums]:
            selector, values, design = Selector(frame, percentiles), terms(objects), objects.only(["loss"])
            segment = rows_of(selector, inside, outside)
            if not weighted:
                del design.shared["weight"]
            rows = (np.flatnonzero(segment & selector.rows(where)) for where in groups)
            return {i: add_up([v[own] for v in values], design.take(own)) for i, own in enumerate(rows) if len(own)}

        def summarize(batch: pl.DataFrame) -> dict[int, Sums]:
            frame = layout.judged(batch)
            return sums_of(frame, layout.objects(frame)) if len(frame) else {}

        if self.sample.rate == 1:
            sums = sums_of(self.sample.frame, self.sample.objects)
        else:
            named = stored_columns((key for where in (inside, *outside, *groups) for key in where), self.table.schema)
            sums = self.table.fold([*layout.core, *named], summarize, _merged)
        return [sums.get(place) for place in range(len(groups))]


def _merged(left: dict[int, Sums], right: dict[int, Sums]) -> dict[int, Sums]:
    return left | {place: left[place] + sums if place in left else sums for place, sums in right.items()}
