import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import log_loss
from tables import classification_table, judge, measure, regression_table

import gate
from gate.data import table as tables

pytestmark = pytest.mark.usefixtures("own_registry")
ANY = {"loss": {"max": 1e9}}


@pytest.mark.parametrize("per_row", [False, True])
def test_a_copy_of_a_built_in_loss_gives_its_intervals_segments_and_slices(per_row):
    gate.loss(lambda y, p: abs(y - p), name="mine", per_row=per_row)
    table, policy = regression_table(broken=3), {"task": "regression", "segments": [{"by": "region"}]}
    rules = {"loss": {"max_increase": "2%"}, "slices": {"max_increase": "20%"}, "bias": {"max": 1}}
    own, built_in = judge(table, rules, loss="mine", **policy), judge(table, rules, loss="absolute", **policy)
    assert (own.loss, own.verdict, own.slices[0].where) == ("mine", "fail", {"region": "north"})
    assert (own.checks, own.slices) == (built_in.checks, built_in.slices)


def test_further_parameters_are_columns_that_stay_features_and_the_report_is_made():
    @gate.loss
    def shortfall(target, prediction, region, unused=3):
        prediction -= target  # its own copy
        return np.abs(prediction) * np.where(region == "north", 2, 1)

    table = regression_table(broken=3)
    result = gate.check(table, policy={"task": "regression", "loss": "shortfall"}, mlflow=False)
    assert result.mean_loss == pytest.approx(shortfall(table.target, table.prediction.copy(), table.region).mean())
    assert result.slices[0].where == {"region": "north"}
    assert not any("crashed" in note for note in result.notes)
    assert "shortfall" in Path("gate-report/report.html").read_text(encoding="utf-8")


def test_what_each_kind_of_classifier_hands_over():
    gate.loss(lambda y, p: -np.log(np.where(y == 1, p, 1 - p)), name="two")
    gate.loss(lambda y, p: -np.log(p[y]), name="many", per_row=True)
    gate.loss(lambda y, p: (y == 12) & (p != 12), name="labels")
    two = classification_table()[["target", "prediction", "baseline"]]
    named = two.assign(target=np.where(two.target, "churned", "stayed"))
    found = judge(named, ANY, task="binary", positive="churned", loss="two")
    assert found.mean_loss == pytest.approx(log_loss(two.target, two.prediction))

    many = classification_table(classes=3)
    found = judge(many, ANY, task="multiclass", loss="many", prediction="new_*", baseline="old_*")
    assert found.mean_loss == pytest.approx(log_loss(many.target, many.filter(regex="^new_")))
    labels = many[["target", "label_new"]] + 10
    found = judge(labels, ANY, task="multiclass", loss="labels", prediction="label_new")
    assert found.mean_loss == pytest.approx(((labels.target == 12) & (labels.label_new != 12)).mean())


def test_a_metric_is_a_check_with_the_paired_t_test():
    @gate.metric(higher_is_better=True)
    def close(target, prediction):
        return np.abs(target - prediction) < 1

    table = regression_table(scale=1.2)
    new, old = (close(table.target, table[model]).astype(float) for model in ("prediction", "baseline"))
    found = measure(table, "close", {"min_p_value": 0.01})
    assert (found.status, found.value) == ("fail", pytest.approx(new.mean()))
    assert found.p_value == pytest.approx(stats.ttest_rel(new, old).pvalue)
    assert measure(table, "close", {"min_p_value": 0.01}, prediction="baseline", baseline="prediction").status == "pass"


def test_a_ratio_is_that_of_the_sums():
    gate.metric(lambda y, p: (np.abs(y - p), np.abs(y)), name="my_wape", ratio=True)
    own, built_in = judge(regression_table(), {"my_wape": {"max": 1}, "wape": {"max": 1}}).checks[::-1]
    assert (own.value, own.interval, own.change_interval) == (
        built_in.value,
        built_in.interval,
        built_in.change_interval,
    )


def test_a_metric_without_a_direction_needs_a_limit():
    gate.metric(lambda y, p: y - p, name="signed")
    with pytest.raises(gate.GateError, match="higher or lower"):
        measure(regression_table(50), "signed", {"min_p_value": 0.01})


