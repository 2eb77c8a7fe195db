import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score, log_loss, r2_score, recall_score, roc_auc_score
from tables import classification_table, judge, measure, regression_table


def labels(seed, lost=0.0, rows=4000):
    """Ten classes. The candidate is better at nine, and gives the share `lost` of the class 3 the label 8."""
    rng = np.random.default_rng(seed)
    target = rng.integers(0, 10, rows)
    new, old = (np.where(rng.random(rows) < right, target, rng.integers(0, 10, rows)) for right in (0.92, 0.85))
    return {
        "target": target,
        "prediction": np.where((target == 3) & (rng.random(rows) < lost), 8, new),
        "baseline": old,
    }


@pytest.mark.slow
def test_the_table_of_classes_equals_scikit_learns():
    table = classification_table(classes=4)
    result = judge(table, prediction="new_*", baseline="old_*", columns={"features": ["x"]})
    recalls = recall_score(table.target, table.label_new, average=None)
    assert {row.label: row.recall for row in result.classes} == pytest.approx(
        {str(i): r for i, r in enumerate(recalls)}
    )
    own = table[table.target == int(result.classes[0].label)]
    assert result.classes[0].loss == pytest.approx(log_loss(own.target, own.filter(like="new_"), labels=range(4)))


def test_a_lost_class_blocks_and_comes_first_with_what_it_is_mistaken_for():
    result = judge(labels(0, lost=0.45), task="multiclass")
    assert [check.check for check in result.checks if check.status == "fail"] == ["classes"]
    assert result.model_dump()["classes"][0].items() >= {"class": "3", "mistaken_for": "8"}.items()


@pytest.mark.slow
def test_false_alarms_and_power():
    rule = {"classes": {"max_decrease": "10%", "min_p_value": 0.01}}
    blocked = [
        sum(not judge(labels(s, lost, 1500), rule, task="multiclass").passed for s in range(15)) for lost in (0, 0.45)
    ]
    assert blocked[0] == 0
    assert blocked[1] >= 13


def test_a_rare_event_model_that_never_alerts_is_blocked():
    rng = np.random.default_rng(0)
    risk = 1 / (1 + np.exp(-rng.normal(-5.5, 1.5, 60_000)))
    result = judge({"target": rng.random(60_000) < risk, "prediction": np.minimum(risk, 0.06), "baseline": risk})
    assert "pr_auc" in [check.check for check in result.checks if check.status == "fail"]


def test_skill_is_the_usual_figure_less_what_luck_may_give():
    numbers, scores, named = regression_table(), classification_table(), labels(0)
    assert measure(numbers, "skill", {"min": 0}).value == pytest.approx(
        r2_score(numbers.target, numbers.prediction), 1e-4
    )
    gini = 2 * roc_auc_score(scores.target, scores.prediction) - 1
    assert gini - 0.05 < measure(scores, "skill", {"min": 0}).value < gini - 0.03
    kappa = cohen_kappa_score(named["target"], named["prediction"])
    assert kappa - 0.02 < measure(named, "skill", {"min": 0}, task="multiclass").value < kappa


def test_bias_in_the_baselines_unit_does_not_punish_a_more_accurate_model():
    table = regression_table()
    table = table.assign(
        baseline=table.baseline + 0.3, prediction=table.target + 0.3 * (table.prediction - table.target) + 0.25
    )
    assert [measure(table, "bias", {"max_increase": 0.1, "unit": unit}).status for unit in ("own", "baseline")] == [
        "fail",
        "pass",
    ]


@pytest.mark.parametrize(("lean", "status"), [(0.4, "inconclusive"), (1.5, "fail")])
def test_a_class_may_lose_the_near_ties_that_a_retrain_turns_but_not_half_its_recall(lean, status):
    rng = np.random.default_rng(0)
    odds = 0.7 * rng.normal(size=(12_000, 4))
    new, old = odds + 0.25 * rng.normal(size=(2, *odds.shape))
    new[:, 2] -= lean
    table = {"target": (odds + rng.gumbel(size=odds.shape)).argmax(axis=1)}
    rule = {"max_decrease": "20%", "min_p_value": 0.01, "allow_churn": True}
    found = judge(
        table | {"prediction": new.argmax(1), "baseline": old.argmax(1)}, {"classes": rule}, task="multiclass"
    )
    assert (found.checks[0].status, found.checks[0].p_value < 0.01) == (status, True)


def test_a_large_class_within_retraining_noise_hides_no_lost_small_one():
    rng = np.random.default_rng(0)
    odds = 0.7 * rng.normal(size=(40_000, 4))
    new, old = odds + 0.25 * rng.normal(size=(2, *odds.shape))
    new[:, 2] -= 0.5
    target, new, old = (odds + rng.gumbel(size=odds.shape)).argmax(axis=1), new.argmax(1), old.argmax(1)
    target[:40], old[:36] = 4, 4
    rule = {"max_decrease": "20%", "min_p_value": 0.01, "allow_churn": True}
    table = {"target": target, "prediction": new, "baseline": old}
    (found,) = judge(table, {"classes": rule}, task="multiclass").checks
    assert (found.status, found.details["class"]) == ("fail", "4")
