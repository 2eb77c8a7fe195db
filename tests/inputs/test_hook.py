"""`gate.check` with arrays and fitted models."""

import inspect
from dataclasses import fields
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import metrics
from sklearn.linear_model import LinearRegression, LogisticRegression
from tables import classification_table, regression_table

import gate
from gate import GateError
from gate.core.request import Request
from gate.inputs.models import predict

TABLE = regression_table()
Y, NEW, OLD = (TABLE[name] for name in ("target", "prediction", "baseline"))
FEATURES = TABLE[["size", "noise"]]


def check(data=None, policy=None, **options):
    policy = {"checks": {"loss": {"max": 1000}}} | (policy or {})
    return gate.check(data, policy=policy, mlflow=False, report=False, **{"out": None} | options)


def sample_columns(result):
    return list(pd.read_csv(result.out / "samples/worst.csv"))


def test_the_keywords_are_the_requests_fields():
    keywords = inspect.signature(gate.check).parameters
    assert {name: one.default for name, one in keywords.items()} == {
        field.name: field.default for field in fields(Request) if field.name not in ("versions", "reruns_are_versions")
    }


@pytest.mark.parametrize(
    "kind",
    [pd.Series, list, np.asarray, pa.array, pl.from_pandas, pd.Series.to_frame, lambda s: s.to_numpy()[:, None]],
)
@pytest.mark.parametrize("data", [None, FEATURES, FEATURES.to_numpy(), pl.from_pandas(FEATURES), pa.table(FEATURES)])
def test_arrays_give_what_columns_give(kind, data):
    result = check(data, target=kind(Y), prediction=kind(NEW), baseline=kind(OLD))
    assert result.mean_loss == pytest.approx(metrics.mean_absolute_error(Y, NEW))
    assert result.baseline_mean_loss == pytest.approx(metrics.mean_absolute_error(Y, OLD))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"target": Y, "prediction": NEW[::-1]}, "different pandas indexes"),
        ({"data": TABLE[::-1], "prediction": NEW}, "different pandas indexes"),
        ({"target": Y, "prediction": NEW.to_numpy()[:5]}, "5 values for 2,000 rows"),
        ({"target": Y, "prediction": NEW.to_numpy()[None, :]}, "1 values for 2,000 rows"),
        ({"target": Y, "prediction": np.ones((2000, 2))}, "2 columns"),
        ({"target": Y, "prediction": np.ones((2000, 2, 2))}, "shape"),
        ({"target": Y, "prediction": 3.0}, "column's name or an array"),
        ({"target": Y, "prediction": np.array(3.0)}, "column's name or an array"),
        ({"data": TABLE, "target": Path("y.csv")}, "no column 'y.csv'"),
        ({"target": [], "prediction": []}, "no rows"),
        ({"target": [1, 2, 100], "prediction": [1.5, 2, np.nan]}, "empty or NaN"),
        ({"data": TABLE, "prediction": LinearRegression()}, "A model goes in `model`"),
        ({"data": TABLE, "model": LinearRegression()}, "NotFittedError"),
        ({"data": TABLE, "model": 3}, "no model"),
        ({"data": TABLE, "model": lambda frame: [1.0]}, "shape"),
        ({"data": TABLE, "baseline": OLD, "baseline_model": len}, "Keep one"),
        ({"target": Y, "model": len}, "no features"),
        ({"data": TABLE.drop(columns="noise"), "model": LinearRegression().fit(FEATURES, Y)}, "no column 'noise'"),
        ({"data": TABLE, "model": LinearRegression().fit(FEATURES.to_numpy(), Y)}, "2 unnamed columns"),
    ],
)
def test_bad_input_is_refused(options, words):
    with pytest.raises(GateError, match=words):
        check(**options)


def test_a_series_of_the_table_is_that_column_and_old_predictions_are_no_features():
    table = TABLE.rename(columns={"target": "price", "prediction": "y_pred"})
    result = check(table, target=table["price"], prediction=OLD.to_numpy(), out="out")
    assert sample_columns(result)[:4] == ["id", "price", "prediction", "baseline"]
    assert not {"target", "y_pred"} & set(sample_columns(result))


@pytest.mark.parametrize("form", [pd.DataFrame, pl.from_pandas, pa.table])
def test_models_score_the_columns_that_they_were_fitted_on(form):
    new, old = LinearRegression().fit(TABLE[["noise", "size"]], Y), LinearRegression().fit(TABLE[["noise"]], Y)
    result = check(form(TABLE), model=new, baseline_model=old)
    assert result.mean_loss == pytest.approx(metrics.mean_absolute_error(Y, new.predict(TABLE[["noise", "size"]])))
    assert result.baseline_mean_loss == pytest.approx(metrics.mean_absolute_error(Y, old.predict(TABLE[["noise"]])))


