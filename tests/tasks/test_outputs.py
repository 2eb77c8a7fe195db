"""A classifier's outputs, in each form in which they are saved, against scikit-learn's metrics."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn import metrics
from tables import classification_table, judge, measure

from gate import GateError
from gate.tasks.classification.digest import digest_of

TABLE = classification_table(400, classes=4)
Y, NEW, OLD = TABLE["target"].to_numpy(), TABLE.filter(regex="^new").to_numpy(), TABLE.filter(regex="^old").to_numpy()
NAMES = ["west", "east", "south", "north"]
LOSSES = pytest.approx([metrics.log_loss(Y, NEW), metrics.log_loss(Y, OLD)], rel=1e-6)


def losses(data, **policy):
    result = judge(data, {"loss": {"max": 99}}, **policy)
    return [result.mean_loss, result.baseline_mean_loss]


def lists(target=Y, new=NEW, old=OLD):
    return pd.DataFrame({"target": target, "prediction": list(new), "baseline": list(old)})


@pytest.mark.parametrize("form", [list, np.ndarray.tolist, lambda p: list(p.astype("f4"))])
def test_lists_give_the_same_in_every_file(form):
    table = lists(Y, form(NEW), form(OLD))
    table.to_parquet("t.parquet")
    table.to_csv("t.csv", index=False)
    table.to_json("t.jsonl", orient="records", lines=True)
    assert all(losses(data) == LOSSES for data in (table, "t.parquet", "t.csv", "t.jsonl"))


def test_numpy_files():
    for name, array in {"y": Y, "new": NEW, "old": OLD}.items():
        np.save(name, array)
    np.savez_compressed("all.npz", target=Y, prediction=NEW, baseline=OLD)
    assert losses(None, target="y.npy", prediction=Path("new.npy"), baseline="all.npz#baseline") == LOSSES
    assert losses(TABLE[["target", "x"]], prediction="new.npy", baseline_from="old.npy") == LOSSES
    assert losses("all.npz") == LOSSES
    np.save("objects", np.array([{}] * 400))
    np.savez("objects", np.array([{}] * 400))
    np.save("short", NEW[:9])
    for name, words in [
        ("all.npz", "Name one, as in all.npz#target"),
        ("all.npz#logits", "no array 'logits'"),
        ("objects.npy", "Cannot read objects.npy"),
        ("objects.npz", "Cannot read objects.npz"),
        ("absent.npy", "Cannot read absent.npy"),
        ("short.npy", "9 values for 400 rows"),
    ]:
        with pytest.raises(GateError, match=words):
            losses(TABLE, prediction=name)


def test_logits_of_any_size_beside_a_baseline_that_was_saved_after_its_softmax():
    assert losses(lists(Y, np.log(NEW) + 900, np.log(OLD) - 900), outputs="logits") == LOSSES
    assert losses(lists(Y, np.log(NEW), OLD), outputs="logits") == LOSSES
    with pytest.raises(GateError, match="outputs: logits"):
        losses(lists(Y, np.log(NEW), OLD))


def test_one_logit_for_a_binary_model():
    table = classification_table(400)[["target", "prediction", "baseline"]]
    assert losses(table.assign(prediction=logit(table["prediction"])), outputs="logits") == pytest.approx(losses(table))


@pytest.mark.parametrize("classes", [NAMES, "config.json"])
@pytest.mark.parametrize("target", [Y, np.array(NAMES)[Y]])
def test_stated_classes_name_the_columns_and_the_numbered_labels(classes, target):
    Path("config.json").write_text(json.dumps({"id2label": {str(i): NAMES[i] for i in (3, 0, 1, 2)}}))
    assert losses(lists(target), classes=classes) == LOSSES
    assert losses(TABLE.assign(target=target), classes=classes, prediction="new_*", baseline="old_*") == LOSSES
    labels = {"target": target, "prediction": [f"LABEL_{n}" for n in NEW.argmax(1)]}
    found = measure(labels, "recall", {"class": "south", "min": 0}, classes=classes)
    assert found.value == pytest.approx(metrics.recall_score(Y == 2, NEW.argmax(1) == 2))


@pytest.mark.parametrize(
    ("table", "policy", "words"),
    [
        (lists(new=[*NEW[:-1], NEW[-1, :3]]), {}, "not a list of 4 finite numbers in 1 row: row 400"),
        (lists(new=[None, *NEW[1:]]), {}, "not a list of 4 finite numbers in 1 row: row 1"),
        (lists(new=[NEW[0] * np.nan, *NEW[1:]]), {"outputs": "logits"}, "finite numbers in 1 row"),
        (lists(old=OLD[:, :3]), {}, "3 columns, and the target 4"),
        (lists(), {"classes": NAMES[:3]}, "holds 3, but the model's classes"),
        (lists(), {"classes": [*NAMES, "up"]}, "4 numbers for the 5 classes"),
        (lists(), {"classes": ["a", "a", "b", "c"]}, "listed twice"),
        (lists(), {"classes": "absent.json"}, "cannot read absent.json"),
        (lists(), {"task": "regression", "ignore": -100}, "for classifiers"),
    ],
)
def test_bad_outputs_are_refused(table, policy, words):
    with pytest.raises(GateError, match=words):
        losses(table, **policy)


def test_ignored_rows_are_left_out_whatever_was_predicted_for_them():
    padding = pd.DataFrame({"target": [-100] * 50, "prediction": None, "baseline": [[9.0] * 4] * 50})
    table = pd.concat([lists(), padding])
    assert losses(table, ignore=-100) == LOSSES
    assert "Left out 50 rows with a label to ignore." in judge(table, ignore=-100).notes


def test_a_pattern_passes_over_what_is_no_class():
    named = {"truth": np.array(NAMES)[Y], "share": np.linspace(0, 1, 400), "city": ["Oslo"] * 400}
    expected = pytest.approx(metrics.log_loss(Y, NEW))
    assert losses(named | dict(zip(NAMES, NEW.T, strict=True)), prediction="*")[0] == expected
    table = named | {".pred_class": named["truth"]} | {f".pred_{n}": p for n, p in zip(NAMES, NEW.T, strict=True)}
    assert losses(table, prediction=".pred_*", out="out")[0] == expected
    assert ".pred_class" not in pd.read_csv("out/samples/worst.csv")
    seen = pd.DataFrame(table)[Y < 3]  # a class that the target lacks still counts
    assert losses(seen, prediction=".pred_*")[0] == pytest.approx(
        metrics.log_loss(Y[Y < 3], NEW[Y < 3], labels=range(4))
    )


def test_top_k_accuracy():
    found = measure(lists(), "accuracy", {"k": 2, "min": 0})
    expected = [metrics.top_k_accuracy_score(Y, scores, k=2) for scores in (NEW, OLD)]
    assert [found.value, found.baseline_value] == pytest.approx(expected)
    assert measure(lists(new=NEW * 0 + 0.25), "accuracy", {"k": 2, "min": 0}).value == pytest.approx(np.mean(Y < 2))
    for table, k, words in ((lists(), 4, "always 100%"), (lists(old=OLD.argmax(1)), 2, "only labels")):
        with pytest.raises(GateError, match=words):
            measure(table, "accuracy", {"k": k, "min": 0}, task="multiclass")


def test_a_label_with_its_confidence_is_as_calibrated_as_the_probabilities_are():
    rule, task = {"max": 1}, {"task": "multiclass"}
    expected = measure(lists(), "calibration", rule)
    new = pd.DataFrame({"id": range(400), "target": Y, "new": NEW.argmax(1), "score": NEW.max(1)})
    old = new.assign(new=OLD.argmax(1), score=OLD.max(1))
    both = new.rename(columns={"score": "new_confidence"}).assign(old=old["new"], old_confidence=old["score"])
    for found in (
        measure(both, "calibration", rule, **task),
        measure(new, "calibration", rule, baseline_from=old, columns={"confidence": "score"}, **task),
    ):
        assert (found.value, found.baseline_value) == pytest.approx((expected.value, expected.baseline_value))
    with pytest.raises(GateError, match=r"columns\.confidence"):
        measure(new, "calibration", rule, **task)


@pytest.mark.parametrize("logits", [False, True])
@pytest.mark.parametrize("as_lists", [False, True])
def test_a_digest_of_many_classes_gives_what_the_whole_matrix_gives(monkeypatch, as_lists, logits):
    table = classification_table(300, classes=12)
    target, new, old = table["target"], *(table.filter(regex=f"^{name}").to_numpy() for name in ("new", "old"))
    options = {"outputs": "logits"} if logits else {}
    options |= {} if as_lists else {"prediction": "new_*", "baseline": "old_*"}
    checks = {name: {"max": 1} for name in ("log_loss", "brier", "accuracy", "calibration", "f1")}
    checks |= {"accuracy": {"k": 3, "max": 1}} if as_lists else {}

    def values(new):
        scores = [np.log(one) if logits else one for one in (new, old)]
        data = lists(target, *scores) if as_lists else table.copy()
        if not as_lists:
            data[[f"{name}_{n}" for name in ("new", "old") for n in range(12)]] = np.hstack(scores)
        result = judge(data, checks, out="out", **options)
        shown = pd.read_csv("out/samples/worst.csv")
        return [(c.value, c.baseline_value) for c in result.checks], result.columns, shown.to_csv(float_format="%.6g")

    whole = values(new)
    for name, limit in {"_FEWEST_CLASSES": 3, "_FEWEST_CELLS": 0, "_BLOCK_CELLS": 1500}.items():
        monkeypatch.setattr(f"gate.tasks.classification.wide.{name}", limit)
    monkeypatch.setattr("gate.tasks.classification.task.digest_of", None)
    assert values(new) == whole
    with pytest.raises(GateError, match="not a list of 12 finite numbers in 1 row: row 6"):
        values(np.where(np.arange(300)[:, None] * 12 + np.arange(12) == 67, np.nan, new))
    first = lists(target, new, old).drop(columns="baseline")
    assert judge(first).mean_loss == pytest.approx(metrics.log_loss(target, new))
    if as_lists:
        with pytest.raises(GateError, match="`classes`"):
            judge(lists(target, new, np.roll(old, 1, axis=1)), checks)
    monkeypatch.setattr("gate.tasks.classification.task.digest_of", digest_of)
    with pytest.raises(GateError, match="Is 'v1' the baseline"):
        judge(first.assign(v1=list(old)))
