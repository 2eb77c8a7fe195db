"""Dependent rows, reruns of the whole table, and the loss that suits both models."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import yaml
from scipy.special import expit
from statsmodels.stats.sandwich_covariance import cov_cluster_2groups
from tables import judge, measure, regression_table

import gate
from gate.policy.load import default_text
from gate.policy.values import listed
from gate.stats.dependence import intraclass


def panel(seed, users=120, days=25, by_user=1.0, by_day=0.0, scale=1.0):
    rng = np.random.default_rng(seed)
    user, day = np.divmod(np.arange(users * days), days)

    def noise():
        return by_user * rng.normal(size=users)[user] + by_day * rng.normal(size=days)[day] + rng.normal(size=len(day))

    target, shared = 50 * rng.normal(size=len(day)), noise()
    models = {"prediction": target + scale * (shared + 0.6 * noise()), "baseline": target + shared + 0.6 * noise()}
    dates = pd.Timestamp("2026-03-01") + pd.to_timedelta(day, "D")
    return pd.DataFrame({"account": user, "date": dates, "x": rng.random(len(day)), "target": target, **models})


def test_intraclass_correlation_is_that_of_all_the_pairs():
    values = np.random.default_rng(0).normal(size=(50, 2)) + np.random.default_rng(1).normal(size=(50, 1))
    scores = ((values - values.mean()) / values.std()).ravel()
    doubled = np.corrcoef(np.r_[values[:, 0], values[:, 1]], np.r_[values[:, 1], values[:, 0]])[0, 1]
    assert intraclass(scores, np.arange(100) // 2).correlation == pytest.approx(doubled)


@pytest.mark.parametrize(("effects", "column"), [({}, "account"), ({"by_user": 0, "by_day": 1}, "date")])
def test_the_column_whose_rows_move_together_is_found_and_named(effects, column):
    table = panel(0, **effects)
    found, blind = judge(table), judge(table, columns={"group": []})
    assert (found.noise.dependence, found.noise.dependence_found, blind.noise.dependence) == ([column], True, [])
    assert f"'{column}' move together" in str(found)
    assert np.ptp(found.checks[0].change_interval) > 1.5 * np.ptp(blind.checks[0].change_interval)
    assert judge(table.sample(frac=1, random_state=0)).checks == found.checks


def test_independent_rows_are_left_alone_even_where_one_value_is_broken():
    table = panel(0, by_user=0)
    assert judge(table).noise.dependence == []
    assert judge(table.assign(prediction=table.prediction + 9 * (table.account == 3))).noise.dependence == []


@pytest.mark.slow
def test_undeclared_groups_are_seldom_blocked_and_their_faults_still_are():
    assert sum(not judge(panel(seed)).passed for seed in range(25)) <= 1
    assert sum(not judge(panel(seed, scale=1.22)).passed for seed in range(10)) >= 8


def test_crossed_groups_give_the_two_way_variance():
    table = panel(3, users=60, days=40, by_day=1)
    low, high = measure(table, "mae", {"max": 9}, columns={"group": ["account", "date"]}).interval
    fit = sm.OLS((table.target - table.prediction).abs(), np.ones(len(table))).fit()
    error = np.sqrt(cov_cluster_2groups(fit, table.account.to_numpy(), table.date.dt.dayofyear.to_numpy())[0][0, 0])
    assert (high - low) / 2 / 2.023 == pytest.approx(error, rel=0.05)  # Student's quantile for 40 days


@pytest.mark.slow
def test_nearby_times_are_dependent():
    def p_value(seed, **columns):
        table, rng = regression_table(900, seed), np.random.default_rng(seed)
        drift = np.convolve(rng.normal(size=909), np.ones(10) / 3, "valid")
        table = table.assign(hour=table.id, prediction=table.prediction + drift)
        return measure(table, "bias", {"min_p_value": 0.05}, columns=columns).p_value

    assert sum(p_value(seed) < 0.05 for seed in range(30)) >= 8
    assert sum(p_value(seed, time="hour") < 0.05 for seed in range(30)) <= 4


def with_reruns(*scales, candidate):
    table = regression_table(5000)
    error = table.target - table.baseline
    runs = {f"seed_{i}": table.target - scale * error for i, scale in enumerate(scales)}
    return table.assign(prediction=table.target - candidate * error, **runs)


def test_the_candidate_must_be_worse_than_the_reruns_differ():
    rule, reruns = {"max_increase": "2%", "min_p_value": 0.01}, {"reruns": ["seed_*"]}
    within = measure(with_reruns(0.97, 1.02, 1.03, candidate=1.06), "loss", rule, columns=reruns)
    runs = np.array([1, 0.97, 1.02, 1.03])
    assert (within.status, within.p_value < 1e-9) == ("pass", True)
    assert within.retraining / within.baseline_value == pytest.approx(
        runs.mean() - 1 + 3 * runs.std(ddof=1) * 1.25**0.5
    )
    assert measure(with_reruns(0.97, 1.02, 1.03, candidate=1.12), "loss", rule, columns=reruns).status == "fail"
    exact = rule | {"allow_churn": False}
    assert measure(with_reruns(0.97, 1.02, 1.03, candidate=1.06), "loss", exact, columns=reruns).status == "fail"


@pytest.mark.parametrize("stranger", [0.6, 2, 50])
def test_a_column_that_is_no_rerun_excuses_nothing(stranger):
    result = judge(with_reruns(1.01, stranger, candidate=1.09), columns={"reruns": ["seed_*"]})
    assert (result.checks[0].status, result.noise.reruns, "Left out 1 rerun" in str(result)) == ("fail", 1, True)


def test_a_forecast_of_the_mean_beats_one_of_the_median_unless_that_is_wanted():
    rng = np.random.default_rng(0)
    mean = rng.lognormal(size=5000)
    table = {"target": mean * rng.lognormal(-0.5, 1, 5000), "prediction": mean, "baseline": mean * np.exp(-0.5)}
    swapped = table | {"prediction": table["baseline"], "baseline": mean}
    assert (judge(table).verdict, judge(table).loss, judge(swapped).verdict) == ("pass", "squared", "fail")
    assert (judge(table, predicts="median").verdict, judge(swapped, predicts="median").verdict) == ("fail", "pass")
    assert judge(table, {"loss": {"max_increase": "2%"}}).loss == judge(regression_table()).loss == "absolute"


def test_a_value_that_both_models_get_wrong_does_not_make_its_column_a_unit():
    """Else the group whose fault is to be found would be the noise that excuses it."""
    table = regression_table(4000).assign(floor=lambda t: np.where(t.id % 8, t.id % 301, -1))
    lean = 2.0 * (table.floor < 0)
    result = judge(table.assign(baseline=table.baseline + lean, prediction=table.prediction + 2 * lean))
    assert (result.noise.dependence, result.slices[0].rows, result.verdict) == ([], 500, "fail")


def test_a_feature_that_predicts_a_rare_event_is_no_unit():
    rng = np.random.default_rng(0)
    kind = rng.integers(0, 60, 8000)
    odds = rng.normal(-4, 1, 60)[kind]
    new, old = expit(odds + 0.05 * rng.normal(size=(2, 60))[:, kind])
    table = {"kind": kind, "target": rng.random(8000) < expit(odds), "prediction": new, "baseline": old}
    assert judge(table).noise.dependence == []


@pytest.mark.parametrize("kind", ["regression", "quantile", "probabilities", "labels", "forecast"])
def test_the_levels_of_a_default_policy_keep_within_the_budget(kind):
    rules = [rule for rules in yaml.safe_load(default_text(kind))["checks"].values() for rule in listed(rules)]
    blocking = [rule for rule in rules if rule.get("severity") != "warn" and rule.get("when") != "no_baseline"]
    assert 0 < sum(rule.get("min_p_value", 0) for rule in blocking) < 0.1


def test_no_reruns_may_be_given_as_none():
    assert gate.check(regression_table(), reruns=None, out=None, mlflow=False).noise.source == "table"


def test_a_unit_is_named_before_a_measurement_that_tells_the_same():
    table = panel(0)
    assert judge(table.assign(a=np.sin(table.account))).noise.dependence == ["account"]