@pytest.mark.parametrize("baseline", ["prediction", "Prediction", NEW])
@pytest.mark.parametrize("candidate", [{"prediction": OLD.to_numpy()}, {"model": lambda _: OLD}])
def test_a_new_candidate_never_overwrites_the_column_of_the_baseline(candidate, baseline):
    result = check(TABLE, baseline=baseline, **candidate)
    assert result.mean_loss == pytest.approx(metrics.mean_absolute_error(Y, OLD))
    assert result.baseline_mean_loss == pytest.approx(metrics.mean_absolute_error(Y, NEW))


def test_a_feature_named_y_stays_a_feature_beside_an_array_of_targets():
    places = FEATURES.set_axis(["x", "y"], axis=1)
    assert check(places, target=places.sum(axis=1), model=lambda frame: frame["x"] + frame["y"]).mean_loss == 0


def test_a_function_never_sees_the_target_or_an_excluded_column():
    seen = []
    check(TABLE, {"columns": {"exclude": "noise"}}, model=lambda frame: seen.extend(frame) or frame["size"])
    assert seen == ["size", "region"]


def test_a_named_prediction_is_judged_in_place_of_the_models():
    assert check(TABLE, prediction="prediction", model=len).mean_loss == check(TABLE).mean_loss


def test_a_model_fitted_on_a_matrix():
    model = LinearRegression().fit(FEATURES.to_numpy(), Y)
    expected = pytest.approx(metrics.mean_absolute_error(Y, model.predict(FEATURES.to_numpy())))
    assert check(FEATURES.to_numpy(), target=Y, model=model).mean_loss == expected
    assert check(TABLE, {"columns": {"features": ["size", "noise"]}}, model=model).mean_loss == expected


def test_lightgbm_with_categories_and_spaces_scores_a_csv_file():
    table = TABLE.rename(columns={"size": "floor area"})
    features = table[["region", "floor area"]].astype({"region": "category"})
    model = lightgbm.LGBMRegressor(n_estimators=5, verbose=-1, n_jobs=1).fit(features, Y)
    table.to_csv("t.csv", index=False)
    for form in (model, model.booster_):
        expected = metrics.mean_absolute_error(Y, model.predict(features))
        assert check("t.csv", model=form).mean_loss == pytest.approx(expected)


@pytest.mark.parametrize("labels", [[0, 1], [False, True], ["ok", "fraud"], [10, 2, 1], ["b", "a", "c"]])
def test_a_classifier_is_judged_by_its_probabilities(labels):
    table = classification_table(600, classes=len(labels))
    features, target = table[["new_0", "new_1"]], np.array(labels)[table["target"]]
    model = LogisticRegression().fit(features, target)
    expected = pytest.approx(metrics.log_loss(target, model.predict_proba(features)))
    result = check(features, target=target, model=model)
    assert (result.task, result.mean_loss) == ("binary" if len(labels) == 2 else "multiclass", expected)
    assert check(target=target, prediction=model.predict_proba(features)).mean_loss == expected


def test_a_candidate_that_lost_a_class_is_blocked():
    table = classification_table(600, classes=3)[["new_0", "new_1", "target"]]
    old, new = (
        LogisticRegression().fit(t[["new_0", "new_1"]], t["target"]) for t in (table, table.query("target < 2"))
    )
    assert check(table, {"checks": {"loss": {"max_increase": "50%"}}}, model=new, baseline_model=old).verdict == "fail"


def test_a_classifier_ranks_by_its_probability():
    table = classification_table(600)[["new_1", "target"]].assign(query=np.arange(600) // 10, item=np.arange(600))
    model = LogisticRegression().fit(table[["new_1"]], table["target"])
    policy = {"task": "ranking", "columns": {"id": "query", "item": "item"}}
    assert check(table, policy, model=model).mean_loss == check(table, policy, prediction="new_1").mean_loss


def test_a_matrix_of_quantiles():
    result = check(
        None, {"predicts": {"quantile": [0.1, 0.9]}}, target=Y, prediction=np.column_stack([NEW - 1, NEW + 1])
    )
    losses = [metrics.mean_pinball_loss(Y, NEW + shift, alpha=level) for shift, level in ((-1, 0.1), (1, 0.9))]
    assert result.mean_loss == pytest.approx(np.mean(losses))


def test_a_model_against_a_baseline_file():
    result = check(
        TABLE.drop(columns="baseline"),
        id="id",
        model=lambda f: f["size"],
        baseline_from=TABLE[::-1][["id", "prediction"]],
    )
    assert result.baseline_mean_loss == pytest.approx(metrics.mean_absolute_error(Y, NEW))


def test_predict_gives_the_positive_class():
    model = LogisticRegression().fit(FEATURES, np.where(Y > 65, "ok", "fraud"))
    fraud, ok = model.predict_proba(FEATURES).T
    assert predict(model, TABLE) == pytest.approx(ok)
    assert predict(model, TABLE, positive="fraud") == pytest.approx(fraud)
    assert predict(lambda frame: frame[["size"]], TABLE) == pytest.approx(TABLE["size"].to_numpy())
    with pytest.raises(GateError, match="3 numbers"):
        predict(lambda frame: np.ones((len(frame), 3)), TABLE)
