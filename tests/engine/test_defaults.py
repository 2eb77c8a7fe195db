"""The built-in default passes healthy retrains and blocks each kind of fault; and false alarms stay rare."""

import numpy as np
import pytest
from tables import judge, regression_table


def failed(table, **policy):
    return {check.check for check in judge(table, **policy).checks if check.status == "fail"}


def test_the_default_shows_the_five_classical_checks():
    table = regression_table()
    assert {c.check for c in judge(table).checks} >= {"bias", "normality", "heteroscedasticity", "gini", "worse_share"}
    assert {c.check for c in judge(table.drop(columns="baseline")).checks} >= {
        "bias",
        "normality",
        "heteroscedasticity",
        "gini",
    }


def test_each_fault_is_blocked_by_its_own_rule():
    table = regression_table(1000)
    error = table.target - table.baseline
    assert failed(table) == failed(regression_table(1000, scale=0.5)) == set()
    assert "loss" in failed(regression_table(1000, scale=1.1))
    assert failed(regression_table(1000, scale=0.8, broken=2.6)) == {"slices"}
    assert failed(table.assign(prediction=table.target - 0.9 * error + 0.25)) == {"bias"}
    assert failed(table.assign(prediction=table.prediction + 16 * (table.id < 4))) == {"tails"}
    assert failed(table.assign(prediction=table.target - error * np.where(table.id % 2, 1.4, 0.2))) == {"worse_share"}


def test_a_much_worse_model_does_not_pass_for_want_of_rows():
    assert all("loss" in failed(regression_table(rows, scale=2)) for rows in (3, 10, 50))


def test_a_better_model_with_a_higher_gini_passes():
    table = regression_table()
    error = table.target - table.baseline
    result = judge(table.assign(prediction=table.target - error * (error.abs() > 0.7)))
    (gini,) = [check for check in result.checks if check.check == "gini"]
    assert gini.value > 1.3 * gini.baseline_value
    assert (result.passed, gini.status) == (True, "pass")


def test_without_a_baseline_a_useless_or_offset_model_is_blocked():
    table = regression_table().drop(columns="baseline")
    assert failed(table) == set()
    assert failed(table.assign(prediction=table.prediction.to_numpy()[::-1])) == {"r2", "skill"}
    assert failed(table.assign(prediction=table.prediction + 1)) == {"bias"}


@pytest.mark.slow
def test_equal_models_are_rarely_blocked():
    assert sum(not judge(regression_table(500, seed)).passed for seed in range(60)) <= 1


@pytest.mark.slow
@pytest.mark.parametrize("grouped", [False, True])
def test_textbook_tests_reject_at_their_level(grouped):
    names = ["loss", "rmse", "bias", "gini", "worse_share", "normality", "heteroscedasticity", "unimodality"]
    p_values = []
    for seed in range(150):
        table = regression_table(150, seed)
        if grouped:  # each row comes four times, which any test that ignores the groups takes for evidence
            table = table.loc[table.index.repeat(4)].rename(columns={"id": "user"})
        policy = {"columns": {"group": "user"} if grouped else {}, "task": "regression"}
        p_values.append([c.p_value for c in judge(table, {n: {"min_p_value": 0.1} for n in names}, **policy).checks])
    assert (np.mean(np.array(p_values) < 0.1, axis=0) < 0.18).all()


@pytest.mark.parametrize("column", ["target", "baseline"])
@pytest.mark.parametrize("fault", [{"scale": 2}, {"broken": 5}])
def test_one_sentinel_value_does_not_blunt_the_default(column, fault):
    table = regression_table(5000, **fault)
    table.loc[0, column] = 999_999
    assert failed(table)


def test_five_absurd_predictions_block_a_large_table_too():
    table = regression_table(20_000)
    assert failed(table.assign(prediction=table.prediction + 50 * (table.id < 5))) == {"tails"}
