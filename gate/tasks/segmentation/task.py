"""Segmentation: true and predicted masks become a row for each image, whose loss is 1 - IoU."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from gate.core.request import Request
from gate.core.wording import listing
from gate.inputs.roles import USUAL
from gate.policy.load import Loaded
from gate.policy.task_options import SegmentationOptions
from gate.stats.overlap import image_means, overlap_parts
from gate.tasks.base import Prepared
from gate.tasks.manifest import Manifest, each, open_manifest
from gate.tasks.scored import Scored, by_name, own, own_columns, prepared, side_by_side
from gate.tasks.segmentation.masks import COLOUR, Census, Reading, decide
from gate.tasks.segmentation.metrics import Overlap, compare, read_masks, read_photo
from gate.tasks.segmentation.overlays import overlay

_USUAL = {
    "target": (*USUAL["target"], "mask", "masks", "gt", "ground_truth", "labels", "mask_path"),
    "prediction": (*USUAL["prediction"], "predictions", "preds", "prediction_path"),
    "baseline": (*USUAL["baseline"], "baseline_path"),
    "image": ("image", "images", "photo", "photos", "image_path"),
}
_METRICS = ("iou", "dice", "boundary_error")
_PROBED = 32
_CLASS_COLUMNS = 200


@dataclass(frozen=True)
class _Image:
    overlaps: list[Overlap]
    features: dict[str, Any]
    present: dict[int, int]


def segmentation(request: Request, loaded: Loaded) -> Prepared:
    manifest = open_manifest(request, loaded, _USUAL)
    options, models = loaded.policy.segmentation, len(manifest.models)
    # A few images suggest what the values mean. All are counted as they are read, and read again if they disagree.
    rows = range(len(manifest.frame))
    reading, _ = _read(manifest, rows[:: -(-len(rows) // _PROBED)], None, options)
    agreed, images = _read(manifest, rows, reading, options)
    if agreed != reading:
        reading, images = _read(manifest, rows, agreed, options)
    notes = [] if any(any(image.present) for image in images) else ["Every true mask holds only background."]
    labels = sorted({label for image in images for overlap in image.overlaps for label in overlap.sizes}) or [1]
    names = [_class_name(label, options.classes) for label in labels]
    by_class = [f"{metric}:{name}" for metric in ("iou", "dice") for name in names if 1 < len(names) <= _CLASS_COLUMNS]
    values: dict[str, Any] = {}
    for model in range(models):
        found = _values([image.overlaps[model] for image in images], labels, by_class)
        values |= {own(name, model): column for name, column in found.items()}
    features = {name: [image.features[name] for image in images] for name in images[0].features}
    if by_class:
        features |= {
            f"has_{n}": [c in image.present for image in images] for c, n in zip(labels, names, strict=True) if c
        }
    task = Scored(
        name="segmentation",
        kind="segmentation",
        loss="1 - IoU",
        models=by_name([[own("iou", model)] for model in range(models)]),
        best=1.0,
        higher_is_better=True,
        classes=names,
        arrays=own_columns(["hits", "sizes", "boundary_error"], models),
        display=[*side_by_side(_METRICS, models), *manifest.paths],
        label=manifest.frame.columns[0],
        draw=partial(overlay, reading),
        notes=[_described(reading, names), *notes],
    )
    written = side_by_side([*_METRICS, *by_class], models)
    return prepared(manifest.table(features, values), task, manifest.loaded, task.label, "per-image.csv", written)


def _read(
    manifest: Manifest, rows: Sequence[int], reading: Reading | None, options: SegmentationOptions
) -> tuple[Reading, list[_Image]]:
    """What these images' values mean and, by the given reading, how each image was segmented."""
    files, photos = [manifest.files["target"], *manifest.models], manifest.files.get("image")

    def read(row: int) -> tuple[list[Census], _Image | None]:
        sources = [role[row] for role in files]
        masks = read_masks(sources)
        census = list(map(Census.of, masks, sources))
        if reading is None or (not reading.cuts and any(part.fractions for part in census)):
            return census, None
        overlaps, features, present = compare(masks, reading, options.boundary_width)
        if photos:
            photo = read_photo(photos[row])
            features |= {"brightness": round(float(photo.mean()), 4), "contrast": round(float(photo.std()), 4)}
        return census, _Image(overlaps, features, present)

    totals, images = [Census() for _ in files], []
    for census, image in each(read, rows, "image"):
        for total, part in zip(totals, census, strict=True):
            total.add(part)
        images += [image] if image else []
    return decide(totals, options, manifest.name), images


def _values(overlaps: Sequence[Overlap], labels: Sequence[int], by_class: Sequence[str]) -> dict[str, Any]:
    hits = np.array([[overlap.hits.get(label, 0) for label in labels] for overlap in overlaps], float)
    sizes = np.array([[overlap.sizes.get(label, 0) for label in labels] for overlap in overlaps], float)
    parts = {metric: overlap_parts(metric, hits, sizes) for metric in ("iou", "dice")}
    with np.errstate(invalid="ignore"):
        each_class = [
            pl.Series(ratio).fill_nan(None) for shared, whole in parts.values() for ratio in (shared / whole).T
        ]
    return {
        "hits": pl.Series(hits),
        "sizes": pl.Series(sizes),
        "boundary_error": [overlap.boundary_error for overlap in overlaps],
        **{metric: image_means(*part) for metric, part in parts.items()},
        **dict(zip(by_class, each_class, strict=False)),
    }


def _class_name(label: int, names: Sequence[str]) -> str:
    return names[label] if 0 <= label < len(names) else f"#{label - COLOUR:06x}" if label >= COLOUR else str(label)


def _described(reading: Reading, names: Sequence[str]) -> str:
    kind = "binary" if reading.cuts else f"the classes {listing(names)}"
    ignored = f", and pixels labelled {listing(reading.ignore)} are ignored" if reading.ignore else ""
    return f"The masks are read as {kind}{ignored}. `segmentation` in the policy sets that."
