"""IoU and Dice from counts of pixels."""

import numpy as np

from gate.core.objects import Array


def overlap_parts(metric: str, hits: Array, sizes: Array) -> tuple[Array, Array]:
    """IoU = |T and P| / |T or P| and Dice = 2 |T and P| / (|T| + |P|), as numerator and denominator."""
    return (hits, sizes - hits) if metric == "iou" else (2 * hits, sizes)


def image_means(shared: Array, whole: Array) -> Array:
    """Each image's mean over the classes that either mask holds. Two empty masks agree fully."""
    classes = (whole > 0).sum(axis=1)
    return np.where(classes > 0, (shared / np.maximum(whole, 1)).sum(axis=1) / np.maximum(classes, 1), 1.0)
