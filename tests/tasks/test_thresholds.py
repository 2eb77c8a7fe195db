"""Thresholds as a number, a share of the rows, a false-positive rate, or one for each model."""

import numpy as np
import polars as pl
import pytest
from sklearn import metrics
from tables import classification_table, judge, measure

import gate
from gate import GateError
from gate.data.table import LocalTable
from gate.inputs.models import Scorer
from gate.tasks.classification.thresholds import cutoffs

TABLE = classification_table(2000)[["target", "prediction", "baseline", "x"]]
Y, NEW, OLD = (TABLE[name].to_numpy() for name in ("target", "prediction", "baseline"))


def recalls(table=TABLE, **policy):
    found = measure(table, "recall", {"min": 0}, **policy)
    return found.value, found.baseline_value


def test_a_share_of_the_rows_does_not_depend_on_the_scale_or_the_order():
    expected = pytest.approx([Y[np.argsort(-scores)[:100]].sum() / Y.sum() for scores in (NEW, OLD)])
    assert recalls(threshold={"top": "5%"}) == expected
    assert recalls(TABLE.assign(prediction=NEW**40)[::-1], threshold={"top": 0.05}) == expected


@pytest.mark.parametrize("weights", [np.ones(2000), np.arange(2000) % 4])
def test_a_false_positive_rate_is_a_point_of_the_roc_curve(weights):
    curves = [metrics.roc_curve(Y, scores, sample_weight=weights, drop_intermediate=False) for scores in (NEW, OLD)]
    found = recalls(TABLE.assign(w=weights), threshold={"fpr": "3%"}, columns={"weight": "w"})
    assert found == pytest.approx([tpr[fpr <= 0.03].max() for fpr, tpr, _ in curves])


@pytest.mark.parametrize("digits", [1, 3, 17])
def test_the_cutoff_is_exact_across_batches_and_never_splits_a_tie(digits):
    scores = (np.random.default_rng(digits).random(150_000) ** 9).round(digits)
    table = LocalTable.of("t", pl.DataFrame({"p": scores}))
    (found,) = cutoffs(table, ["p"], lambda batch: ([batch["p"].to_numpy()], np.ones(len(batch))), 0.02)
    assert found.threshold == np.sort(scores)[-3001]
    assert (found.above, found.tied) == pytest.approx(
        [np.mean(scores > found.threshold), np.mean(scores == found.threshold)]
    )


def test_ties_count_against_the_candidate_and_never_against_the_baseline():
    assert recalls(TABLE.assign(prediction=NEW.clip(0, 0.6)), threshold={"top": "5%"})[0] == 0
    with pytest.raises(GateError, match="the baseline cannot flag 5%"):
        recalls(TABLE.assign(baseline=OLD.clip(0, 0.6)), threshold={"top": "5%"})


def test_a_threshold_for_each_model():
    expected = metrics.recall_score(Y, NEW > 0.3), metrics.recall_score(Y, OLD > 0.8)
    assert recalls(threshold={"candidate": 0.3, "baseline": "80%"}) == pytest.approx(expected)


@pytest.mark.parametrize(("label", "positive"), [("yes", None), ("no", None), ("no", "yes")])
def test_a_fitted_model_keeps_its_own_threshold_unless_the_policy_has_one(label, positive):
    table, scores = {"target": np.where(Y, "yes", "no"), "p": NEW.round(1)}, NEW.round(1)
    says_yes = scores >= 0.75 if label == "yes" else 1 - scores < 0.75
    labels = np.where(says_yes, "yes", "no")
    decide = lambda f: f["p"].map(dict(zip(scores, labels, strict=True)))  # noqa: E731
    model = Scorer(lambda f: np.c_[1 - f["p"], f["p"]], ["p"], classes=["no", "yes"], decide=decide)
    options = {"model": model, "positive": positive, "mlflow": False, "report": False, "out": None}
    policy = {"checks": {"accuracy": {"min": 0}}}
    assert gate.check(table, policy=policy, **options).checks[0].value == pytest.approx(np.mean(says_yes == Y))
    stated = policy | {"threshold": 0.45, "positive": "yes"}
    assert gate.check(table, policy=stated, **options).checks[0].value == pytest.approx(np.mean((scores > 0.45) == Y))


@pytest.mark.parametrize(
    ("threshold", "table", "words"),
    [
        ({"top": 5}, TABLE, r"threshold\.top: 5 is out of range.*5%"),
        ("high", TABLE, "threshold: expected a number"),
        ({"top": 0.1, "fpr": 0.1}, TABLE, "unknown key"),
        ({"tpo": 0.1}, TABLE, "Did you mean 'top'"),
        ({"candidate": 0.1}, TABLE, "baseline has no threshold"),
        ({"top": 0.1}, TABLE.assign(baseline=(OLD > 0.5) * 1), "only labels"),
        ({"top": 0.1}, TABLE.assign(prediction=[np.nan, *NEW[1:]]), "empty or NaN"),
        (0.2, {"target": np.where(Y, "b", "a"), "prediction": np.c_[1 - NEW, NEW]}, "--positive"),
    ],
)
def test_a_threshold_that_cannot_be_applied_is_refused(threshold, table, words):
    with pytest.raises(GateError, match=words):
        judge(table, threshold=threshold)
