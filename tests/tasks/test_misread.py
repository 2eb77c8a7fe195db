"""Tables whose values show that a column does not mean what it seems to, beside honest ones that look like them."""

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from tables import classification_table, judge, regression_table

from gate import GateError
from gate.data.table import LocalTable

LOOSE = {"loss": {"max": 1e9}}
FOUR = classification_table(1500, classes=4)
Y, P = FOUR["target"].to_numpy(), FOUR.filter(regex="^old").to_numpy()
WORDS = np.array(["ant", "bee", "cat", "dog"])


@pytest.fixture(autouse=True)
def _passes_can_be_sent_to_spark(monkeypatch):
    fold = LocalTable.fold
    monkeypatch.setattr(LocalTable, "fold", lambda table, *parts: cloudpickle.dumps(parts) and fold(table, *parts))


@pytest.mark.parametrize("form", ["${}", "{} kg", "{}%", "0:{}:00", "PT{}M", "USD {}", "{} days", "0{}/02/2024"])
def test_text_with_numbers_is_no_class_unasked(form):
    table = {"target": [form.format(n + 1) for n in Y], "prediction": [form.format(n + 1) for n in P.argmax(1)]}
    with pytest.raises(GateError, match="--task multiclass"):
        judge(table, LOOSE)
    assert judge(table, LOOSE, task="multiclass").task == "multiclass"


@pytest.mark.parametrize("form", ["LABEL_{}", "n0144{}", "type-{}"])
def test_names_that_end_in_a_number_are_classes(form):
    assert judge({"target": [*map(form.format, Y)], "prediction": [*map(form.format, Y)]}, LOOSE).task == "multiclass"


def test_dates_are_judged_in_days():
    day = np.datetime64("2026-01-01") + np.arange(300)
    table = pd.DataFrame({"target": day, "prediction": day + 9, "baseline": day - np.arange(300) % 3})
    table.to_csv("t.csv", index=False)
    for data in (table, "t.csv"):
        result = judge(data)
        assert (result.task, result.verdict) == ("regression", "fail")
        assert measure_mae(data) == (9, 1)
    with pytest.raises(GateError, match="'baseline' does not"):
        judge(table.assign(baseline=3.5))


def measure_mae(data):
    (found,) = judge(data, {"mae": {"max": 99}}).checks
    return found.value, found.baseline_value


@pytest.mark.parametrize(("padding", "every"), [(-100, 50), (-1, 50), (255, 50), ("<pad>", 2)])
def test_a_label_that_is_never_predicted_may_be_padding(padding, every):
    labels = WORDS if isinstance(padding, str) else np.arange(4)
    target = np.where(np.arange(len(Y)) % every, labels[Y], padding)
    table = {"target": target, "prediction": labels[P.argmax(1)], "baseline": labels[P.argmax(1)]}
    with pytest.raises(GateError, match=f"`ignore: {padding}`"):
        judge(table, LOOSE, task="multiclass")
    assert judge(table, LOOSE, task="multiclass", ignore=padding).rows == (target != padding).sum()
    assert judge(table, LOOSE, task="multiclass", ignore=[]).rows == len(Y)


def test_padding_that_was_copied_into_the_predictions_is_no_right_answer():
    table = {name: np.where(np.arange(len(Y)) % 2, y, -100) for name, y in (("target", Y), ("prediction", P.argmax(1)))}
    with pytest.raises(GateError, match="`ignore: -100`"):
        judge(table, LOOSE, task="multiclass")
    assert judge({"target": Y - 2, "prediction": P.argmax(1) - 2}, LOOSE, task="multiclass").rows == len(Y)


def test_a_rare_class_that_is_never_predicted_is_a_class():
    table = {"target": np.where(np.arange(len(Y)) % 20, Y, 4), "prediction": P.argmax(1)}
    assert judge(table, LOOSE, task="multiclass").rows == len(Y)


@pytest.mark.parametrize("order", [[1, 0, 2, 3], [1, 2, 3, 0], [3, 2, 1, 0]])
@pytest.mark.parametrize("labels", [WORDS, np.arange(4)])
def test_columns_in_another_order_are_refused_unless_only_the_candidate_has_it(order, labels):
    table = {"target": labels[Y], "prediction": P[:, order], "baseline": P[:, order]}
    with pytest.raises(GateError, match="`classes`"):
        judge(table, LOOSE)
    sound = judge(table | {"baseline": P})
    assert sound.verdict == "fail"
    assert judge(table, LOOSE, classes=labels[order].tolist()).mean_loss == pytest.approx(sound.baseline_mean_loss)


@pytest.mark.parametrize("seed", range(5))
def test_a_weak_or_reweighted_model_is_not_taken_for_one_in_another_order(seed):
    rng = np.random.default_rng(seed)
    for scores in (rng.random(P.shape), P**0.1 * [50, 1, 1, 0.1], P**8):
        judge({"target": WORDS[Y], "prediction": scores / scores.sum(1, keepdims=True)}, LOOSE)


def test_the_score_of_the_predicted_label_is_refused():
    table = classification_table(2000)[["target", "prediction", "baseline"]]
    folded = table.assign(**{name: np.maximum(table[name], 1 - table[name]) for name in ("prediction", "baseline")})
    with pytest.raises(GateError, match="whichever label was predicted"):
        judge(folded)
    assert judge(folded, LOOSE, outputs="probabilities").passed
    assert judge(table.assign(prediction=folded["prediction"])).verdict == "fail"
    assert judge(table[table["baseline"] > 0.5], LOOSE).passed  # never below a half, and rightly so


@pytest.mark.parametrize(
    ("table", "options", "name"),
    [
        (regression_table(500).rename(columns={"baseline": "v1"}), {}, "v1"),
        (regression_table(500, scale=3).rename(columns={"baseline": "v1"}), {}, "v1"),
        (classification_table(900)[["target", "prediction", "new_0", "old_1"]], {}, "old_1"),
        (FOUR[["target", "label_new", "label_old"]], {"prediction": "label_new", "task": "multiclass"}, "label_old"),
        (FOUR, {"prediction": "new_*"}, r"old_\*"),
        ({"target": Y, "prediction": P * 0.5 + 0.125, "v1": P}, {}, "v1"),
    ],
)
def test_a_column_that_predicts_as_well_as_the_candidate_may_be_the_baseline(table, options, name):
    with pytest.raises(GateError, match=f"Is '{name}' the baseline"):
        judge(table, **options)
    assert judge(table, allow_no_baseline=True, **options).verdict != "error"
    assert judge(table, LOOSE, **options).passed


def test_strong_features_and_copies_are_no_baseline():
    rng = np.random.default_rng(0)
    table = regression_table(2000).drop(columns="baseline")
    y, p = table["target"], table["prediction"]
    table = table.assign(cents=100 * y, quote=y + rng.normal(0, 2, 2000), again=y, same=p, rounded=p.round(), low=p - 2)
    assert judge(table).passed
    price = 100 + rng.normal(size=2001).cumsum()
    drift = rng.normal(0, 0.3, 2000)
    price[1:] += drift.cumsum()
    assert judge({"target": price[1:], "yesterday": price[:-1], "prediction": price[:-1] + drift}).passed


def test_a_value_of_one_row_stays_out_of_the_message():
    with pytest.raises(GateError, match="1 rare value") as caught:
        judge({"target": ["ann@example.com", *WORDS[Y[1:]]], **dict(zip(WORDS, P.T, strict=True))}, prediction="*")
    assert "ann@" not in str(caught.value)
    assert caught.value.private == ["ann@example.com"]
