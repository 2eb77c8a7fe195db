import numpy as np
import pytest
from scipy import stats
from tables import classification_table, judge, measure, regression_table

RULE = {"max": "50%", "severity": "warn"}


def leak(table):
    return next(one for one in judge(table, {"loss": {"max": 100}, "leak": RULE}).checks if one.check == "leak")


def test_the_value_is_the_share_of_the_baselines_loss_that_is_gone():
    table = regression_table(scale=0.8)
    new, old = ((table.target - table[name]).abs().mean() for name in ("prediction", "baseline"))
    outcome = measure(table, "leak", {"max": "50%"})
    assert (outcome.status, outcome.value) == ("pass", pytest.approx(1 - new / old))
    assert measure(regression_table(scale=2), "leak", {"max": "50%"}).value == 0


def test_its_test_equals_scipys():
    table = regression_table(scale=0.99)
    new, old = ((table.target - table[name]).abs() for name in ("prediction", "baseline"))
    expected = stats.ttest_rel(new, old, alternative="less").pvalue
    assert measure(table, "leak", {"min_p_value": 0.01}).p_value == pytest.approx(expected)


def test_a_column_that_is_nearly_the_target_is_named():
    table = regression_table()
    invoice = table.target + np.random.default_rng(1).normal(0, 0.2, len(table))
    outcome = leak(table.assign(cents=invoice * 100, prediction=invoice))
    assert (outcome.status, outcome.details["feature"]) == ("warn", "cents")
    assert "too good to be true" in outcome.message


def test_a_category_that_gives_the_class_away_is_named():
    table = classification_table()[["target", "prediction", "baseline", "x"]]
    leaky = table.assign(status=np.where(table.target, "refunded", "paid"), prediction=0.02 + 0.96 * table.target)
    assert leak(leaky).details["feature"] == "status"


def test_no_column_is_blamed_where_the_gain_follows_none():
    outcome = leak(regression_table(scale=0.2))
    assert (outcome.status, outcome.details["feature"]) == ("warn", None)


def test_the_default_policy_warns_and_never_blocks():
    result = judge(regression_table(scale=0.2))
    assert (result.verdict, [one.status for one in result.checks if one.check == "leak"]) == ("pass", ["warn"])
