"""Debug samples: the id, the target, both predictions and the residual first, then the features."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from gate.core import limits
from gate.core.escape import safe_name
from gate.core.objects import Objects
from gate.core.result import Result
from gate.data.sample import KEY
from gate.data.select import Selector
from gate.data.table import ROW
from gate.data.top import SEGMENT
from gate.data.unwrap import as_written
from gate.engine.measuring import Measured
from gate.tasks.layout import Layout

_SLICE_ROWS = 10  # for each row that the policy's `samples.regressed` asks for


def extreme_rows(measured: Measured, result: Result) -> dict[str, pl.DataFrame]:
    """The raw rows of `worst`, `best`, `regressed`, and `slice N` for the Nth slice; the most extreme first."""
    scan, sample = measured.scan, measured.sample
    found = {name: top.frame for name, top in measured.summary.tops.items() if isinstance(name, str)}
    if sample is None or scan.samples is None or not result.slices:
        return found
    selector, loss = Selector(sample.frame, scan.percentiles), sample.objects.candidate["loss"]
    for place, piece in enumerate(result.slices, 1):
        rows = np.flatnonzero(selector.rows(piece.where))
        kind = {"regressed": "regressed", "weak": "worst", "strong": "best"}[piece.kind]
        score = sample.objects.rise[rows] if kind == "regressed" else loss[rows] * (1 if kind == "worst" else -1)
        size = getattr(scan.samples, kind) * (_SLICE_ROWS if kind == "regressed" else 1)
        # A large table's sample may lack its most extreme rows.
        top = found[kind].filter(Selector(found[kind], scan.percentiles).rows(piece.where))[sample.frame.columns]
        sampled = sample.frame[rows[np.argsort(-score, kind="stable")[:size]]]
        found[f"slice {place}"] = pl.concat([top, sampled]).filter(pl.col(KEY).is_first_distinct())[:size]
    return found


def debug_samples(measured: Measured, result: Result, extremes: Mapping[str, pl.DataFrame]) -> dict[str, pl.DataFrame]:
    """Of slices, only the regressed get one. Of many segments, those with a finding come first."""
    scan, tops = measured.scan, measured.summary.tops
    harmless = {f"slice {place}" for place, piece in enumerate(result.slices, 1) if piece.kind != "regressed"}
    frames = {name: frame for name, frame in extremes.items() if name not in harmless}
    flagged = {check.segment for check in result.checks if check.status not in ("pass", "skipped")}
    segments = [
        (s.name(i), index, i) for index, s in enumerate(scan.scopes) if index in tops for i in range(len(s.values))
    ]
    for name, index, segment in sorted(segments, key=lambda item: item[0] not in flagged)[: limits.SEGMENT_FILES]:
        frames[f"segment {name}"] = tops[index].frame.filter(pl.col(SEGMENT) == segment)
    return {name: _with_errors(frame, scan.layout) for name, frame in frames.items()}


def path_of(sample: str) -> str:
    kind, _, name = sample.partition(" ")
    return f"samples/{safe_name(name) if kind == 'segment' else f'slices/{name}' if kind == 'slice' else kind}.csv"


def _with_errors(frame: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    objects = layout.objects(frame)
    errors = [pl.Series(name, objects.candidate[name]) for name in ("residual", "loss")]
    if objects.baseline is not None:
        errors += [pl.Series("baseline_loss", objects.baseline["loss"]), pl.Series("loss_change", objects.rise)]
    return with_features([*leading(frame, objects, layout), *errors], frame, layout, layout.features)


def leading(frame: pl.DataFrame, objects: Objects, layout: Layout) -> list[pl.Series]:
    """The id, and what the task shows of each object."""
    shown = as_written(frame)
    first = [shown[name] for name in layout.key if name in shown] or ([frame[ROW].alias("row")] if ROW in frame else [])
    return [*first, *layout.shown(frame, objects)]


def with_features(
    first: Sequence[pl.Series], frame: pl.DataFrame, layout: Layout, features: Sequence[str]
) -> pl.DataFrame:
    """A name that is taken gets an underscore."""
    shown, names = as_written(frame), (layout.group, layout.weight, *features)
    present = set(shown.columns) - set(layout.key)
    rest = [shown[name] for name in names if name and name in present]
    columns: dict[str, pl.Series] = {}
    for column in [*first, *rest]:
        name = column.name
        while name in columns:
            name += "_"
        columns[name] = column
    return pl.DataFrame(columns)
