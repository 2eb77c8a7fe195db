"""Reads one image or NumPy array. Its size is known, and refused, before any of its values is read."""

import math
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image

from gate.core import limits
from gate.core.objects import Array
from gate.core.problems import GateError
from gate.data.read import reading

ARRAYS = (".npy", ".npz")
IMAGES = (".png", ".bmp", ".tif", ".tiff", ".gif", ".jpg", ".jpeg", ".webp")
_FORMATS = ("PNG", "BMP", "TIFF", "GIF", "JPEG", "WEBP")
_MEMBER = re.compile(r"(.*\.npy)#(\d+)", re.IGNORECASE | re.DOTALL)


def is_array(source: str) -> bool:
    return Path(source).suffix.lower() in ARRAYS or _MEMBER.fullmatch(source) is not None


def stack_size(path: str) -> int:
    with reading(path):
        shape = _mapped(path).shape
    if len(shape) < 2:
        raise GateError(f"{path} has the shape {shape}, but a matrix or a stack of them is needed.")
    return 0 if len(shape) == 2 else int(shape[0])


def read_array(source: str) -> Array:
    """Finite numbers. `stack.npy#3` is one matrix of a stack."""
    with reading(source):
        if member := _MEMBER.fullmatch(source):
            array = _mapped(member[1])[int(member[2])]
        else:
            array = _unpacked(source) if source.lower().endswith(".npz") else _mapped(source)
        _refuse_size(source, array.shape)
        if array.dtype.kind not in "biuf":
            raise GateError(f"{source} holds {array.dtype}, but numbers are needed.")
        array = np.array(array)
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise GateError(f"{source} holds NaN or infinite values. Find what produced them.")
    return array


def read_matrix(source: str, advice: str) -> Array:
    """Axes of length one, such as a batch's or a channel's, do not count."""
    array = read_array(source)
    shape = array.shape
    while array.ndim > 2 and 1 in array.shape:
        array = array.squeeze(array.shape.index(1))
    if array.ndim != 2 or not array.size:
        raise GateError(f"{source} has the shape {shape}, but a matrix is needed. {advice}")
    return array


def _mapped(path: str) -> Array:
    """Unlike np.load, this reads nothing but the .npy format, so never a pickle."""
    array: Array = np.lib.format.open_memmap(path, mode="r")
    return array


def _unpacked(path: str) -> Array:
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
        if len(names) != 1:
            raise GateError(f"{path} holds {len(names):,} arrays. Save each in a file of its own.")
        with archive.open(names[0]) as file:
            np.lib.format.read_magic(file)
            shape, _, dtype = np.lib.format.read_array_header_1_0(file)
            _refuse_size(path, (*shape, *dtype.shape))
            if dtype.kind not in "biuf":
                return np.empty(0, dtype)
            file.seek(0)
            array: Array = np.lib.format.read_array(file, allow_pickle=False)
            return array


@contextmanager
def open_image(path: str) -> Iterator[Image.Image]:
    with reading(path):
        try:
            image = Image.open(path, formats=_FORMATS)
        except Image.DecompressionBombError:
            raise _too_large(path) from None
        with image:
            _refuse_size(path, image.size)
            yield image


def _refuse_size(source: str, shape: Sequence[int]) -> None:
    if math.prod(shape) > limits.IMAGE_PIXELS:
        raise _too_large(source)


def _too_large(source: str) -> GateError:
    return GateError(
        f"{source} has more than the limit of {limits.IMAGE_PIXELS:,} pixels or values. Cut it into tiles."
    )
