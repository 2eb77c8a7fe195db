"""Times what a text or an embedding adds to a run."""

import argparse

import numpy as np
import polars as pl
import tables
from timing import GATE, row, timed

RNG = np.random.default_rng(0)


def texts(rows, vocabulary=30_000):
    """Of 4 to 20 words, whose frequencies follow Zipf's law."""
    letters = np.array(list("abcdefghijklmnopqrstuvwxyz"))
    words = pl.Series(["".join(RNG.choice(letters, size)) for size in RNG.integers(2, 9, vocabulary)])
    odds, sizes = 1 / np.arange(1, vocabulary + 1), RNG.integers(4, 21, rows)
    tokens = {
        "row": np.repeat(np.arange(rows), sizes),
        "text": words[RNG.choice(vocabulary, sizes.sum(), p=odds / odds.sum())],
    }
    return pl.DataFrame(tokens).group_by("row", maintain_order=True).agg(pl.col("text").str.join(" ")).drop("row")


def embeddings(rows, width=384, topics=40):
    centres = RNG.standard_normal((topics, width), np.float32)[RNG.integers(0, topics, rows)]
    points = pl.Series("embedding", centres / 2 + RNG.standard_normal((rows, width), np.float32))
    return points.cast(pl.List(pl.Float32)).to_frame()


ADDED = {"texts": (1_000_000, texts), "embeddings": (200_000, embeddings)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("added", nargs="*", default=list(ADDED))
    tables.add_work_option(parser)
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    for name in options.added:
        rows, make = ADDED[name]
        plain, added = (options.work / f"{prefix}-{name}.parquet" for prefix in ("without", "with"))
        if not added.exists():
            tables.frame(rows).write_parquet(plain)
            pl.read_parquet(plain).hstack(make(rows)).write_parquet(added)
        runs = [timed([GATE, "check", path, "--no-mlflow"]) for path in (plain, added)]
        row(name, f"{rows:,}", *(f"{run.seconds:.1f} s, {run.megabytes:,} MB" for run in runs))
