"""Attention: a matrix for each utterance and model becomes a row, whose loss is the mass off the diagonal."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gate.core.objects import Array
from gate.core.problems import GateError
from gate.core.request import Request
from gate.core.wording import listing
from gate.data.names import Finder
from gate.data.values import numbers
from gate.inputs.roles import USUAL
from gate.policy.load import Loaded
from gate.policy.task_options import AttentionOptions
from gate.tasks.attention.alignments import METRICS, extent, measure, plot, read_alignment
from gate.tasks.base import Prepared
from gate.tasks.manifest import Manifest, each, open_manifest
from gate.tasks.scored import Row, Scored, by_name, column_for, own, own_columns, prepared, side_by_side

_USUAL = {
    "prediction": (*USUAL["prediction"], "attention", "alignment", "matrix", "path", "file"),
    "baseline": (*USUAL["baseline"], "baseline_attention"),
}
_LENGTHS = {
    "input_length": ("input_length", "source_length", "text_length"),
    "output_length": ("output_length", "target_length", "mel_length"),
    "baseline_output_length": ("baseline_output_length",),
}
_PADDED = "Every matrix has the same number of steps. If they are padded, give their lengths as columns.output_length."


def attention(request: Request, loaded: Loaded) -> Prepared:
    manifest = open_manifest(request, loaded, _USUAL)
    options, files = loaded.policy.attention, manifest.models
    manifest, (inputs, *outputs) = _lengths(manifest)

    def read(row: int) -> list[dict[str, float]]:
        matrices = [
            read_alignment(paths[row], options, inputs[row], steps[row])
            for paths, steps in zip(files, outputs, strict=False)
        ]
        # Input that no model attends to is padding. Input that only one model never reaches was skipped by it.
        used = inputs[row] or max(map(extent, matrices))
        cut = [matrix[:, :used] for matrix in matrices]
        return [measure(one, options.width) | {"output_steps": len(one), "inputs": one.shape[1]} for one in cut]

    found = list(each(read, range(len(manifest.frame)), "utterance"))
    models, names = len(files), list(found[0][0])
    values = {own(name, model): [row[model][name] for row in found] for name in names for model in range(models)}
    task = Scored(
        name="attention",
        kind="attention",
        loss="guided-attention",
        models=by_name([[own("guided_loss", model)] for model in range(models)]),
        arrays=own_columns(METRICS[1:], models),
        display=[*side_by_side([*METRICS[1:], "output_steps"], models), *manifest.paths],
        label=manifest.frame.columns[0],
        draw=partial(_picture, options),
        notes=[_PADDED]
        if outputs[0][0] is None and len(found) > 1 and len(set(values[own("output_steps")])) == 1
        else [],
    )
    table = manifest.table({"input_length": [max(one["inputs"] for one in row) for row in found]}, values)
    return prepared(table, task, manifest.loaded, task.label, "per-utterance.csv", side_by_side(names, models))


def _lengths(manifest: Manifest) -> tuple[Manifest, list[Sequence[Any]]]:
    """The input's, the candidate's and the baseline's. A model chooses its output's length, so that is no feature."""
    frame, finder = manifest.frame, Finder(manifest.name, manifest.frame.columns)
    inputs, new, old = (column_for(role, usual, manifest.loaded, finder) for role, usual in _LENGTHS.items())
    finder.done()
    lengths = [
        _whole(numbers(frame[name]), name, manifest) if name else [None] * len(frame)
        for name in (inputs, new, old or new)
    ]
    return replace(manifest, frame=frame.drop({name for name in (new, old) if name})), lengths


def _whole(values: Array, column: str, manifest: Manifest) -> Sequence[Any]:
    if len(wrong := np.flatnonzero(~((values >= 1) & (values < 2**31) & (values == np.rint(values)))) + 1):
        rows = listing(wrong.tolist(), 5)
        raise GateError(f"{manifest.name}: '{column}' is no whole number above 0 in row {rows}. Give each length.")
    return list(map(int, values))


def _picture(options: AttentionOptions, row: Row) -> bytes:
    matrices, titles = [], []
    for model, (role, title) in enumerate((("prediction", "candidate"), ("baseline", "baseline"))):
        if own(f"{role}_file") in row:
            lengths = row[own("inputs", model)], row[own("output_steps", model)]
            matrices.append(read_alignment(row[own(f"{role}_file")], options, *lengths))
            titles.append(f"{title}: loss {row[own('guided_loss', model)]:.3f}")
    return plot(matrices, titles)
