"""Segmentation: true and predicted masks become a row for each image, whose loss is 1 - IoU."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from gate.core.objects import BASELINE, Array
from gate.core.problems import GateError
from gate.core.request import Request
from gate.core.result import Words
from gate.core.wording import listing, percent
from gate.policy.load import Loaded
from gate.policy.task_options import SegmentationOptions
from gate.stats.overlap import image_means, overlap_parts
from gate.tasks.base import Prepared
from gate.tasks.manifest import Manifest, each, open_manifest
from gate.tasks.scored import Scored, called, computed, each_model, prepared, references, without_reruns
from gate.tasks.segmentation.encoding import Encoding, Histogram, encoding_of
from gate.tasks.segmentation.masks import COLOUR, read_masks
from gate.tasks.segmentation.metrics import Overlap, compare, read_photo
from gate.tasks.segmentation.overlays import overlay

_METRICS = ("iou", "dice", "boundary_error")
_PROBED = 32
_CLASS_COLUMNS = 200
_UNMATCHED = 0.1
"""The share of the objects' pixels whose labels the truth and the baseline need not have in common."""


@dataclass(frozen=True)
class _Image:
    overlaps: list[Overlap]
    features: dict[str, Any]
    present: dict[int, int]


def segmentation(request: Request, loaded: Loaded) -> Prepared:
    manifest, options = open_manifest(request, loaded, "segmentation"), loaded.policy.segmentation
    # A few images suggest what the values mean. All are counted as they are read, and read again if they disagree.
    rows = range(len(manifest.frame))
    encoding, _ = _read(manifest, rows[:: -(-len(rows) // _PROBED)], None, options)
    agreed, images = _read(manifest, rows, encoding, options)
    if agreed != encoding:
        encoding, images = _read(manifest, rows, agreed, options)
    occurring = {
        label for image in images for part in (image.present, *(o.predicted for o in image.overlaps)) for label in part
    }
    labels = sorted(occurring - set([0] if encoding.binary else encoding.ignore))
    names = [_class_name(label, options.classes) for label in labels]
    by_class = [f"{metric}:{name}" for metric in ("iou", "dice") for name in names if 1 < len(names) <= _CLASS_COLUMNS]
    if not any(label for image in images for label in image.present):
        raise GateError(
            "Every true mask holds only background, so a model that finds nothing would be perfect. "
            f"See that --target names the masks, and how they are saved. {_described(encoding, names)}"
        )
    true, values = _pixels([image.present for image in images], labels), dict[str, Any]()
    for place, model in enumerate(manifest.models):
        overlaps = [image.overlaps[place] for image in images]
        hits, predicted = _pixels([o.hits for o in overlaps], labels), _pixels([o.predicted for o in overlaps], labels)
        if model in references(manifest.models):
            share = np.array([part.sum(0)[np.array(labels) != 0] for part in (true, predicted, hits)])
            share /= sum(sum(image.present.values()) for image in images)
            _refuse_misread(called(model), share, options, _described(encoding, names))
        found = _values(hits, true + predicted, by_class) | {"boundary_error": [o.boundary_error for o in overlaps]}
        values |= {computed(name, model): column for name, column in found.items()}
    features = {name: [image.features[name] for image in images] for name in images[0].features}
    if by_class:
        features |= {
            f"has_{name}": column > 0 for label, name, column in zip(labels, names, true.T, strict=True) if label
        }
    task = Scored(
        name="segmentation",
        kind="segmentation",
        loss="1 - IoU",
        words=Words(object="image", objects="images", score="IoU", best=1, higher_is_better=True),
        models={model: [computed("iou", model)] for model in manifest.models},
        classes=names,
        arrays=each_model(["hits", "sizes", "boundary_error"], manifest.models),
        display=[*_METRICS, "file"],
        display_once=list(manifest.shared_paths),
        label=manifest.frame.columns[0],
        draw=partial(overlay, encoding, without_reruns(manifest.models)),
        notes=[_described(encoding, names)],
    )
    return prepared(manifest.table(features, values), task, loaded, task.label, [*_METRICS, *by_class])


def _read(
    manifest: Manifest, rows: Sequence[int], encoding: Encoding | None, options: SegmentationOptions
) -> tuple[Encoding, list[_Image]]:
    """What these images' values mean and, by the given encoding, how each image was segmented."""
    columns = [manifest.targets, *manifest.models.values()]

    def read(row: int) -> tuple[list[Histogram], _Image | None]:
        files = [column[row] for column in columns]
        masks = read_masks(files)
        histograms = list(map(Histogram.of, masks, files))
        if encoding is None or (not encoding.binary and any(part.fractions for part in histograms)):
            return histograms, None
        overlaps, features, present = compare(masks, encoding, options.boundary_width)
        if manifest.photos:
            photo = read_photo(manifest.photos[row])
            features |= {"brightness": round(float(photo.mean()), 4), "contrast": round(float(photo.std()), 4)}
        return histograms, _Image(overlaps, features, present)

    totals, images = [Histogram() for _ in columns], []
    for histograms, image in each(read, rows, "image"):
        for total, part in zip(totals, histograms, strict=True):
            total.add(part)
        images += [image] if image else []
    baseline = dict(zip(manifest.models, totals[1:], strict=True)).get(BASELINE)
    return encoding_of(totals, baseline, options, manifest.name), images


def _pixels(counts: Sequence[Mapping[int, int]], labels: Sequence[int]) -> Array:
    """A row for each image and a column for each label."""
    return np.array([[found.get(label, 0) for label in labels] for found in counts], float)


def _refuse_misread(who: str, shares: Array, options: SegmentationOptions, described: str) -> None:
    """From each label's share of all the pixels, without the background's."""
    true, predicted, hits = shares
    if hits.sum() <= true @ predicted * (1 + 1e-9):
        raise GateError(
            f"The masks of {who} overlap the true objects no more than by chance, so any model would pass. "
            f"See that they are not empty or inverted, and that they label the classes as the truth does. {described}"
        )
    unmatched = max(true[predicted == 0].sum() / true.sum(), predicted[true == 0].sum() / predicted.sum())
    if unmatched > _UNMATCHED and options.masks is None:
        raise GateError(
            f"{percent(unmatched)} of the objects' pixels have a label that only the truth uses, or only {who}. "
            "Label the classes alike. If that is right, put `segmentation: {masks: classes}` in the policy, "
            "or `masks: binary` if all the objects are of one kind."
        )


def _values(hits: Array, sizes: Array, by_class: Sequence[str]) -> dict[str, Any]:
    parts = {metric: overlap_parts(metric, hits, sizes) for metric in ("iou", "dice")}
    with np.errstate(invalid="ignore"):
        each_class = [
            pl.Series(ratio).fill_nan(None) for shared, whole in parts.values() for ratio in (shared / whole).T
        ]
    return {
        "hits": pl.Series(hits),
        "sizes": pl.Series(sizes),
        **{metric: image_means(*part) for metric, part in parts.items()},
        **dict(zip(by_class, each_class, strict=False)),
    }


def _class_name(label: int, names: Sequence[str]) -> str:
    return names[label] if 0 <= label < len(names) else f"#{label - COLOUR:06x}" if label >= COLOUR else str(label)


def _described(encoding: Encoding, names: Sequence[str]) -> str:
    kind = "binary" if encoding.binary else f"the classes {listing(names)}"
    ignored = f", and pixels labelled {listing(encoding.ignore)} are ignored" if encoding.ignore else ""
    return f"The masks are read as {kind}{ignored}. `segmentation` in the policy sets that."
