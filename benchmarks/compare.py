"""CPU time of `gate compare` with ten candidates, and of `gate check` with one. usage: compare.py [ROWS...]"""

import os
import sys

import numpy as np
import polars as pl
from tables import WORK, frame
from timing import GATE, row, timed


def cpu_seconds(verb, table, names):
    WORK.mkdir(exist_ok=True)
    table.write_parquet(file := WORK / "candidates.parquet", compression="snappy")
    before = os.times()
    run = timed([GATE, verb, file.absolute(), "--prediction", *names, "--no-mlflow"])
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system, run.megabytes


if __name__ == "__main__":
    row("Rows", "One candidate", "Ten candidates", "Ratio")
    row(*["---"] * 4)
    for rows in map(int, sys.argv[1:] or [10_000, 100_000, 1_000_000]):
        table, rng = frame(rows), np.random.default_rng(0)
        others = {f"m{i}": table["y_baseline"] + pl.Series(0.1 * rng.standard_normal(rows)) for i in range(9)}
        one = cpu_seconds("check", table, ["y_pred"])
        ten = cpu_seconds("compare", table.with_columns(**others), ["y_pred", *others])
        row(
            f"{rows:,}",
            *(f"{seconds:.1f} s, {memory:,} MB" for seconds, memory in (one, ten)),
            f"{ten[0] / one[0]:.1f}",
        )
