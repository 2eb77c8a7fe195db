"""Times full runs on tables of other shapes, at two sizes, through the command and through `gate.check`."""

import argparse
import json
import sys

import numpy as np
import polars as pl
import tables
from timing import GATE, row, timed

RNG = np.random.default_rng(0)
API = """
import json, sys, time, gate, pandas
table, options = pandas.read_parquet(sys.argv[1]), json.loads(sys.argv[2])
import lightgbm, matplotlib.figure, polars, scipy.special  # a training script has long since paid for its imports
started = time.perf_counter()
gate.check(table, mlflow=False, **options)
print(f"{time.perf_counter() - started:.1f} s")
"""


def wide(rows):
    return tables.frame(rows).hstack(pl.DataFrame({f"w{i}": RNG.random(rows, np.float32) for i in range(480)})), {}


def classes(rows, count=1000):
    target, table = RNG.integers(0, count, rows), tables.frame(rows).select("^[fc]\\d+$")
    for name in ("new", "old"):
        odds = RNG.random((count, rows), np.float32)
        odds[target, np.arange(rows)] += RNG.exponential(count / 4, rows)
        table = table.hstack(pl.DataFrame({f"{name}_{i}": column for i, column in enumerate(odds / odds.sum(axis=0))}))
    return table.with_columns(target=target), {"columns": {"prediction": "new_*", "baseline": "old_*"}}


def first_classifier(rows):
    table, _ = classes(rows)
    return table.drop("^old_.*$"), {"columns": {"prediction": "new_*"}}


def labels(rows):
    target = RNG.integers(0, 1000, rows)
    new, old = (np.where(RNG.random(rows) < 0.8, target, RNG.integers(0, 1000, rows)) for _ in range(2))
    columns = {
        name: pl.Series(values).cast(pl.String) for name, values in (("target", target), ("new", new), ("old", old))
    }
    return tables.frame(rows).select("^[fc]\\d+$").with_columns(**columns), {"task": "multiclass"}


def binary(rows):
    table = tables.frame(rows).with_columns(pl.col("^y_.*$") - 50)
    return table.with_columns(pl.col("y_true") > 0, ((-pl.col("y_pred", "y_baseline")).exp() + 1) ** -1), {}


def quantiles(rows):
    levels = {
        f"{m}_{q}": pl.col(c) + z
        for m, c in (("new", "y_pred"), ("old", "y_baseline"))
        for q, z in ((10, -1.3), (50, 0), (90, 1.3))
    }
    return tables.frame(rows).with_columns(**levels).drop("y_pred", "y_baseline"), {
        "columns": {"prediction": "new_*", "baseline": "old_*"}
    }


def with_code(rows, values):
    return tables.frame(rows).with_columns(code="k" + pl.Series(RNG.integers(0, values, rows)).cast(pl.String))


def long_text(rows):
    return tables.frame(rows).with_columns(review=pl.col("id").cast(pl.String) + " lorem ipsum" * 160), {}


SHAPES = {  # the smaller size, and the table with its policy
    "500 features": (50_000, wide),
    "1,000 classes": (10_000, classes),
    "1,000 classes, no baseline": (10_000, first_classifier),
    "1,000 labels": (300_000, labels),
    "binary": (300_000, binary),
    "3 quantiles": (300_000, quantiles),
    "100,000 categories": (300_000, lambda rows: (with_code(rows, 100_000), {})),
    "5,000 segments": (300_000, lambda rows: (with_code(rows, 5_000), {"segments": [{"by": "code"}]})),
    "2 kB of text a row": (50_000, long_text),
    "groups and weights": (
        300_000,
        lambda rows: (with_code(rows, rows // 10), {"columns": {"group": "code", "weight": "f1"}}),
    ),
    "joined baseline": (300_000, lambda rows: (tables.frame(rows), {"columns": {"id": "id"}})),
}


def measure(name, rows, work):
    """Returns the command's time and memory, and the time of a call on a pandas DataFrame."""
    stem = work / "".join(filter(str.isalnum, f"{name}x{rows}"))
    data, policy, other = (stem.with_suffix(suffix) for suffix in (".parquet", ".yaml", ".old.parquet"))
    options = {"policy": str(policy)} | ({"baseline_from": str(other)} if name == "joined baseline" else {})
    if not policy.exists():
        table, rules = SHAPES[name][1](rows)
        if "baseline_from" in options:
            table.select("id", y_pred="y_baseline").sample(fraction=1, shuffle=True).write_parquet(other)
            table = table.drop("y_baseline")
        table.write_parquet(data)
        policy.write_text(json.dumps(rules | {"samples": {}}))
    flags = [part for key, value in options.items() for part in (f"--{key.replace('_', '-')}", value)]
    command = timed([GATE, "check", data, *flags, "--no-mlflow"])
    in_memory = name != "joined baseline"
    call = timed([sys.executable, "-c", API, data, json.dumps(options)]).output.splitlines()[-1] if in_memory else ""
    return f"{command.seconds:.1f} s, {command.megabytes:,} MB", call


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=list(SHAPES))
    tables.add_work_option(parser)
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    for name in options.shapes:
        small = SHAPES[name][0]
        row(name, f"{small:,}", *measure(name, small, options.work), *measure(name, 10 * small, options.work))
