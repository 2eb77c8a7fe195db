"""Simulates the built-in default policy for regression: false alarms, power, and the smallest regression that it sees.

Two models share most of each row's error (correlation 0.9), as retrains do. Prints the tables of docs/statistics.md.
usage: simulate.py [--draws 2000 1000 400] [--parts alarms levels power smallest]
"""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["POLARS_MAX_THREADS"] = "1"

import numpy as np
import polars as pl
from scipy import stats

import gate
from gate.policy.load import default_checks
from gate.policy.model import rules_of

SIZES = (200, 5_000, 200_000)
GROUP = 10
ERRORS = {  # each turns standard normal scores into errors with a mean of zero
    "normal": lambda z: z,
    "heavy-tailed": lambda z: np.interp(z, GRID, HEAVY),  # Student's t with 3 degrees of freedom
    "skewed": lambda z: np.exp(z) - np.exp(0.5),  # lognormal
    "grouped": lambda z: z,  # half the variance is shared by the ten rows of a group
}
GRID = np.linspace(-7, 7, 2001)
HEAVY = stats.t.ppf(stats.norm.cdf(GRID), 3)


def draw(rows, errors, seed):
    rng = np.random.default_rng([rows, seed, list(ERRORS).index(errors)])

    def scores():
        own = rng.standard_normal(rows)
        return (own + np.repeat(rng.standard_normal(rows // GROUP), GROUP)) / np.sqrt(2) if errors == "grouped" else own

    shared = scores()
    new, old = (ERRORS[errors](np.sqrt(0.9) * shared + np.sqrt(0.1) * scores()) for _ in range(2))
    features = {f"x{i}": rng.random(rows) for i in range(4)} | {"shop": rng.integers(0, 20, rows).astype(str)}
    return features | {"group": np.arange(rows) // GROUP}, new, old, rng


def judge(columns, new, old, errors, checks=None):
    """The signal is so much wider than the errors that a prediction says nothing about its own error."""
    target = 1000 * columns["x0"]
    table = pl.DataFrame(columns | {"target": target, "prediction": target - new, "baseline": target - old})
    policy = {"task": "regression", "columns": {"group": "group"} if errors == "grouped" else {"exclude": ["group"]}}
    return gate.check(table, policy=policy | ({"checks": checks} if checks else {}), out=None, mlflow=False)


def faulty(check, size, columns, new, old, rng):
    """The fault that each check is there for. `size` is in the units of the table's heading."""
    typical, rows = np.abs(old).mean(), len(new)
    return {
        "loss": lambda: new * (1 + size),
        "slices": lambda: new * np.where(columns["shop"] == "7", 1 + size, 0.95),
        "bias": lambda: new + size * typical,
        "tails": lambda: new + (rng.permutation(rows) < round(size * rows)) * 50 * typical,
        "worse_share": lambda: old * np.where(rng.random(rows) < 0.5, 1 + size, 0.2),
        "gini": lambda: old * np.where(rng.random(rows) < 0.5, 1 + size, 0.2),
        "normality": lambda: new * np.where(rng.random(rows) < 0.02, size, 1),
        "heteroscedasticity": lambda: new * (1 + size * columns["x0"] ** 2),
    }[check]()


FAULTS = {
    "loss": (0.1, "all errors 10% larger"),
    "slices": (1.0, "errors doubled in 5% of the rows"),
    "bias": (1 / 3, "an offset of a third of the typical error"),
    "tails": (0.005, "0.5% of the predictions absurd"),
    "worse_share": (0.4, "half the rows 40% worse, half 80% better"),
    "gini": (0.4, "the same"),
    "normality": (100, "2% of the errors 100 times larger"),
    "heteroscedasticity": (10, "spread grows elevenfold with the prediction"),
}
SMALLEST = {
    "loss": ("Rise of all errors", [0.025, 0.03, 0.04, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3, 0.5]),
    "slices": ("Rise of the errors in 5% of the rows", [0.2, 0.25, 0.3, 0.4, 0.5, 0.7, 1, 1.5, 2, 3, 5, 10]),
    "bias": ("Offset, as a share of the typical error", [0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.7, 1]),
    "tails": ("Share of absurd predictions", [0.0004, 0.0006, 0.001, 0.002, 0.003, 0.005, 0.01]),
}


def equal_models(rows, errors, seed):
    columns, new, old, _ = draw(rows, errors, seed)
    result = judge(columns, new, old, errors)
    flagged = {check.check for check in result.checks if check.status in ("fail", "warn")}
    return [not result.passed, *(name in flagged for name in FAULTS)]


def default_tests():
    """Each default rule with a p-value, with its limit moved to zero: equal models are then just at the limit."""
    found = {}
    for name, _, rule in rules_of(default_checks("regression")):
        if rule.min_p_value and rule.when == "always" and name not in found:
            options = rule.model_dump(
                exclude_defaults=True, exclude={*rule.limits, "floor", "together_with", "severity"}
            )
            limit = {} if name == "worse_share" else {"max_increase": 0}  # its sign test is the test of equal models
            found[name] = options | limit | {"min_p_value": 0.05}
    return found


def at_the_limit(rules, rows, errors, seed):
    columns, new, old, _ = draw(rows, errors, seed)
    failed = {check.check for check in judge(columns, new, old, errors, rules).checks if check.status == "fail"}
    return [name in failed for name in rules]


def detected(check, size, rows, errors, seed):
    columns, new, old, rng = draw(rows, errors, seed)
    wanted = ("worse_share", "gini") if check in ("worse_share", "gini") else (check,)
    rules = {}
    for name, _, rule in rules_of(default_checks("regression")):
        if name in wanted:
            rules.setdefault(name, []).append(rule.model_dump(exclude_defaults=True))
    result = judge(columns, faulty(check, size, columns, new, old, rng), old, errors, rules)
    return any(c.check == check and c.status in ("fail", "warn") for c in result.checks)


def table(header, rows):
    print(
        "\n".join(f"| {' | '.join(map(str, row))} |" for row in [header, ["---"] * len(header), *rows]),
        end="\n\n",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, nargs=3, default=[2000, 1000, 400], help="of equal models, for each size")
    parser.add_argument("--parts", nargs="+", default=["alarms", "levels", "power", "smallest"])
    options = parser.parse_args()
    draws = dict(zip(SIZES, options.draws, strict=True))
    cells = [(rows, errors) for rows in SIZES for errors in ERRORS]
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:

        def rate(function, count):
            return np.mean(list(pool.map(function, range(count), chunksize=max(count // 8, 1))), axis=0)

        def rates(function):
            return [[f"{r:,}", e, *(f"{x:.1%}" for x in rate(partial(function, r, e), draws[r]))] for r, e in cells]

        def few(rows):
            return max(draws[rows] // (20 if rows == SIZES[-1] else 10), 5)

        def smallest(check, rows):
            sizes = SMALLEST[check][1]
            powers = (rate(partial(detected, check, size, rows, "normal"), few(rows)) for size in sizes)
            return next(
                (f"{size * 100:g}%" for size, power in zip(sizes, powers, strict=True) if power >= 0.8), "not seen"
            )

        if "alarms" in options.parts:
            table(["Rows", "Errors", "Blocked", *FAULTS], rates(equal_models))
        if "levels" in options.parts:
            table(["Rows", "Errors", *default_tests()], rates(partial(at_the_limit, default_tests())))
        if "power" in options.parts:
            power = {
                (c, r, e): rate(partial(detected, c, FAULTS[c][0], r, e), few(r)) for c in FAULTS for r, e in cells
            }
            table(
                ["Rows", "Errors", *FAULTS],
                [[f"{r:,}", e, *(f"{power[c, r, e]:.0%}" for c in FAULTS)] for r, e in cells],
            )
        if "smallest" in options.parts:
            rows = [[title, *(smallest(check, size) for size in SIZES)] for check, (title, _) in SMALLEST.items()]
            table(["Regression", *(f"{size:,} rows" for size in SIZES)], rows)


if __name__ == "__main__":
    main()
