import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

import gate

EXAMPLE = Path(__file__).parents[2] / "examples/price_response.py"
PRICE = np.linspace(10.01, 20, 1000)
TABLE = pd.DataFrame(
    {"price": PRICE, "ratio": PRICE / 15, "shop": "a", "target": 100 - PRICE, "prediction": 99.5 - PRICE}
)


def response(model, table=TABLE, rule=None, **options):
    rule = {"feature": "price", "direction": "decreasing", "max": "10%"} | (rule or {})
    options = {"prediction": "prediction" if "prediction" in table else None, "out": None, "mlflow": False} | options
    return gate.check(table, model=model, policy={"checks": {"response": rule}}, **options).checks[0]


def shares(outcome):
    return outcome.details["flat"], outcome.details["wrong_way"]


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (lambda t: 100 - t.price, (0, 0)),
        (lambda t: 100 + t.price, (0, 1)),
        (lambda t: t.price * 0 + 5, (1, 0)),
        (lambda t: -np.minimum(t.price, 17), (0.3, 0)),  # a rise changes nothing from 17 up
        (lambda t: -t.price + 3 * (t.price > 21), (0, (20 - 21 / 1.1) / 10)),  # a jump that the dearest reach
    ],
)
def test_shares_equal_those_worked_out_by_hand(model, expected):
    outcome = response(model)
    assert shares(outcome) == pytest.approx(expected, abs=0.002)
    assert outcome.status == ("pass" if sum(expected) <= 0.1 else "fail")


def test_direction_tolerance_and_least_change():
    assert response(lambda t: t.price, rule={"direction": "increasing"}).value == 0
    assert response(lambda t: 1000 - t.price, rule={"min_change": "1%"}).value == 1

    def rippled(table):
        return -table.price + 0.15 * np.sin(12 * table.price)

    assert response(rippled).value == 0
    assert response(rippled, rule={"tolerance": 0}).value > 0.1


def test_derived_features_are_recomputed():
    def in_place(table):
        table["ratio"] = table.price / 15

    assert response(lambda t: -t.ratio).value == 1
    assert response(lambda t: -t.ratio, derive=lambda t: t.assign(ratio=t.price / 15)).value == 0
    assert response(lambda t: -t.ratio, derive=in_place).value == 0
    with pytest.raises(gate.GateError, match=r"`derive` failed .*KeyError"):
        response(lambda t: -t.ratio, derive=lambda t: t["target"])


def test_values_that_the_sweep_cannot_move_are_counted_and_left_out():
    table = TABLE.assign(price=np.tile([0, np.nan, -4, 4], 250))
    outcome = response(lambda t: -t.price, table)
    assert (outcome.value, outcome.details["unmoved_rows"]) == (0, 500)


def test_whole_numbers_stay_whole():
    def model(table):
        assert table.price.dtype == "int64"
        return -table.price

    table = TABLE.assign(price=3)
    assert "moves no value" in response(model, table).message
    assert response(model, table, {"change": 1}).status == "pass"


@pytest.mark.parametrize(("positive", "status"), [("buys", "pass"), ("leaves", "fail")])
def test_a_classifier_is_swept_by_the_probability_of_its_positive_label(positive, status):
    buys = np.random.default_rng(0).random(1000) < (21 - PRICE) / 12
    table = pd.DataFrame({"price": PRICE, "target": np.where(buys, "buys", "leaves")})
    model = LogisticRegression().fit(table[["price"]], table.target)
    assert response(model, table, positive=positive).status == status


def test_a_fitted_model_may_use_the_group_column():
    table = TABLE.assign(shop=np.arange(1000) % 50)
    model = LinearRegression().fit(table[["shop", "price"]], table.target)
    rule = {"feature": "price", "direction": "decreasing", "max": 0}
    assert gate.check(
        table, model=model, policy={"columns": {"group": "shop"}, "checks": {"response": rule}}, mlflow=False
    )


def test_the_baseline_model_is_swept_too():
    outcome = response(lambda t: -(t.price // 5), rule={"max_increase": 0.05}, baseline_model=lambda t: -t.price)
    assert (outcome.status, outcome.baseline_value) == ("fail", 0)


@pytest.mark.parametrize(
    ("model", "rule", "words"),
    [
        (None, {}, "--model"),
        (lambda t: -t.price, {"feature": "shop"}, "only numbers"),
        (lambda t: -t.price, {"feature": "target"}, "not among the features"),
        (lambda t: -t.price, {"max_increase": 0.1}, "--baseline-model"),
        (lambda t: t.price.where(t.price < 21), {}, "NaN"),
    ],
)
def test_what_cannot_be_swept_never_passes(model, rule, words):
    outcome = response(model, TABLE.assign(baseline=1.5), rule)
    assert outcome.status == "error"
    assert words in outcome.message


@pytest.mark.slow
def test_the_example_blocks_the_coarse_model_and_passes_the_fine_one():
    results = runpy.run_path(str(EXAMPLE))["main"]()
    coarse, fine = results["coarse"], results["fine"]
    assert [check.check for check in coarse.checks if check.status == "fail"] == ["response"]
    assert "bin the feature more finely" in coarse.next_steps[0]
    assert "plots/response-1-price.svg" in coarse.files
    assert fine.passed


def test_the_example_in_the_docs_passes_only_thanks_to_derive():
    page = (EXAMPLE.parent.parent / "docs/4-reference/explanations.md").read_text(encoding="utf-8")
    code = page.split("```python")[1].split("```")[0]
    exec(code, {})
    with pytest.raises(gate.BreachError):
        exec(code.replace("derive=", "# derive="), {})
