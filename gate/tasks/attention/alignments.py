"""One utterance's attention: reads the matrix, measures it and draws it. Rows are output steps, columns are input."""

import io

import numpy as np

from gate.core.objects import Array
from gate.data.array_files import ArrayFile, read_matrix
from gate.policy.task_options import AttentionOptions

METRICS = ("guided_loss", "skipped", "repeated", "focus")
_ATTENDED = 0.1
_PLOT_CELLS = 400


def read_alignment(file: ArrayFile, options: AttentionOptions) -> Array:
    matrix = read_matrix(file, "Save one head, or the mean of the heads.").astype(float)
    if matrix.min() < -1e-6:
        raise file.error("holds negative weights. Save attention after the softmax.")
    if not matrix.any():
        raise file.error("holds only zeros.")
    return (matrix.T if (options.rows or _rows_of(matrix)) == "input" else matrix).clip(0)


def fitted(matrix: Array, steps: int, inputs: int) -> Array:
    """Cut to these lengths. Input that the matrix lacks got no attention."""
    return np.pad(matrix[:steps, :inputs], [(0, 0), (0, max(inputs - matrix.shape[1], 0))])


def _rows_of(matrix: Array) -> str:
    """The weights of a step add up to one. Those of an input add up to its duration, which varies."""
    along_rows, along_columns = (np.abs(sums[sums > 0] - 1).mean() for sums in (matrix.sum(1), matrix.sum(0)))
    return "input" if along_columns < min(along_rows / 2 - 1e-6, 0.05) else "output"


def extent(matrix: Array) -> int:
    """The number of columns up to the last that is not all zeros."""
    return int(np.flatnonzero(matrix.any(axis=0)).max(initial=0)) + 1


def measure(matrix: Array, width: float) -> dict[str, float]:
    """The guided loss is the mean over the steps t of sum_n A[t, n] (1 - exp(-(n/N - t/T)^2 / (2 g^2))).

    The weights are those of Tachibana, Uenoyama and Aihara (2018). A step that attends to nothing is wholly off.
    """
    steps, inputs = matrix.shape
    sums = matrix.sum(axis=1, keepdims=True)
    weights = matrix / np.where(sums > 0, sums, 1)
    apart = np.arange(inputs) / inputs - np.arange(steps)[:, None] / steps
    on_diagonal = (weights * np.exp(-(apart**2) / (2 * width**2))).sum(axis=1)
    # The median of three steps, so that one stray peak does not make all that follows look like a repeat.
    peaks = np.pad(weights.argmax(axis=1), 1, "edge")
    peaks = np.median([peaks[:-2], peaks[1:-1], peaks[2:]], axis=0)
    return {
        "guided_loss": max(1 - float(on_diagonal.mean()), 0.0),
        "skipped": float((weights.sum(axis=0) < _ATTENDED * steps / inputs).mean()),
        "repeated": float((peaks < np.maximum.accumulate(peaks) - 1).mean()),
        "focus": float(weights.max(axis=1).mean()),
        "output_steps": steps,
        "inputs": inputs,
        "steps_used": float(np.argmax(peaks >= peaks.max() - 1) + 1) / steps,
        "inputs_used": float(peaks.max() + 2) / inputs,
    }


def plot(matrices: list[Array], titles: list[str]) -> bytes:
    from matplotlib.figure import Figure
    from PIL import Image

    figure = Figure((3.2 * len(matrices), 2.6), dpi=100)
    figure.subplots_adjust(0.17 / len(matrices), 0.17, 0.98, 0.9, wspace=0.22)
    for place, (matrix, title) in enumerate(zip(matrices, titles, strict=True), 1):
        axes, (steps, inputs) = figure.add_subplot(1, len(matrices), place), matrix.shape
        shown = matrix[:: -(-steps // _PLOT_CELLS), :: -(-inputs // _PLOT_CELLS)].T
        axes.imshow(shown, origin="lower", aspect="auto", interpolation="nearest", extent=(0, steps, 0, inputs), vmin=0)
        axes.plot([0, steps], [0, inputs], color="white", linewidth=0.6, linestyle="--")
        axes.set_title(title, fontsize=9)
        axes.set_xlabel("output step", fontsize=8)
        axes.set_ylabel("input", fontsize=8)
        axes.tick_params(labelsize=7)
        axes.locator_params(integer=True, nbins=6)
    figure.savefig(drawn := io.BytesIO(), format="png")
    Image.open(drawn).convert("RGB").quantize(128).save(file := io.BytesIO(), "PNG", optimize=True)
    return file.getvalue()
