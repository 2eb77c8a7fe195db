"""A speech recogniser that got better on average, and much worse on phone calls. Run: python examples/text.py"""

from pathlib import Path

import numpy as np
import polars as pl

import gate

SENTENCE = "please send the new order to our north office by monday and call me when it is ready"
WORDS = np.array(SENTENCE.split())


def write(folder: Path, utterances: int = 2000, *, changed: bool = True) -> dict:
    """Each model hears some words wrong. Returns the keywords of `gate.check`."""
    rng = np.random.default_rng(0)
    said = [rng.choice(WORDS, size) for size in rng.integers(4, 25, utterances)]
    channel, hardness = (
        rng.choice(["studio", "headset", "phone"], utterances, p=[0.5, 0.42, 0.08]),
        rng.beta(1, 14, utterances),
    )

    def heard(chances: np.ndarray) -> list[str]:
        guesses = [
            (rng.random(len(words)) < chance, rng.choice(WORDS, len(words)), words)
            for words, chance in zip(said, chances, strict=True)
        ]
        return [" ".join(np.where(*guess)) for guess in guesses]

    table = {
        "id": np.arange(utterances),
        "reference": list(map(" ".join, said)),
        "prediction": heard(hardness * np.where(channel == "phone", 3, 0.7) if changed else hardness),
        "baseline": heard(hardness),
        "channel": channel,
    }
    folder.mkdir(exist_ok=True)
    pl.DataFrame(table).write_csv(folder / "transcripts.csv")
    return {"data": folder / "transcripts.csv", "task": "text"}


if __name__ == "__main__":
    print(gate.check(**write(Path("text-example")), mlflow=False))
