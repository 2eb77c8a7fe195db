from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tables import regression_table

import gate
from gate.core import limits

EVALUATION = regression_table(3000)


def training(rows=5000, seed=1):
    table = regression_table(rows, seed).drop(columns=["prediction", "baseline"])
    return table.assign(id=table.id + 10_000)


def shift(train, table=EVALUATION, rule=None, **policy):
    policy["checks"] = {"shift": {"max": 0.6} | (rule or {})}
    return gate.check(table, train=train, policy=policy, mlflow=False, report=False).checks[0]


def exported():
    return pd.read_csv("gate-report/shift/like-evaluation.csv")


@pytest.mark.slow
def test_tables_from_one_source_pass():
    outcomes = [shift(training(seed=seed)) for seed in range(1, 21)]
    assert max(outcome.value for outcome in outcomes) < 0.54
    assert sum(outcome.p_value < 0.05 for outcome in outcomes) <= 3


def test_names_what_differs_and_exports_the_rows_that_are_alike():
    train = training().assign(noise=lambda table: table.noise - 1.5)
    outcome = shift(train)
    # Two unit normals 1.5 apart can be told apart with a ROC-AUC of at most Phi(1.5 / sqrt 2) = 0.856.
    assert (outcome.status, outcome.value) == ("fail", pytest.approx(0.85, abs=0.02))
    assert "told apart by noise." in outcome.message
    assert outcome.details["directions"]["noise"].startswith("high")
    rows = exported()
    assert list(rows) == ["row", "id", "target", "size", "region", "noise"]
    assert len(rows) == 500
    assert rows.noise.mean() > 0
    assert list(train.id.iloc[rows.row - 1]) == list(rows.id)


def test_new_categories_and_missing_values_are_a_shift():
    assert "by region" in shift(training().replace({"region": {"a": "b", "c": "b", "d": "b"}})).message
    holes = EVALUATION.assign(noise=EVALUATION.noise.where(EVALUATION.id % 2 == 0))
    assert shift(training(), holes).details["directions"]["noise"] == "noise is missing"


@pytest.mark.slow
def test_storage_and_row_order_are_no_shift():
    def typed(table):
        day = pd.Timestamp("2026-01-01") + pd.to_timedelta(table.id % 9, "D")
        return table.assign(
            rate=table.id % 7 / 10, zip="0" + (table.id % 5).astype(str), flag=table.id % 2 == 0, day=day
        )

    train, table = typed(training()), typed(EVALUATION).astype({"rate": "float32", "region": "category"})
    train.rename(columns={"size": "Size"}).to_csv("train.csv", index=False)
    from_file = shift("train.csv", table)
    assert (from_file.value < 0.54, from_file.details["not_in_training"]) == (True, [])
    moved = train.assign(noise=train.noise + 1)
    assert shift(moved, table).value == shift(moved[::-1], table[::-1]).value


def test_excluded_columns_are_neither_used_nor_exported():
    outcome = shift(training().assign(email="old"), EVALUATION.assign(email="new"), columns={"exclude": "email"})
    assert outcome.status == "pass"
    assert "email" not in exported()


def test_groups_that_differ_only_as_individuals_pass():
    def people(table, first):
        person = first + np.arange(len(table)) // 50
        return table.assign(person=person, height=np.random.default_rng(first).normal(size=200)[person - first])

    tables, rule = (people(training(), 1000), people(EVALUATION, 0)), {"min_p_value": 0.01, "ignore": "person"}
    assert shift(*tables, rule).status == "fail"
    assert shift(*tables, rule, columns={"group": "person"}).status != "fail"


def test_a_large_training_table_is_sampled(monkeypatch):
    monkeypatch.setattr(limits, "SEARCH_OBJECTS", 4000)
    assert shift(training(140_000).sort_values("size"), rule={"export": 300}).status == "pass"
    assert len(exported()) == 300


def test_the_flag_and_the_rule_both_name_the_table(command):
    EVALUATION.to_parquet("eval.parquet")
    training().to_parquet("same.parquet")
    training().assign(size=lambda table: table["size"] / 2).to_parquet("old.parquet")
    Path("gate.yaml").write_text("checks: {shift: {train: old.parquet, max: 0.6}}")
    outcome = command("check", "eval.parquet", "--no-mlflow")
    assert outcome.code == 1
    assert "told apart by size" in outcome.result["checks"][0]["message"]
    assert "fresher data" in outcome.result["next_steps"][0]
    assert "against training rows" in Path("gate-report/report.html").read_text(encoding="utf-8")
    assert command("check", "eval.parquet", "--no-mlflow", "--no-report", "--train", "same.parquet").code == 0
    assert command("check", "eval.parquet", "--no-mlflow", "--train", "absent.parquet").code == 2


@pytest.mark.parametrize(
    ("train", "words"),
    [
        (None, "--train"),
        ({"other": [1, 2]}, "none of the features"),
        (training()[:0], "no rows"),
        (training(4), "10 rows"),
    ],
)
def test_without_a_usable_table_nothing_passes(train, words):
    outcome = shift(train)
    assert outcome.status == "error"
    assert words in outcome.message
