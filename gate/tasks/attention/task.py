"""Attention: a matrix for each utterance and model becomes a row, whose loss is the mass off the diagonal."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gate.core.objects import BASELINE, Array
from gate.core.problems import GateError
from gate.core.request import Request
from gate.core.result import Words
from gate.core.wording import listing, percent
from gate.data.array_files import ArrayFile
from gate.data.names import Finder
from gate.data.values import numbers
from gate.inputs.usual import find_column
from gate.policy.load import Loaded
from gate.policy.task_options import AttentionOptions
from gate.tasks.attention.alignments import METRICS, extent, fitted, measure, plot, read_alignment
from gate.tasks.base import Prepared
from gate.tasks.manifest import Manifest, each, open_manifest
from gate.tasks.scored import Row, Scored, computed, each_model, prepared, references, without_reruns

_WRITTEN = (*METRICS, "output_steps", "inputs")
_Measured = dict[str, dict[str, float]]
"""One utterance's figures, by model."""


@dataclass(frozen=True)
class _Lengths:
    """As the manifest states them, with 0 where it does not."""

    input_length: Array
    output_length: Array
    baseline_output_length: Array


def attention(request: Request, loaded: Loaded) -> Prepared:
    manifest, lengths = _lengths(open_manifest(request, loaded, "attention"), loaded)
    options, models, rows = loaded.policy.attention, manifest.models, range(len(manifest.frame))
    read = partial(_measured, manifest, lengths, options)
    found = list(each(read, rows, "utterance"))
    # Models with other tokens differ in most lengths. Where they agree, a shorter input was cut off.
    uneven = [row for row in rows if len({figures["inputs"] for figures in found[row].values()}) > 1]
    if len(uneven) < 0.75 * len(rows):
        for row, again in zip(uneven, each(partial(read, same_tokens=True), uneven, "utterance"), strict=True):
            found[row] = again
    if BASELINE in models and options.padded is None:
        _refuse_padding([row[BASELINE] for row in found], lengths)
    task = Scored(
        name="attention",
        kind="attention",
        loss="guided-attention",
        words=Words(object="utterance", objects="utterances"),
        models={model: [computed("guided_loss", model)] for model in models},
        arrays=each_model(METRICS[1:], models),
        display=[*METRICS[1:], "output_steps", "file"],
        label=manifest.frame.columns[0],
        draw=partial(_picture, options, without_reruns(models)),
    )
    values = {computed(name, model): [row[model][name] for row in found] for name in _WRITTEN for model in models}
    table = manifest.table({"input_length": [max(one["inputs"] for one in row.values()) for row in found]}, values)
    return prepared(table, task, loaded, task.label, _WRITTEN)


def _measured(
    manifest: Manifest, lengths: _Lengths, options: AttentionOptions, row: int, *, same_tokens: bool = False
) -> _Measured:
    files = {model: column[row] for model, column in manifest.models.items()}
    matrices = {model: read_alignment(file, options) for model, file in files.items()}
    filled = {model: extent(matrix.T) for model, matrix in matrices.items()}
    first = next(iter(files))
    # Input that no model attends to is padding. Input that only one model never reaches was skipped by it.
    alone = len(files) == 1 and not files[first].is_stacked and filled[first] == len(matrices[first])
    inputs = int(lengths.input_length[row]) or (
        matrices[first].shape[1] if alone else max(map(extent, matrices.values()))
    )
    found = {}
    for model, matrix in matrices.items():
        steps = lengths.output_length[row]
        if model in references(files):  # the candidate's length would cut short a baseline that chose its own
            own = lengths.baseline_output_length[row] * (model == BASELINE or filled[model] == filled.get(BASELINE))
            steps = own or steps * (filled[model] == filled[first])
        if steps > len(matrix) or lengths.input_length[row] > matrix.shape[1]:
            raise files[model].error(
                f"has {len(matrix)} output steps and {matrix.shape[1]} inputs, fewer than its stated lengths. "
                "Correct them, or say what its rows are with `attention.rows` in the policy."
            )
        width = inputs if same_tokens else min(inputs, matrix.shape[1])
        found[model] = measure(fitted(matrix, int(steps) or filled[model], width), options.width)
    return found


def _refuse_padding(baseline: Sequence[Mapping[str, float]], lengths: _Lengths) -> None:
    """Padding bends every alignment off the diagonal, and so can make the worse model look better."""
    axes = (
        ("output_steps", "steps_used", "output_length", lengths.output_length + lengths.baseline_output_length),
        ("inputs", "inputs_used", "input_length", lengths.input_length),
    )
    for size, used, column, stated in axes:
        sizes, shares = (np.array([figures[name] for figures in baseline]) for name in (size, used))
        batched = (sizes[1:] == sizes[:-1]).sum() > len(sizes) / 2
        if batched and not stated.any() and (idle := (shares < 0.75).mean()) > 0.2:
            raise GateError(
                f"The matrices look padded: they share their lengths, and in {percent(idle)} of them the baseline's "
                f"alignment ends early. Give each length as columns.{column} of a manifest, "
                "or put `attention: {padded: false}` in the policy."
            )


def _lengths(manifest: Manifest, loaded: Loaded) -> tuple[Manifest, _Lengths]:
    """A model chooses its output's length, so that is no feature."""
    frame, finder = manifest.frame, Finder(manifest.name, manifest.frame.columns)
    names = [find_column(role, "attention", loaded, finder) for role in _Lengths.__annotations__]
    finder.done()
    lengths = [_whole(numbers(frame[name]), name, manifest) if name else np.zeros(len(frame)) for name in names]
    return replace(manifest, frame=frame.drop({name for name in names[1:] if name})), _Lengths(*lengths)


def _whole(values: Array, column: str, manifest: Manifest) -> Array:
    if len(wrong := np.flatnonzero(~((values >= 1) & (values < 2**31) & (values == np.rint(values)))) + 1):
        rows = listing(wrong.tolist(), 5)
        raise GateError(f"{manifest.name}: '{column}' is no whole number above 0 in row {rows}. Give each length.")
    return values


def _picture(options: AttentionOptions, models: Sequence[str], row: Row) -> bytes:
    matrices = []
    for model in models:
        path, steps, inputs = (row[computed(name, model)] for name in ("file", "output_steps", "inputs"))
        matrices.append(fitted(read_alignment(ArrayFile(path), options), steps, inputs))
    return plot(matrices, [f"{model}: loss {row[computed('guided_loss', model)]:.3f}" for model in models])
