"""Models of particular kinds: with a threshold of their own, from XGBoost, and from PyTorch."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tables import regression_table

import gate

RNG = np.random.default_rng(0)
X = pd.DataFrame({"amount": RNG.normal(size=3000), "age": RNG.normal(size=3000)})
Y = np.where(RNG.logistic(size=3000) < 1.5 * X["amount"] - 2.5, "fraud", "ok")
RECALL = {"positive": "fraud", "checks": {"recall": {"max_decrease": "5%"}}}
PLAIN = LogisticRegression().fit(X, Y)


def check(table, policy=None, **options):
    policy = policy or {"checks": {"loss": {"max": 1000}}}
    return gate.check(table, policy=policy, mlflow=False, report=False, **{"out": None} | options)


def recall(model):
    return metrics.recall_score(Y, model.predict(X), pos_label="fraud")


class Cautious(LogisticRegression):
    def predict(self, rows):
        return np.where(self.predict_proba(rows)[:, 0] > 0.2, "fraud", "ok")


@pytest.mark.parametrize(
    "model",
    [
        FixedThresholdClassifier(LogisticRegression(), threshold=0.999, pos_label="fraud"),
        FixedThresholdClassifier(LogisticRegression(), threshold=0.8),
        FixedThresholdClassifier(LogisticRegression(), threshold=-0.7, response_method="decision_function"),
        make_pipeline(StandardScaler(), TunedThresholdClassifierCV(LogisticRegression(), cv=2, thresholds=10)),
        Cautious(),
    ],
)
def test_a_models_own_decisions_are_judged(model):
    result = check(X, RECALL, target=Y, model=model.fit(X, Y), baseline_model=PLAIN)
    assert (result.checks[0].value, result.checks[0].baseline_value) == pytest.approx((recall(model), recall(PLAIN)))
    assert result.passed == (recall(model) > recall(PLAIN))


@pytest.mark.mlflow
@pytest.mark.slow
def test_a_logged_model_keeps_its_threshold():
    import mlflow

    model = FixedThresholdClassifier(LogisticRegression(), threshold=0.9, pos_label="fraud").fit(X, Y)
    signature = mlflow.models.infer_signature(X)
    mlflow.sklearn.save_model(model, "m", signature=signature, pip_requirements=[], serialization_format="cloudpickle")
    X.assign(target=Y).to_csv("t.csv", index=False)
    result = check("t.csv", RECALL, model="m", baseline_model=PLAIN)
    assert (result.verdict, result.checks[0].value) == ("fail", pytest.approx(recall(model)))


def test_decisions_that_follow_no_threshold_are_refused_unless_the_policy_has_one():
    model = DummyClassifier(strategy="stratified").fit(X, Y)
    with pytest.raises(gate.GateError, match="no one threshold"):
        check(X, RECALL, target=Y, model=PLAIN, baseline_model=model)
    assert check(X, RECALL | {"threshold": 0.5}, target=Y, model=PLAIN, baseline_model=model).checks


def test_what_a_failing_model_says_reaches_only_the_result():
    with pytest.raises(gate.GateError, match="ValueError") as failure:
        check(regression_table(), model=lambda rows: float("ann@example.org"), out="out")
    assert "ann@" not in str(failure.value) + Path("out/summary.md").read_text()
    assert "ann@" in gate.Result.load("out").private[0]


@pytest.mark.parametrize("columns", [["region", "size"], ["size", "noise"]])
def test_an_xgboost_booster(columns):
    xgboost = pytest.importorskip("xgboost")
    table = regression_table()[["size", "noise", "region", "target"]]
    named = "region" in columns
    rows = table[columns].astype({"region": "category"}) if named else table[columns].to_numpy()
    matrix = xgboost.DMatrix(rows, table["target"], enable_categorical=True)
    booster = xgboost.train({"nthread": 1}, matrix, 5)
    (table if named else table.drop(columns="region")).to_csv("t.csv", index=False)
    expected = metrics.mean_absolute_error(table["target"], booster.predict(matrix))
    assert check("t.csv", model=booster).mean_loss == pytest.approx(expected)


def test_a_torch_module_is_scored_without_dropout_and_left_in_training():
    torch = pytest.importorskip("torch")
    network = torch.nn.Sequential(torch.nn.Linear(2, 8), torch.nn.Dropout(0.5), torch.nn.Linear(8, 3))
    labels = RNG.integers(0, 3, len(X))
    result = check(X, {"outputs": "logits", "checks": {"loss": {"max": 9}}}, target=labels, model=network)
    assert network[1].training
    logits = network.eval()(torch.tensor(X.to_numpy(), dtype=torch.float32))
    expected = torch.nn.functional.cross_entropy(logits, torch.tensor(labels)).item()
    assert result.mean_loss == pytest.approx(expected, rel=1e-5)
