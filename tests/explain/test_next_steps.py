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


def test_miscalibration_alone_suggests_recalibrating():
    table = binary(sharpen=3)
    (step,) = gate.check(table, mlflow=False).next_steps
    assert "instead of retraining" in step
    many = classification_table(6000, classes=4, sharpen=3).filter(regex="^(target|x|new|old)")
    assert "Recalibrate" in steps(many, prediction="new_*", baseline="old_*")
    scrambled = table.prediction.where(table.x < 0.5, 1 - table.prediction)
    assert "Recalibrate" not in steps(table.assign(prediction=scrambled))


def test_a_broken_slice_is_not_blamed_on_miscalibration_that_the_baseline_shares():
    table = binary(sharpen=3).eval("baseline = prediction")
    advice = steps(table.assign(prediction=table.prediction.where(table.x < 2.3, 1 - table.prediction)))
    assert ("slice defined by x" in advice, "Recalibrate" in advice) == (True, False)


def test_regressions_and_patterns_are_named_by_column_and_never_by_value():
    advice = steps(regression_table(broken=3))
    assert "A slice defined by region regressed" in advice
    assert "foreseen from region" in advice
    assert "north" not in advice


def test_a_general_rise_and_an_offset():
    assert "no slice stands out" in steps(regression_table(scale=1.4))
    assert "lean to one side" in steps(regression_table().eval("prediction = prediction + 0.4"))
