"""Times ten candidates, and a baseline with four reruns, beside one pair of models. usage: compare.py [ROWS...]"""

import sys
from statistics import median

import numpy as np
import polars as pl
from tables import WORK, frame
from timing import GATE, row, timed


def measure(table, verb, *flags):
    WORK.mkdir(exist_ok=True)
    table.write_parquet(file := WORK / "candidates.parquet", compression="snappy")
    runs = [timed([GATE, verb, file.absolute(), *flags, "--no-mlflow"]) for _ in range(3)]
    return median(run.seconds for run in runs), max(run.megabytes for run in runs)


if __name__ == "__main__":
    row("Rows", "One pair", "Ten candidates", "Four reruns")
    row(*["---"] * 4)
    for rows in map(int, sys.argv[1:] or [10_000, 100_000, 1_000_000]):
        table, rng = frame(rows), np.random.default_rng(0)
        others = {f"m{i}": table["y_baseline"] + pl.Series(0.1 * rng.standard_normal(rows)) for i in range(9)}
        reruns = {name: others[name] for name in list(others)[:4]}
        runs = [
            measure(table, "check"),
            measure(table.with_columns(**others), "compare", "--prediction", "y_pred", *others),
            measure(table.with_columns(**reruns), "check", "--reruns", *reruns),
        ]
        row(f"{rows:,}", *(f"{seconds:.1f} s, {memory:,} MB" for seconds, memory in runs))
