import numpy as np
import pytest
from tables import classification_table, regression_table

import gate

RNG = np.random.default_rng(0)
ROWS = 3000


def steps(table, **options):
    return " ".join(gate.check(table, mlflow=False, **options).next_steps)


def with_errors(errors):
    table = regression_table(ROWS)
    return table.assign(prediction=table.target - errors, baseline=table.target - errors + RNG.normal(0, 0.01, ROWS))


def binary(**options):
    return classification_table(6000, **options)[["target", "prediction", "baseline", "x"]]


@pytest.mark.parametrize(
    "table",
    [regression_table(), binary(), with_errors(RNG.poisson(4, ROWS) - 4.0)],
    ids=["regression", "classifier", "whole residuals"],
)
def test_a_sound_model_gets_no_advice(table):
    assert steps(table) == ""


@pytest.mark.parametrize("decimals", [0, 9])
def test_a_long_tail_suggests_transforming_the_target(decimals):
    advice = steps(with_errors(np.round(RNG.lognormal(2, 1, ROWS) - 12, decimals)))
    assert ("transforming the target" in advice, "mode" in advice.split()) == (True, False)


@pytest.mark.parametrize("decimals", [0, 9])
def test_two_modes_suggest_a_missing_feature(decimals):
    advice = steps(with_errors(np.round(RNG.normal(size=ROWS) + RNG.choice([-3, 3], ROWS), decimals)))
    assert ("missing feature" in advice, "transforming" in advice) == (True, False)


@pytest.mark.slow
def test_a_checks_own_advice_stands_only_where_no_cause_is_known():
    assert "Compare how the two models" in steps(regression_table(broken=3))
    assert steps(regression_table().eval("prediction = prediction + 0.8")) == ""
