"""Reads one image or NumPy array. Its size is known, and refused, before any of its values is read."""

import math
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageFile

from gate.core import limits
from gate.core.objects import Array
from gate.core.problems import GateError

ARRAYS = (".npy", ".npz")
IMAGES = (".png", ".bmp", ".tif", ".tiff", ".gif", ".jpg", ".jpeg", ".webp")
_FORMATS = ("PNG", "BMP", "TIFF", "GIF", "JPEG", "WEBP")
_MEMBER = re.compile(r"(.*\.npy)#(\d+)", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class ArrayFile:
    path: str
    """`stack.npy#3` is one matrix of a stack."""
    name: str = "An object's file"
    """How messages name it. The path may hold the name of a person, so only result.json gets that."""

    @property
    def is_array(self) -> bool:
        return Path(self.path).suffix.lower() in ARRAYS or self.is_stacked

    @property
    def is_stacked(self) -> bool:
        return _MEMBER.fullmatch(self.path) is not None

    def error(self, problem: str) -> GateError:
        return GateError(f"{self.name} {problem}", private=[] if self.name == self.path else [self.path])


@contextmanager
def _reading(file: ArrayFile) -> Iterator[None]:
    """Each library has errors of its own for a damaged file, and their text quotes the path."""
    try:
        yield
    except (GateError, MemoryError):
        raise
    except Image.DecompressionBombError:
        raise _too_large(file) from None
    except (FileNotFoundError, PermissionError) as error:
        raise file.error(f"cannot be read: {str(error.strerror).lower()}.") from None
    except Exception:
        kind = "a NumPy array of numbers" if file.is_array else "an image"
        raise file.error(f"cannot be read as {kind}. See that it is whole.") from None


def stack_size(path: str) -> int:
    """0 for a single matrix."""
    with _reading(ArrayFile(path, path)):
        shape = _mapped(path).shape
    if len(shape) < 2:
        raise GateError(f"{path} has the shape {shape}, but a matrix or a stack of them is needed.")
    return 0 if len(shape) == 2 else int(shape[0])


def read_array(file: ArrayFile) -> Array:
    """Finite numbers."""
    with _reading(file):
        if member := _MEMBER.fullmatch(file.path):
            array = _mapped(member[1])[int(member[2])]
        else:
            array = _unpacked(file) if file.path.lower().endswith(".npz") else _mapped(file.path)
        _refuse_size(file, array.shape)
        if array.dtype.kind not in "biuf":
            raise file.error(f"holds {array.dtype}, but numbers are needed.")
        array = np.array(array)
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise file.error("holds NaN or infinite values. Find what produced them.")
    return array


def read_matrix(file: ArrayFile, advice: str) -> Array:
    """Axes of length one, such as a batch's or a channel's, do not count."""
    array = read_array(file)
    shape = array.shape
    while array.ndim > 2 and 1 in array.shape:
        array = array.squeeze(array.shape.index(1))
    if array.ndim != 2 or not array.size:
        raise file.error(f"has the shape {shape}, but a matrix is needed. {advice}")
    return array


def _mapped(path: str) -> Array:
    """Unlike np.load, this reads nothing but the .npy format, so never a pickle."""
    array: Array = np.lib.format.open_memmap(path, mode="r")
    return array


def _unpacked(file: ArrayFile) -> Array:
    with zipfile.ZipFile(file.path) as archive:
        names = archive.namelist()
        if len(names) != 1:
            raise file.error(f"holds {len(names):,} arrays. Save each in a file of its own.")
        with archive.open(names[0]) as member:
            np.lib.format.read_magic(member)
            shape, _, dtype = np.lib.format.read_array_header_1_0(member)
            _refuse_size(file, (*shape, *dtype.shape))
            if dtype.kind not in "biuf":
                return np.empty(0, dtype)
            member.seek(0)
            array: Array = np.lib.format.read_array(member, allow_pickle=False)
            return array


@contextmanager
def open_image(file: ArrayFile) -> Iterator[ImageFile.ImageFile]:
    with _reading(file), Image.open(file.path, formats=_FORMATS) as image:
        _refuse_size(file, image.size)
        yield image


def stored_bits(image: ImageFile.ImageFile) -> int:
    """Of each channel, before the image is loaded. Pillow turns grey of 2 or 4 bits, and colour of 16, into 8 bits."""
    layout = re.search(r"(?:L|LA|RGB[AaX]?|CMYK);(2|4|16)", str([tile[3] for tile in image.tile[:1]]))
    return int(layout[1]) if layout else 8


def _refuse_size(file: ArrayFile, shape: Sequence[int]) -> None:
    if math.prod(shape) > limits.IMAGE_PIXELS:
        raise _too_large(file)


def _too_large(file: ArrayFile) -> GateError:
    return file.error(f"has more than the limit of {limits.IMAGE_PIXELS:,} pixels or values. Cut it into tiles.")
