"""Debug samples: the id, the target, both predictions and the residual first, then the features."""

from collections.abc import Sequence

import polars as pl

from gate.core import limits
from gate.core.escape import safe_name
from gate.core.result import CheckResult
from gate.data.table import ROW
from gate.data.top import SEGMENT
from gate.engine.measuring import Measured
from gate.tasks.layout import Layout


def debug_samples(measured: Measured, checks: Sequence[CheckResult]) -> dict[str, pl.DataFrame]:
    """`worst`, `best`, `regressed` and `segment NAME`. Of many segments, those with a finding come first."""
    scan, tops = measured.scan, measured.summary.tops
    samples = {name: _shown(top.frame, scan.layout) for name, top in tops.items() if isinstance(name, str)}
    flagged = {check.segment for check in checks if check.status not in ("pass", "skipped")}
    segments = [
        (s.name(i), index, i) for index, s in enumerate(scan.scopes) if index in tops for i in range(len(s.values))
    ]
    for name, index, segment in sorted(segments, key=lambda item: item[0] not in flagged)[: limits.SEGMENT_FILES]:
        samples[f"segment {name}"] = _shown(tops[index].frame.filter(pl.col(SEGMENT) == segment), scan.layout)
    return samples


def path_of(sample: str) -> str:
    return f"samples/{safe_name(sample.removeprefix('segment ')) if sample.startswith('segment ') else sample}.csv"


def _shown(frame: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    objects = layout.objects(frame)
    first = [frame[layout.id]] if layout.id else [frame[ROW].alias("row")] if ROW in frame else []
    first += layout.shown(frame, objects)
    first += [pl.Series(name, objects.candidate[name]) for name in ("residual", "loss")]
    if objects.baseline is not None:
        first += [pl.Series("baseline_loss", objects.baseline["loss"]), pl.Series("loss_change", objects.rise)]
    rest = [frame[name] for name in (layout.group, layout.weight, *layout.features) if name and name != layout.id]
    columns: dict[str, pl.Series] = {}
    for column in [*first, *rest]:
        name = column.name
        while name in columns:
            name += "_"
        columns[name] = column
    return pl.DataFrame(columns)
