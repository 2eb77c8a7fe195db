"""Inputs on which a pass would be untrue."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tables import classification_table, judge, regression_table

import gate


def numbers():
    return regression_table(2000)


def labels(renamed):
    """Two equal models, of which the baseline has other names for some classes."""
    rng = np.random.default_rng(0)
    target, *guesses = rng.choice(list("abcde"), (3, 1000))
    new, old = (np.where(rng.random(1000) < 0.7, target, guess) for guess in guesses)
    return pd.DataFrame({"target": target, "prediction": new, "baseline": pd.Series(old).replace(renamed)})


def scores():
    return classification_table()[["target", "prediction", "baseline"]]


@pytest.mark.parametrize(
    ("table", "word"),
    [
        (lambda: numbers().assign(baseline=0.0), "weak_baseline"),
        (lambda: numbers().assign(baseline=lambda t: t.baseline.to_numpy()[::-1]), "weak_baseline"),
        (lambda: numbers().assign(baseline=lambda t: np.log(t.baseline)), "weak_baseline"),
        (lambda: numbers().assign(baseline=lambda t: 100 * t.baseline), "weak_baseline"),
        (lambda: numbers().assign(baseline=lambda t: 1.6 * t.baseline - 0.3 * t.target.mean()), "weak_baseline"),
        (lambda: labels({"c": "d", "d": "c"}), "weak_baseline"),
        (lambda: labels({"d": "dee"}), "weak_baseline"),
        (lambda: scores().assign(baseline=lambda t: 1 - t.baseline), "weak_baseline"),
        (lambda: numbers().assign(prediction=lambda t: t.target.astype("float32")), "perfect_model"),
        (lambda: regression_table(6, scale=0.1), "few_rows"),
    ],
)
def test_what_looks_like_a_mistake_stops_a_pass_until_it_is_accepted(table, word):
    result = judge(table())
    assert (result.verdict, f"accept: [{word}]" in result.problems[-1]) == ("error", True)
    assert not any(word in problem for problem in judge(table(), accept=[word]).problems)


def test_an_accepted_dummy_baseline_gives_a_pass():
    assert judge(numbers().assign(baseline=lambda t: t.target.mean()), accept="weak_baseline").passed


def test_no_single_row_decides_through_its_weight_or_its_target():
    table = regression_table(2000, scale=1.05).assign(w=lambda t: np.where(t.id == 7, 1e6, 1))
    assert not judge(table, columns={"weight": "w"}).passed
    table = regression_table(5000, scale=1.15).drop(columns=["size", "region", "noise"])
    table.loc[0, "target"] = 30_000
    assert judge(table, {"loss": {"max_increase": "5%"}}).verdict == "fail"
    assert not judge(table, loss="squared").passed


@pytest.mark.parametrize("baseline", [[], ["baseline"]])
def test_a_constant_model_is_blocked(baseline):
    for table, policy in ((numbers(), {}), (numbers(), {"predicts": "median"}), (scores(), {})):
        constant = table.assign(prediction=table.target.mean(), baseline=table.target.mean())
        assert judge(constant[["target", "prediction", *baseline]], **policy).verdict == "fail"


def test_two_models_that_the_level_drifted_away_from_are_still_compared():
    table = numbers()
    assert judge(table.assign(prediction=table.prediction - 15, baseline=table.baseline - 15)).passed


def test_a_policy_under_nearly_the_right_name_is_not_passed_over():
    Path("gate.yml").write_text("checks: {mae: {max: 0}}")
    with pytest.raises(gate.GateError, match="--policy"):
        judge(numbers())


@pytest.mark.parametrize("limit", ["25%", "26%"])
def test_segments_inherit_any_rule_of_the_user(limit):
    table = regression_table(3000, broken=2)
    assert judge(table, {"loss": {"max_increase": limit}}, segments=[{"by": "region"}]).verdict == "fail"
    assert judge(table, {"loss": {"max_increase": limit, "in_segments": False}}, segments=[{"by": "region"}]).passed


def test_a_class_that_the_baseline_never_learnt_is_no_doubt():
    assert judge(labels({"d": "c"})).passed


def test_small_errors_in_a_timestamp_are_no_copy_of_the_target():
    assert judge(numbers()[["target", "prediction", "baseline"]] + 1.7e9).passed


@pytest.mark.parametrize(("direction", "new", "old"), [("higher_is_better", 50, 1), ("lower_is_better", 2, 100)])
def test_scores_in_two_units_flatter_no_worse_model(direction, new, old):
    share = np.random.default_rng(0).random(300)
    result = judge({"prediction": new * share, "baseline": old * share}, task="custom", direction=direction)
    assert (result.verdict, "one unit" in result.problems[0]) == ("error", True)


def test_a_negated_error_is_not_taken_for_an_error():
    error = np.random.default_rng(0).random(300)
    with pytest.raises(gate.GateError, match="higher or a lower"):
        judge({"new_mae": -2 * error, "old_mae": -error}, task="custom", prediction="new_mae", baseline="old_mae")


def test_a_reward_that_leaves_zero_is_in_no_other_unit():
    reward = np.linspace(-1, 1, 300)
    assert judge({"prediction": reward + 0.2, "baseline": reward + 1e-3}, task="custom", direction="higher_is_better")
