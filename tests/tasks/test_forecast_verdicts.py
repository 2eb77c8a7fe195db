"""The default policy on simulated backtests with shared shocks. benchmarks/backtests.py gives the full rates."""

import re
import runpy

import numpy as np
import polars as pl
import pytest
from conftest import ROOT
from tables import judge

SIMULATION = runpy.run_path(str(ROOT / "benchmarks/backtests.py"))
backtest, outcome = SIMULATION["backtest"], SIMULATION["outcome"]


@pytest.mark.slow
def test_equal_forecasters_pass():
    assert not any(outcome(seed, "none", cutoffs=1 + seed % 2 * 3)[0] for seed in range(12))


@pytest.mark.parametrize("fault", [name for name, (_, feature) in SIMULATION["FAULTS"].items() if feature])
def test_each_fault_is_blocked_and_named(fault):
    assert outcome(0, fault, cutoffs=6) == (True, True)


def test_weak_evidence_asks_for_periods():
    table = backtest(0, cutoffs=1)
    worse = pl.col("y") + (pl.col("baseline") - pl.col("y")) * pl.when(pl.col("ds") < 4).then(1.3).otherwise(1.0)
    (loss,) = judge(table.with_columns(prediction=worse), {"loss": {"max_increase": "2%", "min_p_value": 0.01}}).checks
    assert (loss.status, bool(re.search(r"about \d+ more periods would", loss.message))) == ("inconclusive", True)


def test_all_zeros_does_not_win_on_sparse_counts():
    table = backtest(0).with_columns(baseline=0.2 + pl.col("brand") / 20, prediction=0.0)
    table = table.with_columns(y=np.random.default_rng(0).poisson(table["baseline"].to_numpy()))
    result = judge(table)
    assert (result.loss, result.checks[0].status) == ("squared", "fail")
    assert judge(table, {"loss": {"max_increase": 0}}, predicts="median").passed


def test_a_flat_baseline_is_fair_for_one_series_and_one_in_other_units_is_not():
    walk = 100 + np.random.default_rng(0).normal(size=40).cumsum()
    table = pl.DataFrame({"ds": range(1, 41), "cutoff": 0, "y": walk, "prediction": 99.9, "baseline": 100.0})
    assert judge(table).passed
    assert judge(table.with_columns(pl.col("baseline").log())).verdict == "error"


@pytest.mark.slow
def test_the_example_passes_its_backtest_and_fails_on_price(command):
    accuracy, response = runpy.run_path(str(ROOT / "examples/forecast.py"))["main"]()
    assert (accuracy.verdict, response.verdict) == ("pass", "fail")
    line = re.search(
        r"(?m)^gate (check forecast-example.*)", (ROOT / "docs/3-tasks/forecasts.md").read_text(encoding="utf-8")
    )
    assert command(*line[1].split(), "--no-mlflow", "--no-report").result["mean_loss"] == accuracy.mean_loss
