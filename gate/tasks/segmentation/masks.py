"""Reads masks, and tells from their values what they mean."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from gate.core import limits
from gate.core.objects import Array
from gate.core.problems import GateError
from gate.data.array_files import is_array, open_image, read_matrix
from gate.policy.task_options import SegmentationOptions

COLOUR = 1 << 24
"""A coloured pixel's label is this plus its RGB value. A grey pixel's label is its level."""
_VOID = 255
_HALF = 128


def read_mask(source: str) -> Array:
    """Whole numbers, unless the mask holds fractions."""
    if is_array(source):
        mask = read_matrix(source, "Save one label or probability for each pixel: for several classes, the argmax.")
        if mask.dtype.kind == "b":
            return mask.astype(np.uint8)
    else:
        mask = _pixels(source)
    if mask.dtype.kind == "f" and np.abs(mask).max() < float(2**15) and np.array_equal(mask, np.rint(mask)):
        return mask.astype(np.int32)
    return mask


def _pixels(path: str) -> Array:
    with open_image(path) as image:
        if getattr(image, "n_frames", 1) > 1:
            raise GateError(f"{path} holds several frames. Save each mask in a file of its own.")
        # A palette's indexes are the labels, but the order of black and white in one is up to the encoder.
        palette = image.getpalette() if image.mode == "P" else None
        two_tone = palette in ([0] * 3 + [255] * 3, [255] * 3 + [0] * 3, [255] * 3)
        pixels = np.asarray(image.convert("L") if image.mode == "1" or two_tone else image)
    if pixels.ndim == 2:
        return pixels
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


@dataclass
class Census:
    """The values in the masks of one role."""

    pixels: Counter[int] = field(default_factory=Counter)
    fractions: str = ""
    """A file that holds fractions ..."""
    unbounded: str = ""
    """... and one whose fractions are no probabilities."""

    @classmethod
    def of(cls, mask: Array, source: str) -> "Census":
        if mask.dtype.kind == "f":
            return cls(fractions=source, unbounded="" if mask.min() >= -0.001 and mask.max() <= 1.001 else source)
        (labels,), lengths = runs(mask)
        return cls(Counter(tally(labels, lengths)))

    def add(self, other: "Census") -> None:
        self.pixels.update(other.pixels)
        self.fractions, self.unbounded = self.fractions or other.fractions, self.unbounded or other.unbounded

    def peak(self, ignore: Sequence[int]) -> int:
        return max(self.pixels.keys() - set(ignore), default=0)


@dataclass(frozen=True)
class Reading:
    """How the values of a mask become labels."""

    ignore: tuple[int, ...]
    cuts: tuple[float, ...] = ()
    """For binary masks, the truth's and each model's: a whole number above it is foreground."""
    threshold: float = 0.5
    rescale: bool = False

    def labels(self, mask: Array, role: int) -> Array:
        """Role 0 is the truth."""
        if not self.cuts:
            return mask
        if role and self.rescale and (high := float(mask.max())) > (low := float(mask.min())):
            foreground: Array = mask > low + self.threshold * (high - low)
        elif mask.dtype.kind == "f":
            foreground = mask > (self.threshold if role else 0.5)
        else:
            foreground = mask > int(self.cuts[role])
        return foreground.view(np.uint8)

    def ignored(self, truth: Array) -> Array | None:
        return np.logical_or.reduce([truth == label for label in self.ignore]) if self.ignore else None


def decide(census: Sequence[Census], options: SegmentationOptions, name: str) -> Reading:
    """The truth's census comes first. The decision is for all the masks, so that no image is read in its own way."""
    truth, *models = census
    ignore = tuple(options.ignore if options.ignore is not None else [_VOID] * _has_void(truth, options))
    if not (options.masks == "binary" if options.masks else _looks_binary(census, ignore, options)):
        if fractions := next(filter(None, (part.fractions for part in census)), None):
            raise GateError(
                f"{fractions} holds fractions, but the true masks hold classes. Save each pixel's label, "
                "or put `segmentation: {masks: binary}` in the policy."
            )
        if len({label for part in census for label in part.pixels}) > limits.CLASSES:
            raise GateError(f"The masks of {name} hold more labels than the limit of {limits.CLASSES:,}.")
        return Reading(ignore)
    for part in [truth] if options.rescale else census:
        if part.unbounded:
            raise GateError(f"{part.unbounded} holds fractions outside 0 to 1, such as logits. Save probabilities.")
    small = 1 < truth.peak(ignore) < _HALF
    cuts = [options.target_threshold * _white(truth.peak(ignore), small=small) / 255]
    cuts += [options.threshold * _white(model.peak(ignore), small=small) for model in models]
    return Reading(ignore, tuple(cuts), options.threshold, options.rescale)


def _white(peak: int, *, small: bool) -> int:
    """The full scale of grey masks. It is 0 for small labels and colours: all but 0 are then foreground."""
    if peak <= 1 or peak >= COLOUR or (small and peak < _HALF):
        return 0
    return 255 if peak <= 255 else 65535


def _looks_binary(census: Sequence[Census], ignore: Sequence[int], options: SegmentationOptions) -> bool:
    truth, labels = census[0], census[0].pixels.keys() - set(ignore)
    if len(options.classes) > 2:
        return False
    if truth.fractions or options.rescale or _is_grey(truth):
        return True
    if labels <= {0, 1}:
        return not any(1 < part.peak(ignore) < _HALF for part in census)
    # A model that gives shades, where the truth has white, does not predict classes.
    shades = any(model.fractions or len(model.pixels.keys() - labels) > _HALF for model in census[1:])
    return max(labels) in (255, 65535) and (shades or len(labels - {0}) == 1)


def _has_void(truth: Census, options: SegmentationOptions) -> bool:
    """Whether 255 stands beside labels that count up from 0, as the data sets that ignore it have them."""
    others = truth.pixels.keys() - {0, _VOID}
    counted_up = bool(others) and min(others) < 32 and max(others) < _VOID and not _is_grey(truth)
    return _VOID in truth.pixels and counted_up and len(options.classes) <= _VOID


def _is_grey(truth: Census) -> bool:
    """Black and white, with many levels between them on few pixels: smoothed edges."""
    pixels = truth.pixels
    if len(pixels) <= 4 or not 240 <= max(pixels) <= 255 or not any(_HALF <= level < 255 for level in pixels):
        return False
    return (
        sum(n for level, n in pixels.items() if 16 <= level < 240) < sum(n for v, n in pixels.items() if v >= 240) / 2
    )
