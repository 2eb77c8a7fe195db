"""How often the default policy blocks equal forecasters, and how often it finds each fault.

Run: python benchmarks/backtests.py [RUNS] [FIRST_SEED]
"""

import sys

import numpy as np
import polars as pl

import gate

BRANDS, HORIZON = 8, 8


def wandering(rng, shape, memory):
    """Autocorrelated along the last axis, with a variance of 1."""
    values = rng.normal(size=shape)
    for step in range(1, shape[-1]):
        values[..., step] = memory * values[..., step - 1] + (1 - memory**2) ** 0.5 * values[..., step]
    return values


def backtest(seed, stores=15, cutoffs=4):
    """Weekly sales of brands in stores, whose sizes differ a hundredfold, and two equally good forecasts.

    The sales, and each model's own errors, have shocks to all series, to a brand in all stores, and to one series.
    Each kind is autocorrelated. A model's errors also grow with the horizon, and lean in each series and each fit.
    """
    rng, weeks = np.random.default_rng(seed), cutoffs * HORIZON
    store, brand, week = np.indices((stores, BRANDS, weeks))

    def shocks(everywhere, of_brand, of_series):
        sizes = {(1, 1): everywhere, (1, BRANDS): of_brand, (stores, BRANDS): of_series}
        return sum(size * wandering(rng, (*shape, weeks), 0.5) for shape, size in sizes.items())

    def forecast():
        lean = rng.normal(0, 0.03, (stores, BRANDS, 1)) + rng.normal(0, 0.02, cutoffs)[week // HORIZON]
        return mean * np.exp(lean + shocks(0.02, 0.04, 0.06) * (1 + week % HORIZON / HORIZON))

    promoted = np.broadcast_to(rng.random((BRANDS, weeks)) < 0.15, week.shape)
    mean = rng.lognormal(4, 1.2, (stores, BRANDS, 1)) * (1 + promoted)
    columns = {
        "unique_id": store * BRANDS + brand,
        "ds": week + 1,
        "cutoff": week - week % HORIZON,
        "brand": brand,
        "promoted": promoted,
        "y": mean * np.exp(shocks(0.08, 0.12, 0.2) - 0.03),
        "prediction": forecast(),
        "baseline": forecast(),
    }
    return pl.DataFrame({name: values.ravel() for name, values in columns.items()})


def times(rows, factor):
    return lambda table: table.with_columns(prediction=pl.col("prediction") * pl.when(rows).then(factor).otherwise(1))


def errors_times(rows, factor):
    wider = pl.col("y") + (pl.col("prediction") - pl.col("y")) * factor
    return lambda table: table.with_columns(prediction=pl.when(rows).then(wider).otherwise("prediction"))


FAULTS = {
    "none": (lambda table: table, None),
    "errors 10% larger": (errors_times(pl.lit(True), 1.1), None),
    "errors 20% larger": (errors_times(pl.lit(True), 1.2), None),
    "errors 50% larger from horizon 6": (errors_times(pl.col("ds") - pl.col("cutoff") >= 6, 1.5), "horizon"),
    "promoted sales halved": (times(pl.col("promoted"), 0.5), "promoted"),
    "one brand 50% too high": (times(pl.col("brand") == 3, 1.5), "brand"),
    "one series doubled": (times(pl.col("unique_id") == 7, 2.0), "unique_id"),
}
"""Each with the feature that the first regressed slice should name."""


def outcome(seed, fault, **shape):
    """Whether it is blocked, and whether the fault's feature is named too."""
    change, feature = FAULTS[fault]
    result = gate.check(change(backtest(seed, **shape)), mlflow=False, report=False, out=None)
    where = next((piece.where for piece in result.slices if piece.kind == "regressed"), {})
    return not result.passed, not result.passed and feature in where


def main(runs=100, first=10_000):
    print("| Fault | Weeks | Runs | Blocked | Named |\n|---|---|---|---|---|")
    for fault, (_, feature) in FAULTS.items():
        for cutoffs in (1, 4):
            count = runs * (10 if fault == "none" else 1)
            blocked, named = np.sum([outcome(first + run, fault, cutoffs=cutoffs) for run in range(count)], axis=0)
            print(f"| {fault} | {cutoffs * HORIZON} | {count} | {blocked} | {named if feature else ''} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
