"""Simulates the built-in default policies: false alarms, power, and the smallest regression that they see.

Prints the tables of docs/5-methods/error-rates.md. The whole takes about ten minutes on two cores.
"""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from multiprocessing import get_context

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["POLARS_MAX_THREADS"] = "1"

import numpy as np
import yaml
from simulated_models import DAMAGES, ERRORS, RARE, classifiers, equal_models, with_broken_shop, with_fault

import gate
from gate.policy.load import default_text
from gate.policy.rule import LIMITS
from gate.policy.values import listed

SIZES = (200, 1_000, 5_000, 200_000)
DRAWS = {  # of each table, for each size
    "alarms": (500, 300, 200, 10),
    "levels": (400, 0, 200, 0),
    "power": (0, 0, 30, 0),
    "smallest": (100, 100, 60, 10),
    "group": (0, 0, 100, 0),
}
FAULTS = {
    "loss": 0.1,  # all errors 10% larger
    "slices": 1.0,  # errors doubled in 5% of the rows
    "bias": 1 / 3,  # an offset of a third of the typical error
    "tails": 0.005,  # 0.5% of the predictions absurd
    "worse_share": 0.4,  # half the rows 40% worse, half 80% better
    "gini": 0.4,  # the same
    "normality": 100,  # 2% of the errors 100 times larger
    "heteroscedasticity": 10,  # the spread grows elevenfold with the prediction
}
SMALLEST = {
    "loss": ("Rise of all errors", [0.025, 0.03, 0.04, 0.05, 0.06, 0.07, 0.08, 0.1, 0.125, 0.15, 0.2, 0.3, 0.5]),
    "slices": ("Rise of the errors in 5% of the rows", [0.2, 0.25, 0.3, 0.4, 0.5, 0.7, 1, 1.5, 2, 3, 5, 10]),
    "bias": ("Offset, as a share of the typical error", [0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.7, 1]),
    "tails": ("Share of absurd predictions", [0.0004, 0.0006, 0.001, 0.002, 0.003, 0.005, 0.01]),
}


@cache
def default_rules(kind):
    checks = yaml.safe_load(default_text("probabilities" if kind == RARE else "regression"))["checks"]
    return {name: listed(rules) for name, rules in checks.items()}


def judge(pair, checks=None):
    policy = pair.policy | ({"checks": checks} if checks else {})
    try:
        return gate.check(pair.table, policy=policy, out=None, mlflow=False)
    except gate.GateError:
        if pair.target.any():
            raise
        return gate.Result(verdict="error")  # too few rows to hold one event


def failed(result, statuses=("fail",)):
    """`slices` counts only for a group that the search found. It also tests the whole table, which `loss` shows."""
    found = [check for check in result.checks if check.status in statuses]
    return {check.check for check in found if check.check != "slices" or check.details.get("where")}


def false_alarms(rows, kind, seed):
    result = judge(equal_models(rows, kind, seed))
    warned = result.passed and bool(failed(result, ("warn", "inconclusive")))
    return [result.verdict == "fail", "slices" in failed(result), warned, result.verdict == "error"]


def at_the_limit(rows, kind, seed):
    """Each check's first tested rule at a level of 5%, with its limit moved to zero: equal models lie just at it."""
    rules = {}
    for name in FAULTS.keys() & default_rules(kind).keys():
        if rule := next((rule for rule in default_rules(kind)[name] if "min_p_value" in rule), None):
            options = {key: rule[key] for key in rule.keys() - {*LIMITS, "floor", "together_with", "severity"}}
            limit = {} if name == "worse_share" else {"max_increase": 0}  # its sign test is the test of equal models
            rules[name] = options | limit | {"min_p_value": 0.05}
    found = failed(judge(equal_models(rows, kind, seed), rules))
    return [name in found if name in rules else np.nan for name in FAULTS]


def detected(check, size, rows, kind, seed):
    """By the check's own default rules, and those that they act together with."""
    rules = default_rules(kind)
    names = {check, *(rule.get("together_with", check) for rule in rules[check])}
    result = judge(with_fault(equal_models(rows, kind, seed), check, size), {name: rules[name] for name in names})
    return check in failed(result, ("fail", "warn"))


def broken_shop(rate, damage, seed):
    result = judge(with_broken_shop(classifiers(4000, rate, seed), damage))
    first = next((piece.where for piece in result.slices if piece.kind == "regressed"), None)
    return [result.verdict == "fail", result.verdict == "fail" and first == {"shop": "broken"}]


@dataclass(frozen=True)
class Simulation:
    """Each public method gives a table's lines. `draws` is a number for each size; 0 leaves that size out."""

    pool: ProcessPoolExecutor

    def _rate(self, function, count):
        return np.mean(list(self.pool.map(function, range(count), chunksize=max(count // 8, 1))), axis=0)

    def _by_size(self, header, draws, kinds, rates, digits=1):
        yield ["Rows", "Errors", "Draws", *header]
        for rows, count in zip(SIZES, draws, strict=True):
            for kind in kinds if count else ():
                shares = ("" if np.isnan(rate) else f"{rate:.{digits}%}" for rate in rates(rows, kind, count))
                yield [f"{rows:,}", kind, f"{count:,}", *shares]

    def _of_equal_models(self, header, function, draws):
        def rates(rows, kind, count):
            return self._rate(partial(function, rows, kind), count)

        return self._by_size(header, draws, [*ERRORS, RARE], rates)

    def alarms(self, draws):
        return self._of_equal_models(["Blocked", "Blocked for a slice", "Warned", "Not judged"], false_alarms, draws)

    def levels(self, draws):
        return self._of_equal_models(FAULTS, at_the_limit, draws)

    def power(self, draws):
        def rates(rows, kind, count):
            return [self._rate(partial(detected, *fault, rows, kind), count) for fault in FAULTS.items()]

        return self._by_size(FAULTS, draws, ERRORS, rates, digits=0)

    def smallest(self, draws):
        def first_seen(check, rows, count):
            for size in SMALLEST[check][1]:
                if self._rate(partial(detected, check, size, rows, "normal"), count) >= 0.8:
                    return "one row" if check == "tails" and round(size * rows) == 1 else f"{size * 100:g}%"
            return "not seen"

        sizes = {rows: count for rows, count in zip(SIZES, draws, strict=True) if count}
        yield ["Regression", *(f"{rows:,} rows" for rows in sizes)]
        for check, (title, _) in SMALLEST.items():
            yield [title, *(first_seen(check, *size) for size in sizes.items())]

    def group(self, draws):
        """A binary model's group of 150 rows in 4,000, whose log loss is 60% higher."""
        yield ["Events", "Damage to the group", "Draws", "Blocked", "Blocked, and the group named"]
        for rate in (0.3, 0.05) if draws[2] else ():
            for damage in DAMAGES:
                shares = self._rate(partial(broken_shop, rate, damage), draws[2])
                yield [f"{rate:.0%}", damage, draws[2], *(f"{share:.0%}" for share in shares)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=list(DRAWS), default=list(DRAWS))
    parser.add_argument("--draws", type=int, nargs=4, help="for 200, 1,000, 5,000 and 200,000 rows, in every part")
    parser.add_argument("--processes", type=int, help="default: one for each core")
    options = parser.parse_args()
    with ProcessPoolExecutor(options.processes, mp_context=get_context("spawn")) as pool:
        for part in options.parts:
            draws = options.draws or DRAWS[part]
            header = next(lines := getattr(Simulation(pool), part)(draws))
            print(f"\n| {' | '.join(header)} |\n|{' --- |' * len(header)}")
            for cells in lines:
                print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
