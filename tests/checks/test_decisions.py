"""The cost of mistakes, and parity between groups."""

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics
from tables import classification_table, judge, measure, regression_table

from gate import GateError

TABLE = classification_table(2000)[["target", "prediction", "baseline"]]
TABLE = TABLE.assign(amount=np.arange(2000) % 70, region=np.array(["north", "south", None])[np.arange(2000) % 3])
COST = {"false_negative": "amount", "false_positive": 5, "max": 99}


def test_cost_is_the_mean_over_all_rows():
    y = TABLE["target"] == 1
    table = TABLE.assign(amount=TABLE["amount"].where(y))  # only a positive has an amount to lose
    alerts = [TABLE[name] > 0.2 for name in ("prediction", "baseline")]
    expected = [(TABLE["amount"][y & ~alert].sum() + 5 * (alert & ~y).sum()) / 2000 for alert in alerts]
    found = measure(table, "cost", COST, threshold=0.2)
    assert [found.value, found.baseline_value] == pytest.approx(expected)


@pytest.mark.parametrize("amount", [np.nan, -1, "much"])
def test_a_cost_that_is_unknown_is_no_pass(amount):
    result = judge(TABLE.assign(amount=amount), {"cost": COST})
    assert result.verdict == "error"
    assert "'amount' needs a number" in result.checks[0].message


@pytest.mark.parametrize(
    ("of", "metric"),
    [
        ("recall", lambda y, p: metrics.recall_score(y, p > 0.5)),
        ("accuracy", lambda y, p: metrics.accuracy_score(y, p > 0.5)),
        ("roc_auc", metrics.roc_auc_score),
        ("loss", metrics.log_loss),
    ],
)
def test_parity_is_the_highest_less_the_lowest(of, metric):
    groups = [rows for _, rows in TABLE.groupby("region", dropna=False)]
    expected = [np.ptp([metric(rows["target"], rows[name]) for rows in groups]) for name in ("prediction", "baseline")]
    found = measure(TABLE, "parity", {"of": of, "by": "region", "max": 1})
    assert [found.value, found.baseline_value] == pytest.approx(expected)
    assert set(found.details["groups"]) == {"north", "south", "(missing)"}


@pytest.mark.slow
def test_parity_seldom_blocks_equal_groups_and_names_a_broken_one():
    rule = {"of": "mae", "by": "region", "max": 0, "min_p_value": 0.05}
    assert sum(measure(regression_table(600, seed), "parity", rule).status == "fail" for seed in range(60)) <= 5
    broken = [measure(regression_table(600, seed, broken=2.5), "parity", rule) for seed in range(15)]
    assert sum(one.status == "fail" and "where region = north;" in one.message for one in broken) >= 14


@pytest.mark.parametrize(
    ("checks", "words"),
    [
        ({"parity": {"of": "mae", "by": "region", "max": 1}}, "'mae' is no metric of this model"),
        ({"parity": {"of": "slices", "by": "region", "max": 1}}, "no metric"),
        ({"parity": {"of": "loss", "by": "region", "k": 2, "max": 1}}, "no option 'k'"),
        ({"parity": {"of": "loss", "by": "regio", "max": 1}}, "Did you mean 'region'"),
        ({"cost": COST | {"false_positive": -5}}, "must not be negative"),
        ({"cost": COST | {"false_negative": "amont"}}, "Did you mean 'amount'"),
    ],
)
def test_bad_rules_are_refused(checks, words):
    with pytest.raises(GateError, match=words):
        judge(TABLE, checks)


def test_parity_of_one_group_is_no_pass():
    assert judge(TABLE.assign(region="a"), {"parity": {"of": "loss", "by": "region", "max": 1}}).verdict == "error"


def test_parity_keeps_a_persons_name_out_of_its_message_and_allows_for_reruns():
    table = TABLE.assign(email=TABLE["region"].fillna("east") + "@example.com", again=TABLE["baseline"] ** 1.1)
    rule = {"of": "recall", "by": "email", "max_increase": 0.1, "min_p_value": 0.01, "allow_churn": True}
    found = measure(table, "parity", rule, columns={"reruns": "again"})
    assert (found.status, "@" in found.message, "north@example.com" in found.details["groups"]) == ("pass", False, True)


@pytest.mark.parametrize("limit", [{"max": 0.1}, {"max_increase": 0.1}])
def test_a_tiny_group_hides_no_sure_gap_between_large_ones(limit):
    rng, region = np.random.default_rng(0), np.repeat(["north", "south", "isle"], [3000, 3000, 40])
    target = (np.arange(len(region)) % 40 == 0).astype(int)  # the isle has one positive
    old = np.where(region == "isle", target, target * (rng.random(len(region)) < 0.6))
    table = {"region": region, "target": target, "prediction": old * (region != "north"), "baseline": old}
    found = measure(table, "parity", {"of": "recall", "by": "region", "min_p_value": 0.01} | limit)
    assert (found.status, found.value) == ("fail", 1)
    assert "the surest gap is from 0 where region = north" in found.message


def test_parity_of_two_groups_is_a_test_of_their_difference():
    table = regression_table(4000).assign(side=lambda t: np.where(t.id % 2, "odd", "even"))
    errors = (table.target - table.prediction).abs()
    found = measure(table, "parity", {"of": "mae", "by": "side", "min_p_value": 0.05})
    assert found.p_value == pytest.approx(stats.ttest_ind(errors[::2], errors[1::2]).pvalue, rel=0.03)
