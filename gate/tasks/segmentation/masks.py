"""Reads masks, and counts their values."""

from collections.abc import Sequence

import numpy as np

from gate.core.objects import Array
from gate.data.array_files import ArrayFile, open_image, read_matrix, stored_bits

COLOUR = 1 << 24
"""A coloured pixel's label is this plus its RGB value. A grey pixel's label is its level."""


def read_masks(files: Sequence[ArrayFile]) -> list[Array]:
    """The truth, then each model's."""
    masks = [_read_mask(file) for file in files]
    for file, mask in zip(files, masks, strict=True):
        if mask.shape != masks[0].shape:
            found, true = (" by ".join(map(str, array.shape)) for array in (mask, masks[0]))
            raise file.error(f"has the shape {found}, but its true mask has {true}. Resize the prediction.")
    return masks


def _read_mask(file: ArrayFile) -> Array:
    """Whole numbers, unless the mask holds fractions."""
    if file.is_array:
        mask = read_matrix(file, "Save one label or probability for each pixel: for several classes, the argmax.")
        if mask.dtype.kind == "b":
            return mask.astype(np.uint8)
    else:
        mask = _pixels(file)
    if mask.dtype.kind == "f" and np.abs(mask).max() < float(2**15) and np.array_equal(mask, np.rint(mask)):
        return mask.astype(np.int32)
    return mask


def _pixels(file: ArrayFile) -> Array:
    with open_image(file) as image:
        if getattr(image, "n_frames", 1) > 1:
            raise file.error("holds several frames. Save each mask in a file of its own.")
        if (bits := stored_bits(image)) > 8:
            raise file.error("has several channels of 16 bits. Save masks with one channel, or with 8 bits for each.")
        # A palette's indexes are the labels, but the order of black and white in one is up to the encoder.
        palette = image.getpalette() if image.mode == "P" else None
        two_tone = palette in ([0] * 3 + [255] * 3, [255] * 3 + [0] * 3, [255] * 3)
        pixels = np.asarray(image.convert("L") if image.mode == "1" or two_tone else image)
    if pixels.ndim == 2:
        return pixels if bits == 8 else pixels // (255 // (2**bits - 1))
    colour = pixels[..., :3] if pixels.shape[2] > 2 else pixels[..., :1]
    if pixels.shape[2] % 2 == 0 and np.ptp(pixels[..., -1]) and (colour == colour[0, 0]).all():
        return pixels[..., -1]  # a cut-out, whose shape is in its transparency
    grey = colour[..., 0]
    coloured = (colour[..., 1] != grey) | (colour[..., 2] != grey) if colour.shape[2] == 3 else np.False_
    if not coloured.any():
        return np.ascontiguousarray(grey)
    return np.where(coloured, colour @ np.array([1 << 16, 1 << 8, 1], np.int32) + COLOUR, grey)


def runs(*masks: Array) -> tuple[list[Array], Array]:
    """The masks' values along each stretch where none changes, and its length. There are far fewer than pixels."""
    flat = [mask.ravel() for mask in masks]
    changes = np.ones(len(flat[0]), bool)
    changes[1:] = flat[0][1:] != flat[0][:-1]
    for other in flat[1:]:
        changes[1:] |= other[1:] != other[:-1]
    starts = np.flatnonzero(changes)
    return [values[starts] for values in flat], np.diff(starts, append=len(changes))


def tally(labels: Array, lengths: Array) -> dict[int, int]:
    if labels.dtype == np.uint8:
        counts = np.bincount(labels, lengths)
        found = np.flatnonzero(counts)
        counts = counts[found]
    else:
        found, places = np.unique(labels, return_inverse=True)
        counts = np.bincount(places, lengths)
    return dict(zip(found.tolist(), counts.astype(int).tolist(), strict=True))
