"""One image: what each model got right, and the features that no model changes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image
from scipy import ndimage

from gate.core.objects import Array
from gate.data.array_files import ArrayFile, open_image, read_array
from gate.tasks.segmentation.encoding import Encoding
from gate.tasks.segmentation.masks import runs, tally

_PHOTO_SIDE = 256


@dataclass(frozen=True)
class Overlap:
    hits: dict[int, int]
    """By label: the pixels that have it in both masks ..."""
    predicted: dict[int, int]
    """... and those that have it in the prediction."""
    boundary_error: float


def compare(
    masks: Sequence[Array], encoding: Encoding, width: int
) -> tuple[list[Overlap], dict[str, Any], dict[int, int]]:
    """Each model's overlap, the true mask's features, and its pixels by label."""
    truth, *predictions = (encoding.labels(mask, role) for role, mask in enumerate(masks))
    ignored = encoding.ignored(masks[0])
    near, objects = _near_boundary(truth, ignored, width), truth != 0
    if ignored is not None:
        near, objects = near & ~ignored, objects & ~ignored
    overlaps, present, band = [], {}, max(int(np.count_nonzero(near)), 1)
    for predicted in predictions:
        (true, found, *void), lengths = runs(truth, predicted, *([] if ignored is None else [ignored]))
        if void:
            true, found, lengths = (part[~void[0]] for part in (true, found, lengths))
        present, hits = tally(true, lengths), tally(true[true == found], lengths[true == found])
        wrong = np.count_nonzero(near & (truth != predicted))
        overlaps.append(Overlap(hits, tally(found, lengths), float(wrong / band)))
    return overlaps, _features(objects), present


def _near_boundary(truth: Array, ignored: Array | None, width: int) -> Array:
    """Within `width` steps, across or down, of a pixel with another true label."""
    near = np.zeros(truth.shape, bool)
    for layer in [truth] if ignored is None else [truth, ignored]:
        for marks, values in ((near, layer), (near.T, layer.T)):
            edge = values[1:] != values[:-1]
            marks[1:] |= edge
            marks[:-1] |= edge
    for _ in range(width - 1):
        before = near.copy()
        for marks, marked in ((near, before), (near.T, before.T)):
            marks[1:] |= marked[:-1]
            marks[:-1] |= marked[1:]
    return near


def _features(objects: Array) -> dict[str, Any]:
    """An object is a connected area of any label but 0."""
    area, count = int(np.count_nonzero(objects)), 0
    if area:
        rows, columns = (np.flatnonzero(objects.any(axis)) for axis in (1, 0))
        count = ndimage.label(objects[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1], np.ones((3, 3)))[1]
    return {
        "object_count": count,
        "object_size": round(area / max(count, 1)),
        "object_share": round(area / objects.size, 6),
        "height": objects.shape[0],
        "width": objects.shape[1],
    }


def read_photo(file: ArrayFile) -> Array:
    """A small copy in grey, from 0 to 1."""
    if file.is_array:
        pixels = read_array(file)
        grey = pixels.mean(int(np.argmin(pixels.shape))) if pixels.ndim == 3 and pixels.size else pixels
        if grey.ndim != 2 or not grey.size:
            raise file.error(f"has the shape {pixels.shape}, but a photo is needed.")
        small = _shrunk(Image.fromarray(grey.astype(np.float32)))
        return small / {"u1": 255, "u2": 65535}.get(pixels.dtype.str[1:], 255 if small.max() > 2 else 1)
    with open_image(file) as image:
        image.draft("L", (_PHOTO_SIDE, _PHOTO_SIDE))
        return _shrunk(image.convert("F")) / 65535 if image.mode.startswith("I") else _shrunk(image.convert("L")) / 255


def _shrunk(image: Image.Image) -> Array:
    return np.asarray(image.reduce(max(min(image.size) // _PHOTO_SIDE, 1)), np.float32)
