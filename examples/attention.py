"""A voice that aligns better on average, and gets stuck in long sentences. Run: python examples/attention.py"""

from pathlib import Path

import numpy as np

import gate


def attend(rng: np.random.Generator, tokens: int, steadiness: float, reach: float = 1.0) -> np.ndarray:
    """Output steps by input tokens. Attention moves on at an uneven pace, up to the share `reach` of the input."""
    progress = np.cumsum(rng.gamma(steadiness, size=int(tokens * rng.uniform(2.5, 3.5))))
    centres = np.minimum(progress / progress[-1], reach) * (tokens - 1)
    weights = np.exp(-((np.arange(tokens) - centres[:, None]) ** 2), dtype=np.float32)
    return weights / weights.sum(axis=1, keepdims=True)


def write(folder: Path, utterances: int = 300, *, changed: bool = True) -> dict:
    """A matrix for each utterance and model. Returns the keywords of `gate.check`."""
    rng = np.random.default_rng(0)
    for index, tokens in enumerate(rng.integers(10, 60, utterances)):
        new = attend(rng, tokens, 5, 0.5 if tokens > 52 else 1) if changed else attend(rng, tokens, 0.2)
        for name, matrix in (("new", new), ("old", attend(rng, tokens, 0.2))):
            (folder / name).mkdir(parents=True, exist_ok=True)
            np.save(folder / name / f"{index:04}.npy", matrix)
    return {"task": "attention", "prediction": folder / "new", "baseline": folder / "old"}


if __name__ == "__main__":
    print(gate.check(**write(Path("attention-example")), mlflow=False))
