"""Tells from the values of all the masks what they mean: foreground and background, or classes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from gate.core import limits
from gate.core.objects import Array
from gate.core.problems import GateError
from gate.data.array_files import ArrayFile
from gate.policy.task_options import SegmentationOptions
from gate.tasks.segmentation.masks import COLOUR, runs, tally

_VOID = 255
_HALF = 128
_EDGE_PIXELS = 4
"""Along a row, a smoothed edge keeps one level for fewer pixels than this on average, and a class for more."""


@dataclass
class Histogram:
    """The values in the true masks, or in those of one model."""

    pixels: Counter[int] = field(default_factory=Counter)
    stretches: Counter[int] = field(default_factory=Counter)
    """How many runs of neighbouring pixels those form."""
    fractions: ArrayFile | None = None
    """A file that holds fractions ..."""
    unbounded: ArrayFile | None = None
    """... and one whose fractions are no probabilities."""

    @classmethod
    def of(cls, mask: Array, file: ArrayFile) -> "Histogram":
        if mask.dtype.kind == "f":
            return cls(fractions=file, unbounded=None if mask.min() >= -0.001 and mask.max() <= 1.001 else file)
        (labels,), lengths = runs(mask)
        return cls(Counter(tally(labels, lengths)), Counter(tally(labels, np.ones(len(labels)))))

    def add(self, other: "Histogram") -> None:
        self.pixels.update(other.pixels)
        self.stretches.update(other.stretches)
        self.fractions, self.unbounded = self.fractions or other.fractions, self.unbounded or other.unbounded

    def peak(self, ignore: Sequence[int]) -> int:
        return max(self.pixels.keys() - set(ignore), default=0)


@dataclass(frozen=True)
class Encoding:
    """How the values of a mask become labels."""

    ignore: tuple[int, ...]
    cuts: tuple[float, ...] = ()
    """For binary masks, the truth's and each model's: a whole number above it is foreground."""
    threshold: float = 0.5
    rescale: bool = False

    @property
    def binary(self) -> bool:
        return bool(self.cuts)

    def labels(self, mask: Array, place: int) -> Array:
        """Place 0 is the truth's, and the models follow."""
        if not self.binary:
            return mask
        if place and self.rescale and (high := float(mask.max())) > (low := float(mask.min())):
            foreground: Array = mask > low + self.threshold * (high - low)
        elif mask.dtype.kind == "f":
            foreground = mask > (self.threshold if place else 0.5)
        else:
            foreground = mask > int(self.cuts[place])
        return foreground.view(np.uint8)

    def ignored(self, truth: Array) -> Array | None:
        return np.logical_or.reduce([truth == label for label in self.ignore]) if self.ignore else None


def encoding_of(
    histograms: Sequence[Histogram], baseline: Histogram | None, options: SegmentationOptions, name: str
) -> Encoding:
    """The truth's histogram comes first. One encoding holds for all the masks, so no image is read in its own way."""
    truth, *models = histograms
    ignore = tuple(options.ignore if options.ignore is not None else [_VOID] * _has_void(histograms, baseline, options))
    if not (options.masks == "binary" if options.masks else _looks_binary(histograms, ignore, options)):
        if file := next(filter(None, (part.fractions for part in histograms)), None):
            raise file.error(
                "holds fractions, but the true masks hold classes. Save each pixel's label, "
                "or put `segmentation: {masks: binary}` in the policy."
            )
        if len({label for part in histograms for label in part.pixels}) > limits.CLASSES:
            raise GateError(f"The masks of {name} hold more labels than the limit of {limits.CLASSES:,}.")
        return Encoding(ignore)
    for part in [truth] if options.rescale else histograms:
        if part.unbounded:
            raise part.unbounded.error("holds fractions outside 0 to 1, such as logits. Save probabilities.")
    small = 1 < truth.peak(ignore) < _HALF
    cuts = [options.target_threshold * _white(truth.peak(ignore), small=small) / 255]
    cuts += [options.threshold * _white(model.peak(ignore), small=small) for model in models]
    return Encoding(ignore, tuple(cuts), options.threshold, options.rescale)


def _white(peak: int, *, small: bool) -> int:
    """The full scale of grey masks. It is 0 for small labels and colours: all but 0 are then foreground."""
    if peak <= 1 or peak >= COLOUR or (small and peak < _HALF):
        return 0
    return 255 if peak <= 255 else 65535


def _looks_binary(histograms: Sequence[Histogram], ignore: Sequence[int], options: SegmentationOptions) -> bool:
    """Reading classes as binary would hide every mistake between them, so one model's values never decide it."""
    truth, *models = histograms
    labels = truth.pixels.keys() - set(ignore)
    if len(options.classes) > 2:
        return False
    if truth.fractions or options.rescale or _has_smoothed_edges(truth):
        return True
    if labels <= {0, 1}:
        return not any(1 < part.peak(ignore) < _HALF for part in histograms)
    return max(labels) in (255, 65535) and (len(labels - {0}) == 1 or all(_has_shades(m, truth) for m in models))


def _has_shades(model: Histogram, truth: Histogram) -> bool:
    return model.fractions is not None or len(model.pixels.keys() - truth.pixels.keys()) > _HALF


def _has_void(histograms: Sequence[Histogram], baseline: Histogram | None, options: SegmentationOptions) -> bool:
    """Whether 255 stands beside labels that count up from 0, and is no class that the baseline predicts."""
    truth, *models = histograms
    others = truth.pixels.keys() - {0, _VOID}
    counted_up = bool(others) and min(others) < 32 and max(others) < _VOID and not _has_smoothed_edges(truth)
    if _VOID not in truth.pixels or not counted_up or len(options.classes) > _VOID:
        return False

    def predicts(model: Histogram) -> bool:
        """To copy the true 255 pixel for pixel is not to predict it."""
        return model.pixels[_VOID] not in (0, truth.pixels[_VOID]) and not _has_shades(model, truth)

    if others == {1} and any(map(predicts, models)):
        raise GateError(
            "The true masks hold 0, 1 and 255, and a model predicts 255. Put `segmentation: {ignore: 255}` in the "
            "policy if it marks pixels to ignore, or `ignore: []` if it is a class. Save all true masks alike."
        )
    return baseline is None or not predicts(baseline)


def _has_smoothed_edges(truth: Histogram) -> bool:
    """Black and white, with levels between them that are few and thin."""
    pixels = truth.pixels
    if len(pixels) <= 4 or not 240 <= max(pixels) <= 255 or not any(_HALF <= level < 255 for level in pixels):
        return False
    between, white = (sum(pixels[level] for level in levels) for levels in (range(16, 240), range(240, 256)))
    return between < white / 2 and between <= _EDGE_PIXELS * sum(truth.stretches[level] for level in range(16, 240))