def test_strings_need_no_task_and_each_row_is_worked_out_once(monkeypatch):
    calls = []

    @gate.loss(per_row=True)
    def length_gap(reference, answer):
        calls.append(answer)
        return abs(len(reference) - len(answer))

    monkeypatch.setattr(tables, "batch_rows", lambda _: 1000)
    rows = pd.DataFrame({"target": ["abc", "de", None] * 1000, "prediction": ["a", None, "x"] * 1000, "baseline": "ab"})
    result = judge(rows, loss="length_gap", missing_target="drop")
    assert (result.verdict, result.mean_loss, result.baseline_mean_loss, result.rows) == ("fail", 2, 0.5, 2000)
    assert len(calls) < 1.1 * 2 * 2000


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (lambda y, p: y - p, {}, r"the loss 'mine' of 'baseline' is negative in \d+ rows: row"),
        (lambda y, p: np.sqrt(y - p), {}, "NaN or infinite"),
        (lambda y, p: None, {"per_row": True}, "NaN or infinite"),
        (lambda y, p: np.abs(y - p).mean(), {}, "a single value for 80 rows.*per_row=True"),
        (lambda y, p: np.abs(y[:, None] - p), {}, r"shape \(80, 80\)"),
        (lambda y, p: "bad", {"per_row": True}, "something else"),
        (lambda y, p: max(y - p, 0), {}, r"raised ValueError in test_user_defined.py, line \d+.*per_row=True"),
        (lambda y, p: sys.exit(0), {}, "raised SystemExit"),
        (lambda y, p: np.abs(y - p) / y.std(), {}, "that row alone"),
        (lambda y, p, sise: sise, {}, "takes the column 'sise'.*Did you mean 'size'"),
    ],
)
def test_a_function_that_misbehaves_is_refused(function, options, message):
    gate.loss(function, name="mine", **options)
    with pytest.raises(gate.GateError, match=message):
        judge(regression_table(80), task="regression", loss="mine")


@pytest.mark.parametrize(
    ("register", "message"),
    [
        (lambda: gate.loss(lambda y, p: y), "cannot name a loss"),
        (lambda: gate.loss(lambda y, p: y, name="absolute"), "its own 'absolute'"),
        (lambda: gate.metric(lambda y, p: y, name="slices"), "its own 'slices'"),
        (lambda: gate.loss(lambda row: row, name="mine"), "the target and the prediction"),
        (lambda: gate.loss("mine"), "above a function"),
    ],
)
def test_what_cannot_be_registered(register, message):
    with pytest.raises(gate.GateError, match=message):
        register()


def test_inputs_that_a_function_cannot_be_given():
    gate.loss(lambda y, p: y != p, name="mine")
    gate.metric(lambda y, p: y == p, name="same")
    table = pd.DataFrame({f"{role}_{output}": ["a b", "c"] for role in "ypb" for output in "12"})
    with pytest.raises(gate.GateError, match="the target is one column"):
        judge(table, loss="mine", target="y_*", prediction="p_*", baseline="b_*")
    with pytest.raises(gate.GateError, match="cannot be used with the task text"):
        judge(table, {"same": {"min": 0}}, task="text", target="y_1", prediction="p_1")


def test_a_plugins_exception_stays_out_of_the_log(command):
    Path("my_losses.py").write_text("import gate\n@gate.loss(per_row=True)\ndef mine(y, p):\n    return int(p)\n")
    Path("t.csv").write_text("target,prediction,baseline\na,ann@example.com,b\n")
    Path("gate.yaml").write_text("loss: mine\n")
    assert "`plugins`" in command("check", "t.csv", "--no-mlflow").err
    Path("gate.yaml").write_text("plugins: [my_losses]\nloss: mine\n")
    outcome = command("check", "t.csv", "--no-mlflow")
    assert (outcome.code, "my_losses.py, line 4" in outcome.err, "ann@" in outcome.text) == (2, True, False)
    assert "ann@" in outcome.result["private"][0]
