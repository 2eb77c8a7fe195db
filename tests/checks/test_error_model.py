import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score
from tables import judge, measure, regression_table

import gate
from gate.checks.adversarial import classifier as adversarial
from gate.core import limits
from gate.core.objects import Objects

RULE = {"max": 0.6}


def planted(rows, seed=0, factor=3.0):
    """Errors are larger where kind = k3 and 0.5 <= level < 0.8. Every other column is noise."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({f"x{i}": rng.normal(size=rows) for i in range(6)} | {"level": rng.random(rows)})
    for name, values in {"kind": 10, "few": 3, "many": 200, "very_many": rows // 15}.items():
        table[name] = np.char.add("k", rng.integers(0, values, rows).astype(str))
    inside = (table.kind == "k3") & table.level.between(0.5, 0.8)
    target = 50 + 3 * table.x0 + rng.normal(size=rows)
    return table.assign(target=target, prediction=target - rng.normal(size=rows) * np.where(inside, factor, 1))


def ranked(outcome):
    return [name for name, value in outcome.details["importances"].items() if value]


def test_planted_features_come_first_with_their_values():
    outcome = measure(planted(100_000), "error_model", {"min_p_value": 0.01})
    assert outcome.status == "fail"
    assert ranked(outcome)[:2] == ["kind", "level"]
    assert outcome.details["directions"]["kind"] == "kind = k3"
    side, low, _, _, _, high = outcome.details["directions"]["level"].split()
    assert (side, float(low), float(high)) == ("middle:", pytest.approx(0.5, abs=0.06), pytest.approx(0.8, abs=0.06))


@pytest.mark.slow
def test_noise_has_no_pattern_and_few_false_alarms():
    outcomes = [measure(planted(5000, seed, factor=1), "error_model", RULE) for seed in range(40)]
    assert max(outcome.value for outcome in outcomes) < 0.55
    assert sum(outcome.p_value < 0.05 for outcome in outcomes) <= 5


@pytest.mark.parametrize("seed", range(4))
def test_a_noise_column_with_many_values_does_not_outrank_a_weak_signal(seed):
    table = planted(4000, seed, factor=1)
    table["prediction"] = table.target - (table.target - table.prediction) * np.where(table.few == "k0", 1.4, 1)
    assert ranked(measure(table, "error_model", RULE))[0] == "few"


def test_many_categories_that_matter_are_found():
    table = planted(20_000, factor=1)
    scale = np.random.default_rng(1).lognormal(0, 0.4, 200)[table.many.str[1:].astype(int)]
    outcome = measure(
        table.assign(prediction=table.target - (table.target - table.prediction) * scale), "error_model", RULE
    )
    assert (outcome.status, ranked(outcome)[0]) == ("fail", "many")


def test_auc_and_p_value_equal_scikit_learn_and_scipy():
    rng = np.random.default_rng(0)
    marked = rng.random(400) < 0.2
    scores = np.round(rng.normal(size=400) + 0.3 * marked, 1)
    found = adversarial._auc(scores, Objects({"marked": marked}, None, {}))
    textbook = stats.mannwhitneyu(scores[marked], scores[~marked], alternative="greater", use_continuity=False)
    assert (found.value, found.test.p_value) == pytest.approx((roc_auc_score(marked, scores), textbook.pvalue))


def test_the_target_and_the_errors_do_not_leak():
    rng = np.random.default_rng(0)
    target = rng.lognormal(3, 0.7, 3000)
    table = pd.DataFrame({"target": target, "prediction": 20.0, "noise": rng.normal(size=3000)})
    table = table.assign(
        copy=target, log=np.log(target).round(2), band=pd.qcut(target, 10).astype(str), miss=np.abs(target - 20)
    )
    outcome = measure(table, "error_model", RULE)
    assert (outcome.status, list(outcome.details["importances"])) == ("pass", ["noise"])


def test_a_name_of_the_class_does_not_leak():
    rng = np.random.default_rng(0)
    target = rng.random(3000) < 0.1
    table = {"target": target, "prediction": rng.uniform(0.05, 0.15, 3000), "noise": rng.normal(size=3000)}
    assert measure(table | {"outcome": np.where(target, "fraud", "ok")}, "error_model", RULE).value < 0.56


def test_ids_do_not_leak_from_a_table_sorted_by_error():
    table = planted(3000, factor=1)
    table = table.iloc[np.argsort((table.target - table.prediction).abs())]
    counter = np.arange(3000)
    table = table.assign(id=counter, position=counter + 7, order_id=counter * 37, code=[f"a{i:05}" for i in counter])
    assert measure(table, "error_model", RULE).value < 0.56


def test_groups_stay_on_one_side():
    rng = np.random.default_rng(0)
    customer = np.repeat(np.arange(150), 30)
    table = {"customer": customer, "height": rng.normal(size=150)[customer], "target": rng.normal(size=4500)}
    table["prediction"] = table["target"] + rng.lognormal(0, 1, 150)[customer] * rng.normal(size=4500)
    rule = {"max": 0.6, "min_p_value": 0.01}
    assert measure(table, "error_model", rule).status == "fail"
    assert measure(table, "error_model", rule, columns={"group": "customer"}).p_value > 0.05


def test_row_order_and_scale_change_nothing():
    table = regression_table(broken=3)
    moved = table.sample(frac=1, random_state=0).assign(size=lambda t: t["size"] * 1000)
    first, second = (measure(one, "error_model", RULE) for one in (table, moved))
    assert (first.value, ranked(first)) == (second.value, ranked(second))
    assert first.message.startswith("The error model's ROC-AUC is 0.7")
    assert first.message.endswith("(limit 0.6); told apart by region.")


def test_options():
    table = regression_table(broken=3)
    assert measure(table, "error_model", RULE | {"top": 50}).value > 0.9
    assert measure(table, "error_model", RULE | {"of": "regressed"}).value > 0.85
    assert measure(table, "error_model", RULE | {"ignore": "Region"}).status == "pass"


def test_a_count_is_scaled_to_the_sample(monkeypatch):
    monkeypatch.setattr(limits, "SEARCH_OBJECTS", 5000)
    outcome = measure(regression_table(20_000, broken=3), "error_model", RULE | {"top": 400})
    assert outcome.sampled
    assert outcome.value > 0.9


@pytest.mark.parametrize(
    ("table", "rule", "words"),
    [
        (regression_table(60), {}, "at least 10 rows of each kind"),
        (regression_table()[["target", "prediction"]], {}, "needs a feature"),
        (regression_table().drop(columns="baseline"), {"of": "regressed"}, "no baseline"),
        (regression_table(), {"top": 5000}, "more than the 5,000 rows"),
    ],
)
def test_what_cannot_be_fitted_never_passes(table, rule, words):
    result = judge(table, {"error_model": RULE | rule})
    assert result.verdict == "error"
    assert words in result.checks[0].message


@pytest.mark.parametrize("top", [0, "100%", 2.5])
def test_top_is_a_share_or_a_count(top):
    with pytest.raises(gate.GateError, match="a share below 100%"):
        judge(regression_table(), {"error_model": RULE | {"top": top}})


def test_the_report_and_a_rule_give_the_same_model():
    table = regression_table(broken=3)
    ruled = judge(table, {"error_model": RULE}, out="ruled")
    reported = gate.check(table, mlflow=False)
    assert ruled.error_model == reported.error_model
    assert ruled.error_model.auc == ruled.checks[0].value
    assert next(iter(reported.regression_model.importances)) == "region"
    assert json.loads(Path("gate-report/result.json").read_text())["error_model"]["auc"] == ruled.error_model.auc
