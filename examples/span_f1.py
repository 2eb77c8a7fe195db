"""Span F1 for named entities, as a loss and as a check. Run: python examples/span_f1.py

The new tagger is better on average, and has lost most entities in chat messages.
"""

from pathlib import Path

import numpy as np
import polars as pl

import gate


def spans(tags: list[str]) -> set[tuple[str, int, int]]:
    """The kind, first token and last token of each entity in BIO tags. A stray I- starts an entity too."""
    found = []
    for place, tag in enumerate(tags):
        if tag.startswith("I-") and place and tags[place - 1][2:] == tag[2:]:
            found[-1] = (*found[-1][:2], place)
        elif tag != "O":
            found.append((tag[2:], place, place))
    return set(found)


@gate.metric(per_row=True, ratio=True, higher_is_better=True)
def span_f1(target: list[str], prediction: list[str]) -> tuple[int, int]:
    """F1 of the whole corpus: twice the matches, over the true and the predicted entities."""
    true, predicted = spans(target), spans(prediction)
    return 2 * len(true & predicted), len(true) + len(predicted)


@gate.loss(per_row=True)
def span_error(target: list[str], prediction: list[str]) -> float:
    """One less the sentence's F1. A sentence rightly left without entities has no loss."""
    matched, total = span_f1(target, prediction)
    return 1 - matched / total if total else 0.0


POLICY = """\
plugins: [span_f1]
loss: span_error
columns: {target: tags, prediction: new_tags, baseline: old_tags}
checks:
  span_f1: {min: 0.8, max_decrease: 0.01, min_p_value: 0.01}
  slices: {max_increase: 20%, min_p_value: 0.01}
"""


def sentences(count: int = 3000) -> pl.DataFrame:
    """Made-up sentences with their true tags, and those of two taggers that each miss some entities."""
    rng, rows = np.random.default_rng(0), []
    for source in rng.choice(["news", "mail", "chat"], count, p=[0.5, 0.42, 0.08]):
        misses = {"tags": 0, "old_tags": 0.2, "new_tags": 0.6 if source == "chat" else 0.1}
        tags = {column: ["O"] for column in misses}
        for kind in rng.choice(["PER", "ORG", "LOC"], rng.integers(0, 4)):
            entity = [f"B-{kind}", *[f"I-{kind}"] * rng.integers(0, 3), "O"]
            for column, rate in misses.items():
                tags[column] += ["O"] * len(entity) if rng.random() < rate else entity
        rows.append({"id": len(rows), "source": str(source), "tokens": len(tags["tags"]), **tags})
    return pl.DataFrame(rows)


if __name__ == "__main__":
    (folder := Path("span-example")).mkdir(exist_ok=True)
    sentences().write_parquet(folder / "sentences.parquet")
    (folder / "gate.yaml").write_text(POLICY)
    (folder / "span_f1.py").write_bytes(Path(__file__).read_bytes())
    print(gate.check(folder / "sentences.parquet", policy=folder / "gate.yaml", mlflow=False))
