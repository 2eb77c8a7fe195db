"""A speech recogniser that got better on average, and much worse on phone calls. Run: python examples/custom.py"""

from pathlib import Path

import numpy as np
import polars as pl

import gate


def write(folder: Path, utterances: int = 3000, *, changed: bool = True, longest: int = 24) -> dict:
    """Each model's word error rate on each utterance. Returns the keywords of `gate.check`."""
    rng = np.random.default_rng(0)
    words, hardness = rng.integers(1 + longest // 8, longest + 1, utterances), rng.beta(1, 14, utterances)
    channel = rng.choice(["studio", "headset", "phone"], utterances, p=[0.5, 0.42, 0.08])
    new_hardness = np.minimum(hardness * np.where(channel == "phone", 3, 0.7), 1) if changed else hardness
    table = {
        "id": np.arange(utterances),
        "wer_new": rng.binomial(words, new_hardness) / words,
        "wer_old": rng.binomial(words, hardness) / words,
        "channel": channel,
        "words": words,
    }
    folder.mkdir(exist_ok=True)
    pl.DataFrame(table).write_csv(folder / "wer.csv")
    policy = {"task": "custom", "direction": "lower_is_better"}
    return {"data": folder / "wer.csv", "policy": policy, "prediction": "wer_new", "baseline": "wer_old"}


if __name__ == "__main__":
    print(gate.check(**write(Path("custom-example")), mlflow=False))
