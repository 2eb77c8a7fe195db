import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from statsmodels.stats.contingency_tables import mcnemar
from tables import classification_table, judge, measure

import gate

ANY = {"min": 0}
PATTERNS = {"prediction": "new_*", "baseline": "old_*"}
LABELS = {"prediction": "label_new", "baseline": "label_old"}


def values(table, names, **policy):
    return {check.check: check.value for check in judge(table, dict.fromkeys(names, ANY), **policy).checks}


@pytest.mark.parametrize("weighted", [False, True])
def test_binary_metrics_equal_scikit_learn(weighted):
    table = classification_table(600).assign(prediction=lambda t: t.prediction.round(2), w=lambda t: t.x.abs())
    y, score, how = table.target, table.prediction, {"sample_weight": table.w if weighted else None}
    expected = {
        "loss": metrics.log_loss(y, score, **how),
        "log_loss": metrics.log_loss(y, score, **how),
        "brier": metrics.brier_score_loss(y, score, **how),
        "accuracy": metrics.accuracy_score(y, score > 0.5, **how),
        "precision": metrics.precision_score(y, score > 0.5, **how),
        "recall": metrics.recall_score(y, score > 0.5, **how),
        "f1": metrics.f1_score(y, score > 0.5, **how),
        "kappa": metrics.cohen_kappa_score(y, score > 0.5, **how),
        "roc_auc": metrics.roc_auc_score(y, score, **how),
        "pr_auc": metrics.average_precision_score(y, score, **how),
    }
    assert values(table, expected, columns={"weight": "w"} if weighted else {}) == pytest.approx(expected)


def test_multiclass_metrics_equal_scikit_learn():
    table = classification_table(600, classes=4)
    y, scores, label = table.target, table.filter(regex="^new_").to_numpy(), table.label_new
    of_labels = {
        "accuracy": metrics.accuracy_score(y, label),
        "precision": metrics.precision_score(y, label, average="macro"),
        "recall": metrics.recall_score(y, label, average="macro"),
        "f1": metrics.f1_score(y, label, average="macro"),
    }
    expected = of_labels | {
        "log_loss": metrics.log_loss(y, scores),
        "brier": metrics.brier_score_loss(y, scores),
        "roc_auc": metrics.roc_auc_score(y, scores, multi_class="ovr"),
        "pr_auc": metrics.average_precision_score(y, scores),
    }
    assert values(table, expected, **PATTERNS) == pytest.approx(expected)
    assert values(table, of_labels, task="multiclass", **LABELS) == pytest.approx(of_labels)
    one = measure(table, "recall", ANY | {"class": 2}, **PATTERNS)
    assert one.value == pytest.approx(metrics.recall_score(y, label, average=None)[2])


@pytest.mark.parametrize(
    ("check", "outside"),
    [
        ("roc_auc", metrics.roc_auc_score),
        ("pr_auc", metrics.average_precision_score),
        ("f1", lambda y, score: metrics.f1_score(y, score > 0.5)),
        ("precision", lambda y, score: metrics.precision_score(y, score > 0.5)),
        ("kappa", lambda y, score: metrics.cohen_kappa_score(y, score > 0.5)),
    ],
)
def test_intervals_agree_with_the_jackknife(check, outside):
    table = classification_table(150)
    y, score = table.target.to_numpy(), table.prediction.to_numpy()
    left_out = [outside(np.delete(y, row), np.delete(score, row)) for row in range(150)]
    found = measure(table, check, ANY)
    assert found.value - found.interval[0] == pytest.approx(1.976 * np.std(left_out) * np.sqrt(149), rel=0.05)


def test_negative_flips_are_tested_as_mcnemar_does():
    table = classification_table(classes=5)
    flips = pd.crosstab(table.label_old == table.target, table.label_new == table.target)
    found = measure(table, "worse_share", {"min_p_value": 0.05}, task="multiclass", **LABELS)
    assert (found.details["worse_rows"], found.details["improved_rows"]) == (flips[False][True], flips[True][False])
    assert found.p_value == pytest.approx(mcnemar(flips, exact=True).pvalue)


def test_calibration_is_the_expected_calibration_error():
    table = classification_table(sharpen=2)
    gaps = (table.target - table.prediction).groupby((table.prediction * 10).astype(int)).sum()
    found = measure(table, "calibration", {"min_p_value": 0.01})
    assert (found.value, found.status) == (pytest.approx(gaps.abs().sum() / len(table)), "fail")
    assert measure(classification_table(), "calibration", {"min_p_value": 0.01}).status == "pass"


@pytest.mark.parametrize(("classes", "columns"), [(2, {}), (2, PATTERNS), (4, PATTERNS)])
def test_the_default_passes_an_equal_model_and_blocks_an_overconfident_one(classes, columns):
    assert judge(classification_table(classes=classes), **columns).passed
    assert not judge(classification_table(classes=classes, sharpen=2), **columns).passed


