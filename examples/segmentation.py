"""A segmenter that got better on average, and much worse on dark photos. Run: python examples/segmentation.py"""

from pathlib import Path

import numpy as np
from PIL import Image

import gate


def disc(x: float, y: float, radius: float) -> np.ndarray:
    rows, columns = np.indices((96, 128))
    return np.hypot(columns - x, rows - y) < radius


def write(folder: Path, images: int = 300, *, changed: bool = True) -> dict:
    """A ball on each photo, which each model finds roughly, or now and then not at all."""
    rng = np.random.default_rng(0)
    for index in range(images):
        ball, light = rng.uniform([30, 30, 8], [98, 66, 25]), rng.uniform(10, 200)
        spread = (7 if light < 40 else 0.5) if changed else 2
        pictures = {
            "photos": (light * (1 + 0.2 * disc(*ball)) + rng.uniform(0, 12, (96, 128))).astype(np.uint8),
            "truth": disc(*ball),
            "new": disc(*rng.normal(ball, spread)) & (rng.random() > 0.01),
            "old": disc(*rng.normal(ball, 2)) & (rng.random() > 0.01),
        }
        for name, pixels in pictures.items():
            (folder / name).mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(folder / name / f"{index:04}.png")
    return {"data": folder, "task": "segmentation", "target": "truth", "prediction": "new", "baseline": "old"}


if __name__ == "__main__":
    print(gate.check(**write(Path("segmentation-example")), mlflow=False))
