"""The rows that show what a cluster is about. They are raw data, so no log or summary has them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from gate.core.objects import Array
from gate.core.result import Result, SliceResult
from gate.core.wording import shorten
from gate.data.embeddings import closeness, vectors
from gate.data.select import Selector
from gate.data.table import ROW
from gate.data.values import texts
from gate.engine.measuring import Measured
from gate.policy.values import listed
from gate.slices.text import is_free_text

_ROWS, _LENGTH = 5, 200


def with_nearest_rows(result: Result, measured: Measured) -> Result:
    return result.model_copy(update={"slices": [_described(piece, measured) for piece in result.slices]})


def _described(piece: SliceResult, measured: Measured) -> SliceResult:
    clusters = {name: c["near"] for name, c in piece.where.items() if isinstance(c, dict) and "near" in c}
    if not clusters or measured.sample is None:
        return piece
    frame, layout = measured.sample.frame, measured.scan.layout
    inside = np.flatnonzero(Selector(frame, measured.scan.percentiles).rows(piece.where))
    rows = frame[inside[np.argsort(-_closeness(frame[inside], clusters), kind="stable")[:_ROWS]]]
    written = (name for name in layout.features if name not in clusters)
    text = next((name for name in written if name in layout.texts or is_free_text(frame[name])), None)
    parts = [f"{name} " + texts(rows[name]) for name in layout.key] or (
        ["row " + texts(rows[ROW])] if ROW in rows else []
    )
    cells = zip(*parts, *([texts(rows[text])] if text else []), strict=True)
    return piece.model_copy(update={"nearest": [shorten(": ".join(filter(None, row)), _LENGTH) for row in cells]})


def _closeness(frame: pl.DataFrame, clusters: Mapping[str, Any]) -> Array:
    conditions = [(name, near) for name, some in clusters.items() for near in listed(some)]
    found: Array = np.max([closeness(vectors(frame, name, len(near["vector"])), near) for name, near in conditions], 0)
    return found