def test_the_default_for_labels_finds_a_broken_group():
    table = classification_table(classes=4)[["target", "x", "label_new", "label_old"]]
    assert judge(table, task="multiclass", **LABELS).passed
    table.loc[table.x > 1.3, "label_new"] = (table.target + 1) % 4
    result = judge(table, task="multiclass", **LABELS)
    assert (result.verdict, list(result.slices[0].where)) == ("fail", ["x"])


def test_without_a_baseline_a_model_must_beat_chance():
    table = classification_table()[["target", "prediction", "label_new"]]
    shuffled = table.assign(target=table.target.to_numpy()[::-1])
    assert [judge(t).passed for t in (table, shuffled)] == [True, False]
    assert [judge(t, prediction="label_new").passed for t in (table, table.assign(label_new=1))] == [True, False]


def test_the_positive_label_must_be_stated_unless_it_is_obvious():
    table = classification_table(300)
    expected = judge(table).mean_loss
    named = table.assign(target=table.target.map({1: "fraud", 0: "ok"}))
    with pytest.raises(gate.GateError, match="positive"):
        judge(named)
    assert judge(named, positive="fraud").mean_loss == expected
    for spelt in (
        table.target == 1,
        table.target * 1.0,
        table.target.map({1: "True", 0: "False"}),
        table.target * 2 - 1,
    ):
        assert judge(table.assign(target=spelt), task="binary").mean_loss == expected


def test_probabilities_that_are_nearly_valid_are_accepted():
    table = classification_table(300, classes=3)
    table.loc[0, ["new_0", "new_1", "new_2"]] = [1.00001, 0, 0]
    table.loc[1:, "new_0"] += 2e-5
    assert np.isfinite(judge(table, **PATTERNS).mean_loss)


@pytest.mark.parametrize(
    ("change", "cause"),
    [(np.log, "outputs: logits"), (lambda p: p * 100, "Percentages"), (lambda p: p * 0.8, "sum to 1")],
)
def test_what_is_no_probability_is_refused_by_name(change, cause):
    table = classification_table(100, classes=3)
    table[["new_0", "new_1", "new_2"]] = change(table[["new_0", "new_1", "new_2"]])
    with pytest.raises(gate.GateError, match=cause):
        judge(table, **PATTERNS)


def test_labels_match_however_they_are_spelt_but_not_across_codings():
    table = classification_table(300, classes=3)
    expected = judge(table, task="multiclass", **LABELS).mean_loss
    names = np.array(["cat", "dog", "NA"])
    named = table.assign(target=names[table.target], label_new=np.char.upper(names[table.label_new]))
    assert judge(named, prediction="label_new").mean_loss == expected
    assert judge(table.assign(label_new=table.label_new * 1.0), task="multiclass", **LABELS).mean_loss == expected
    with pytest.raises(gate.GateError, match="no label is in both"):
        judge(named, task="multiclass", **LABELS)


def test_a_class_without_a_probability_column_is_refused():
    with pytest.raises(gate.GateError, match="holds 2, but the model's classes are 0, 1"):
        judge(classification_table(100, classes=3).drop(columns="new_2"), task="multiclass", prediction="new_*")


def test_a_baseline_of_labels_is_not_charged_an_infinite_log_loss():
    result = judge(classification_table(), baseline="label_old")
    assert (result.loss, result.passed) == ("zero_one", True)


def test_a_check_that_makes_no_sense_says_so():
    with pytest.raises(gate.GateError, match="'calibration' needs probabilities, or each label's"):
        judge(classification_table(100), {"calibration": {"max": 0.1}}, **LABELS)


def test_the_task_is_inferred_only_without_doubt():
    table = classification_table(300, classes=4)
    assert judge(classification_table(300)).task == "binary"
    assert judge(table, **PATTERNS).task == "multiclass"
    assert judge(table, prediction="x", allow_no_baseline=True).task == "regression"
    with pytest.raises(gate.GateError, match="--task regression or --task multiclass"):
        judge(table, **LABELS)


def test_a_stray_label_does_not_turn_a_classifier_into_a_regression():
    table = classification_table(300)
    with pytest.raises(gate.GateError, match="could be a probability, but 'target' holds 0, 1, -1"):
        judge(table.assign(target=table.target.mask(table.index == 0, -1)))


def test_a_model_that_collapsed_to_zero_is_blocked():
    rng = np.random.default_rng(0)
    chance = rng.uniform(0, 0.04, 5000)
    assert judge({"target": rng.random(5000) < chance, "prediction": chance * 0, "baseline": chance}).verdict == "fail"


def test_the_loss_of_one_of_many_classes_is_blocked_and_named():
    rng = np.random.default_rng(0)
    target = np.where(np.arange(10_000) < 60, 99, rng.integers(0, 60, 10_000))
    new, old = (np.where(rng.random(10_000) < 0.8, target, rng.integers(0, 60, 10_000)) for _ in range(2))
    table = {"target": target, "prediction": new, "baseline": old}
    assert {check.status for check in judge(table, task="multiclass").checks if check.check == "classes"} == {"pass"}
    result = judge(table | {"prediction": np.where(new == 99, 0, new)}, task="multiclass")
    assert (result.by_urgency[0].status, "class '99'" in result.by_urgency[0].message) == ("fail", True)
