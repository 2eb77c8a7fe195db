"""A picture of each model's mistakes on one image, side by side."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from gate.core.objects import Array
from gate.data.array_files import ArrayFile
from gate.tasks.manifest import PHOTO_FILE, TARGET_FILE
from gate.tasks.scored import Row, computed
from gate.tasks.segmentation.encoding import Encoding
from gate.tasks.segmentation.masks import read_masks
from gate.tasks.segmentation.metrics import read_photo

_SIDE, _GAP, _LINE = 256, 6, 20
_GREYS = 20
_TINTS = {  # colours that people with any common colour blindness tell apart
    "right": (0, 158, 115),
    "missed": (30, 120, 255),
    "false": (255, 130, 0),
    "wrong class": (240, 228, 66),
}
_STRENGTH = np.array([0, 0.35, 0.85, 0.85, 0.85])


def overlay(encoding: Encoding, models: Sequence[str], row: Row) -> bytes:
    masks = read_masks([ArrayFile(row[name]) for name in (TARGET_FILE, *(computed("file", model) for model in models))])
    scale = _SIDE / max(masks[0].shape)
    height, width = (max(round(side * scale), 1) for side in masks[0].shape)
    photo = read_photo(ArrayFile(row[PHOTO_FILE])) if PHOTO_FILE in row else np.full((1, 1), 0.1, np.float32)
    backdrop = np.asarray(Image.fromarray(photo).resize((width, height))).clip(0, 1) * (_GREYS - 1)
    picture = Image.new("P", (max((_SIDE + _GAP) * len(models) - _GAP, 300), height + 2 * _LINE), _GREYS - 1)
    picture.putpalette(_palette())
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(13)
    for place, model in enumerate(models):
        states = _states(
            encoding.labels(masks[0], 0), encoding.labels(masks[place + 1], place + 1), encoding.ignored(masks[0])
        )
        small = np.asarray(Image.fromarray(states).resize((width, height), Image.Resampling.NEAREST))
        left = place * (_SIDE + _GAP)
        picture.paste(Image.fromarray(small * _GREYS + backdrop.round().astype(np.uint8), "P"), (left, _LINE))
        pen.text((left + 2, 2), f"{model}: IoU {row[computed('iou', model)]:.3f}", 0, font)
    left, top = 2, height + _LINE + 3
    for state, name in enumerate(list(_TINTS)[: 3 if encoding.binary else 4], 1):
        pen.rectangle((left, top + 2, left + 11, top + 13), state * _GREYS + _GREYS // 2)
        pen.text((left + 15, top), name, 0, font)
        left += 27 + round(font.getlength(name))
    picture.save(file := io.BytesIO(), "PNG", optimize=True)
    return file.getvalue()


def _states(truth: Array, predicted: Array, ignored: Array | None) -> Array:
    """0 for background, else one more than the place in `_TINTS`."""
    true, found = truth != 0, predicted != 0
    kinds = [true & (truth == predicted), true & ~found, found & ~true, true & found]
    states = np.select(kinds, np.arange(1, 5, dtype=np.uint8), np.uint8(0))
    return states if ignored is None else states * ~ignored


def _palette() -> bytes:
    """Every level of grey under every tint. A palette keeps the file small."""
    greys = np.linspace(0, 255, _GREYS)[None, :, None]
    tints, strength = np.array([(0, 0, 0), *_TINTS.values()])[:, None, :], _STRENGTH[:, None, None]
    return bytes((greys * (1 - strength) + tints * strength).round().astype(np.uint8))
