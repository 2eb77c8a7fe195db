import numpy as np
import pytest
from tables import classification_table, judge, regression_table


def unlike(rows=3000, seed=0):
    """Equally good models that share only half of their error, so that picking by one's error matters."""
    table, rng = regression_table(rows, seed), np.random.default_rng([seed, 1])
    return table.assign(**{name: table[name] + rng.normal(size=rows) for name in ("prediction", "baseline")})


@pytest.mark.parametrize(
    "column",
    [
        lambda t: t.prediction / t.target - 1,
        lambda t: np.log(t.baseline) - np.log(t.target),
        lambda t: (t.prediction - t.target).abs() > 2,
        lambda t: np.where(t.prediction > t.target + 1, "over", np.where(t.prediction < t.target - 1, "under", "near")),
        lambda t: (t.prediction - t.target).abs().round(1),
        lambda t: t.prediction - t.baseline,
        lambda t: np.where((t.prediction - t.target).abs() < (t.baseline - t.target).abs(), "new", "old"),
        lambda t: (t.prediction - t.target).abs() / (t.baseline - t.target).abs(),
    ],
)
def test_a_column_made_from_a_models_output_is_left_out_and_named(column):
    result = judge(unlike().assign(leftover=column))
    assert (result.passed, list(result.not_searched)) == (True, ["leftover"])
    assert "leftover" in str(result)


@pytest.mark.parametrize("fault", [lambda t: t.prediction + 30, lambda t: 60.0, lambda t: t.prediction.round(-1)])
def test_a_flag_of_a_broken_group_is_searched_although_the_errors_give_it_away(fault):
    table = unlike().assign(flag=lambda t: t.region == "north")
    result = judge(table.drop(columns="region").assign(prediction=table.prediction.mask(table.flag, fault(table))))
    assert (result.verdict, result.slices[0].where["flag"]) == ("fail", True)


def test_the_features_of_a_tree_are_not_taken_for_its_output():
    table = classification_table().assign(leaf=lambda t: np.arange(len(t)) % 40)[["target", "baseline", "leaf"]]
    outputs = np.random.default_rng(0).uniform(0.3, 0.7, 40)
    assert judge(table.assign(prediction=outputs[table.leaf], side=table.leaf % 3)).not_searched == {}


def test_each_models_confidence_in_its_label_is_left_out():
    rng, rows = np.random.default_rng(0), 5000
    table = {"target": rng.integers(0, 5, rows), "new_customer": rng.random(rows) < 0.5}
    for model in ("new", "old"):
        sure = table[f"{model}_margin"] = rng.uniform(0.3, 1, rows)
        table[model] = np.where(rng.random(rows) < sure, table["target"], (table["target"] + 1) % 5)
    result = judge(table, task="multiclass")
    assert (result.passed, sorted(result.not_searched)) == (True, ["new_margin", "old_margin"])


def test_stated_features_are_searched_whatever_they_look_like():
    table = unlike().assign(off=lambda t: t.prediction / t.target - 1)
    assert judge(table, columns={"features": ["off"]}).not_searched == {}


def test_a_search_of_nothing_does_not_claim_that_no_group_regressed():
    table = regression_table().drop(columns=["size", "region", "noise"])
    (message,) = [check.message for check in judge(table).checks if check.check == "slices"]
    assert message.startswith("No column could be searched")
