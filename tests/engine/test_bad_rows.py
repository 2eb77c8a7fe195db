"""Rows that cannot be judged never pass, and a baseline file is matched one to one."""

import re

import numpy as np
import pandas as pd
import pytest
from tables import classification_table, judge, regression_table

import gate


@pytest.mark.parametrize("column", ["prediction", "baseline"])
@pytest.mark.parametrize(
    ("bad", "cause"), [(np.nan, "empty or NaN"), (None, "empty or NaN"), (np.inf, "infinite"), (-1e300, "beyond")]
)
def test_a_missing_prediction_is_never_dropped(command, column, bad, cause):
    columns = {"id": ["a", "b", "c"], "target": [1, 2, 100], "prediction": [1, 2, 3.5], "baseline": [1, 2, 3.5]}
    columns[column][2] = bad
    pd.DataFrame(columns).to_csv("t.csv", index=False)
    outcome = command("check", "t.csv", "--task", "regression", "--no-mlflow")
    assert outcome.code == 2
    assert f"'{column}' is" in outcome.err
    assert cause in outcome.err
    assert "in 1 row: row 3." in outcome.err
    assert outcome.result["private"][0].endswith("the ids c")


@pytest.mark.parametrize("table", [regression_table(200), classification_table(200)])
def test_rows_without_a_target_are_refused_or_else_counted_everywhere(table, tmp_path):
    table = table.assign(target=table.target.mask(table.index < 7))
    with pytest.raises(gate.GateError, match=r"in 7 rows.*missing_target: drop"):
        judge(table)
    result = judge(table, missing_target="drop", out="out")
    assert (result.rows, result.dropped_rows, result.mean_loss) == (193, 7, judge(table[7:]).mean_loss)
    for text in (str(result), *((tmp_path / "out" / name).read_text() for name in ("summary.md", "junit.xml"))):
        assert "Left out 7 rows with no target" in text


@pytest.mark.parametrize(("weights", "cause"), [([-1, 1], "negative"), ([np.nan, 1], "empty"), ([0, 0], "no rows")])
def test_bad_weights_are_refused(weights, cause):
    with pytest.raises(gate.GateError, match=cause):
        judge(regression_table(50).assign(w=weights * 25), columns={"weight": "w"})


def test_the_target_cannot_be_its_own_prediction():
    with pytest.raises(gate.GateError, match="as the target and as a prediction"):
        judge(regression_table(50), target="target", prediction="target")


@pytest.mark.parametrize("table", [regression_table(300), classification_table(300)])
def test_a_model_against_itself_passes_with_a_warning(table):
    result = judge(table.assign(baseline=table.prediction))
    assert {check.status for check in result.checks} == {"pass"}
    assert "compared with itself" in str(result)


@pytest.fixture
def split():
    table = regression_table(300, broken=4)
    return table, table.drop(columns="baseline"), table[["id", "target"]].assign(prediction=table.baseline)


def test_a_shuffled_baseline_file_is_joined_by_id(split):
    table, ours, theirs = split
    theirs.sample(frac=1, random_state=0).to_csv("old.csv", index=False)
    joined, whole = judge(ours, baseline_from="old.csv", id="id"), judge(table)
    assert (joined.checks, joined.slices) == (whole.checks, whole.slices)


def test_a_baseline_file_may_hold_a_column_for_each_class():
    table = classification_table(300, classes=3).reset_index(names="id")
    theirs = table.filter(regex="^(id|old_)").rename(columns=lambda name: name.replace("old", "new"))[::-1]
    joined = judge(table.filter(regex="^(id|target|new_)"), prediction="new_*", baseline_from=theirs, id="id")
    assert joined.baseline_mean_loss == judge(table, prediction="old_*", allow_no_baseline=True).mean_loss


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda t: pd.concat([t, t[7:8]]), r"1 id is repeated.*ids: 7$"),
        (lambda t: t.drop([4, 9]), r"2 ids are absent.*ids: 4, 9$"),
        (lambda t: pd.concat([t, t[:1].assign(id=999)]), r"1 id is absent.*ids: 999$"),
        (lambda t: t.assign(id=t.id.mask(t.id == 3)), "1 id is empty"),
        (lambda t: t.assign(target=t.target + (t.id == 12)), r"other targets .* 1 row.*ids: 12$"),
        (lambda t: t.drop(columns="id"), "no column 'id'"),
    ],
)
def test_a_baseline_file_that_does_not_match_is_refused_with_the_ids(split, change, cause):
    _, ours, theirs = split
    with pytest.raises(gate.GateError, match=cause.partition(".*ids:")[0]) as caught:
        judge(ours, baseline_from=change(theirs), id="id")
    assert re.search(cause, " ".join([*caught.value.problems, *caught.value.private]))


def test_rows_are_paired_by_position_only_when_asked(split):
    table, ours, theirs = split
    ours, theirs = ours.drop(columns="id"), theirs.drop(columns="id")
    with pytest.raises(gate.GateError, match="join: position"):
        judge(ours, baseline_from=theirs)
    assert judge(ours, baseline_from=theirs, join="position").baseline_mean_loss == judge(table).baseline_mean_loss
    with pytest.raises(gate.GateError, match="cannot be paired"):
        judge(ours, baseline_from=theirs[1:], join="position")


@pytest.mark.parametrize(
    ("columns", "verdict"),
    [
        ({"target": [1.5] * 40, "prediction": [1.5] * 40, "baseline": [1.5] * 40}, "error"),
        ({"target": [1.5] * 40, "prediction": [1.6] * 40, "baseline": [2.5] * 40}, "pass"),
        ({"target": [1.5] * 40, "prediction": [2.5] * 40, "baseline": [1.5] * 40}, "fail"),
        ({"target": [1.5] * 40, "prediction": [2.5] * 40}, "fail"),
        ({"target": [1.5], "prediction": [1.5], "baseline": [2.5]}, "error"),
        ({"target": [1.5], "prediction": [9.5], "baseline": [2.5]}, "fail"),
        ({"target": [1] * 40, "prediction": [0.9] * 40, "baseline": [0.9] * 40}, "pass"),
        ({"target": [1] * 40, "prediction": [0.9] * 40}, "error"),
    ],
)
def test_degenerate_tables_have_a_defined_outcome(columns, verdict):
    assert judge(columns).verdict == verdict


def test_one_group_gives_no_evidence_and_no_pass():
    assert judge(regression_table(200).assign(site="x"), columns={"group": "site"}).verdict == "error"
