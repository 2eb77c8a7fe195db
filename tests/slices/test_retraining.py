"""Runs of one pipeline differ in whole regions of the data. That is no regression, and hides none."""

import numpy as np
import pytest
from scipy.special import expit
from tables import judge, pipeline, regression_table


def broken(table, rows, factor=3.5):
    return table.assign(prediction=table.target + (table.prediction - table.target) * np.where(rows, factor, 1))


def slices_rule(result):
    return next(check for check in result.checks if check.check == "slices")


@pytest.mark.slow
def test_reruns_pass_and_a_broken_group_blocks_with_noise_from_the_table():
    tables = [pipeline(seed) for seed in range(10)]
    blind = {"slices": {"max_increase": "10%", "min_p_value": 0.01}}
    assert sum(not judge(table, blind).passed for table in tables) >= 8
    assert sum(not judge(table).passed for table in tables) <= 1
    assert sum(not judge(broken(table, table.a > 0.9)).passed for table in tables) >= 9


def test_the_p_value_stays_and_the_message_gives_the_noise():
    result = judge(pipeline(1))
    rule = slices_rule(result)
    assert (rule.status, rule.p_value < 0.01, rule.value <= rule.retraining) == ("inconclusive", True, True)
    assert "within retraining noise" in rule.message
    assert (result.noise.source, result.slices[0].within_noise) == ("table", True)
    assert 0.03 < result.noise.group_loss < 0.4


def test_with_reruns_the_noise_is_theirs_and_is_no_warning():
    table = pipeline(1, runs=6)
    result = judge(table, columns={"reruns": ["rerun_*"]})
    assert (result.passed, result.noise.source, result.noise.reruns) == (True, "reruns", 4)
    assert "4 reruns" in slices_rule(result).message
    assert not judge(broken(table, table.a > 0.9), columns={"reruns": ["rerun_*"]}).passed


def test_independent_errors_show_no_retraining_noise():
    assert judge(regression_table(20_000)).noise.group_loss < 0.002


def test_a_gain_elsewhere_excuses_no_broken_group():
    table = regression_table(60_000).assign(lane=lambda t: np.where(t.id % 200 == 0, "x", np.where(t.id % 4, "y", "z")))
    result = judge(broken(broken(table, table.lane == "z", 0.6), table.lane == "x", 1.7))
    assert (result.verdict, result.slices[0].where) == ("fail", {"lane": "x"})


def test_a_shifted_total_blocks_although_the_loss_barely_rose():
    table = regression_table(20_000, scale=0.95)
    result = judge(table.assign(prediction=table.prediction + 0.4 * (table.region == "north")))
    assert (result.verdict, result.slices[0].where) == ("fail", {"region": "north"})
    assert result.slices[0].loss < 1.1 * result.slices[0].baseline_loss
    assert "too high on average where region = north" in slices_rule(result).message


@pytest.mark.slow
def test_a_small_group_is_found_where_the_models_disagree():
    def table(seed, noise):
        rng = np.random.default_rng(seed)
        logit, shop = rng.normal(0, 2, 4000), np.arange(4000) % 27
        new, old = (logit + rng.normal(0, 0.25, 4000) for _ in range(2))
        new += noise * (shop == 5) * rng.normal(size=4000)
        columns = {"target": rng.random(4000) < 1 / (1 + np.exp(-logit)), "shop": shop.astype(str).astype(object) + "s"}
        return columns | {
            "prediction": 1 / (1 + np.exp(-new)),
            "baseline": 1 / (1 + np.exp(-old)),
            "x": rng.random(4000),
        }

    assert sum(not judge(table(seed, 0)).passed for seed in range(15)) == 0
    assert sum(not judge(table(seed, 2.4)).passed for seed in range(15)) >= 10


def test_a_small_group_of_rare_events_is_named_with_its_own_bounds():
    """Its loss rests on a few events, which would bend the bounds. Its log odds moved in every row."""
    rng = np.random.default_rng(0)
    x, age = rng.normal(size=5000), rng.integers(18, 80, 5000)
    odds = 1.5 * x - 3.5
    new, old = odds + 0.15 * rng.normal(size=(2, 5000))
    new += 3 * (age < 22) * rng.normal(size=5000)
    table = {"x": x, "age": age, "target": rng.random(5000) < expit(odds)}
    result = judge(table | {"prediction": expit(new), "baseline": expit(old)})
    assert (result.verdict, result.slices[0].where) == ("fail", {"age": {"below": 22}})


def test_a_slice_gets_less_room_the_more_its_predictions_stand_out():
    table = pipeline(1)
    rooms = [slices_rule(judge(broken(table, table.a > 0.9, factor))).retraining for factor in (3.5, 12)]
    assert rooms[0] > 1.2 * rooms[1]


def test_reruns_do_not_vouch_for_the_noise_of_a_new_pipeline():
    table, rng = pipeline(1), np.random.default_rng(0)
    old = table.target + 1.15 * (table.baseline - table.target)
    runs = {name: old + 0.02 * rng.normal(size=len(old)) for name in ("baseline", "rerun_0", "rerun_1", "rerun_2")}
    table, columns = table.assign(**runs), {"reruns": ["rerun_*"]}
    result = judge(table, columns=columns)
    assert (result.passed, slices_rule(result).status, "a new pipeline" in str(result)) == (True, "inconclusive", True)
    assert not judge(broken(table, table.a > 0.9), columns=columns).passed
    assert "a new pipeline" not in str(judge(broken(table, True, 1.3), columns=columns))


def test_reruns_that_differ_on_many_rows_do_not_excuse_a_gain_that_half_pay_for():
    table = pipeline(2, runs=4, wander=1.5)
    table = table.assign(rerun_0=table.target + 1.2 * (table.rerun_0 - table.target))
    factor = np.random.default_rng(0).choice([1.4, 0.2], len(table))
    table = table.assign(prediction=table.target + factor * (table.baseline - table.target))
    result = judge(table, columns={"reruns": ["rerun_*"]})
    assert "worse_share" in [check.check for check in result.checks if check.status == "fail"]


def test_a_small_rise_everywhere_hides_no_warning_of_a_slice():
    table = pipeline(1)
    new, old = ((table[name] - table.target).abs().mean() for name in ("prediction", "baseline"))
    rule = slices_rule(judge(broken(table, True, 1.06 * old / new)))
    assert (rule.status, bool(rule.details["where"])) == ("inconclusive", True)
