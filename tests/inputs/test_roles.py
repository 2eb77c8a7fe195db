"""Named models: reruns, several candidates, and ids of several columns."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from tables import classification_table, judge, regression_table

from gate import GateError
from gate.checks import RULES
from gate.core.request import Request
from gate.engine.plan import make_plan
from gate.policy.load import load
from gate.tasks import prepare

TABLE = regression_table(200)
SEEDS = TABLE.assign(**{f"seed_{n}": TABLE["baseline"] + n for n in range(3)})


def opened(data, **options):
    """Each comparison's layout, and all the rows."""
    request = Request(data=data, report=False, **options)
    prepared = prepare(request, load(request, RULES))
    layouts = [make_plan(prepared, request, comparison).layout for comparison in prepared.comparisons]
    assert prepared.loaded.policy == load(request, RULES).policy
    return layouts, prepared.table.collect(layouts[0].everything)


def shifts(layout, rows):
    return [round(float((run["prediction"] - TABLE["baseline"]).mean()), 6) for run in layout.objects(rows).reruns]


def test_a_rerun_is_a_column_an_array_a_file_a_frame_or_a_model():
    old = TABLE["baseline"]
    TABLE.assign(prediction=old + 3)[::-1].to_csv("three.csv", index=False)
    np.save("four.npy", old + 4)
    frame = pd.DataFrame({"id": TABLE["id"], "y_pred": old + 5})[::-1]
    reruns = ["one", old.to_numpy() + 2, "three.csv", "four.npy", frame, lambda rows: old + 6 + 0 * len(list(rows))]
    (layout,), rows = opened(TABLE.assign(one=old + 1), reruns=reruns)
    assert shifts(layout, rows) == [1, 2, 3, 4, 5, 6]
    assert list(layout.features) == ["size", "region", "noise"]


@pytest.mark.parametrize("options", [{"reruns": ["seed_*"]}, {"policy": {"columns": {"reruns": "seed_*"}}}])
def test_a_pattern_is_several_reruns_without_the_models_that_are_compared(options):
    (layout,), rows = opened(SEEDS.drop(columns="baseline"), baseline="seed_0", **options)
    assert shifts(layout, rows) == [1, 2]
    (layout,), rows = opened(SEEDS.drop(columns="prediction"), prediction="seed_1", **options)
    assert shifts(layout, rows) == [0, 2]


def test_a_glob_is_several_files_and_a_run_counts_once():
    for shift in (1, 2):
        TABLE.assign(prediction=TABLE["baseline"] + shift).to_parquet(f"run{shift}.parquet")
    (layout,), rows = opened(SEEDS, reruns=["run*.parquet", "seed_0", "seed_0", "baseline"])
    assert shifts(layout, rows) == [1, 2, 0]


def test_the_candidates_own_file_is_no_rerun():
    TABLE.to_parquet("run1.parquet")
    TABLE.assign(prediction=TABLE["baseline"] + 2).to_parquet("run2.parquet")
    (layout,), rows = opened("run1.parquet", reruns=["run1.parquet", "run2.parquet"])
    assert (shifts(layout, rows), list(layout.features)) == ([2], ["size", "region", "noise"])


def test_a_rerun_of_labels_does_not_turn_the_comparison_into_one_of_labels():
    with pytest.raises(GateError, match="Give its scores"):
        opened(classification_table(200, classes=3), prediction="new_*", baseline="old_*", reruns=["label_old"])


def test_with_a_column_for_each_class_a_pattern_is_one_rerun():
    table = classification_table(200, classes=3)
    table[["again_0", "again_1", "again_2"]] = table[["old_0", "old_1", "old_2"]]
    (layout,), rows = opened(table, prediction="new_*", baseline="old_*", reruns=["again_*"])
    objects = layout.objects(rows)
    assert len(objects.reruns) == 1
    assert objects.reruns[0]["loss"] == pytest.approx(objects.baseline["loss"])


def test_each_candidate_has_a_comparison_and_none_is_a_feature_of_another():
    seen = []
    fitted = LinearRegression().fit(TABLE[["size"]], TABLE["target"])
    layouts, rows = opened(
        SEEDS.drop(columns="prediction"),
        prediction={"a": "seed_1", "size": TABLE["baseline"].to_numpy() + 7},
        model={"linear": fitted, "function": lambda frame: seen.extend(frame) or frame["size"]},
        reruns=["seed_*"],
    )
    found = {layout.comparison.candidate: layout.objects(rows).candidate["prediction"] for layout in layouts}
    expected = {"linear": fitted.predict(TABLE[["size"]]), "function": TABLE["size"]}
    expected |= {"a": SEEDS["seed_1"], "size": TABLE["baseline"] + 7}
    assert found.keys() == expected.keys()
    assert all(np.allclose(found[name], expected[name]) for name in found)
    assert all(list(layout.features) == seen == ["size", "region", "noise"] for layout in layouts)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"reruns": ["prediction"]}, "excuse its own errors"),
        ({"reruns": ["target"]}, "as the target and as a prediction"),
        ({"reruns": ["seed_9"]}, "no column 'seed_9'"),
        ({"reruns": ["run_*"]}, "matches 'run_\\*'"),
        ({"reruns": [[1.0, 2.0]]}, "2 values for 200 rows"),
        ({"reruns": [None]}, "holds None"),
        ({"reruns": [TABLE[["id", "size"]]]}, "holds the predictions"),
        ({"prediction": {"baseline": "seed_1"}}, "cannot be called 'baseline'"),
        ({"prediction": {}}, "no candidate"),
        ({"data": SEEDS.drop(columns="baseline"), "reruns": ["seed_*"]}, "there is no baseline"),
    ],
)
def test_bad_models_are_refused(options, words):
    with pytest.raises(GateError, match=words):
        opened(**{"data": SEEDS} | options)


def test_the_reruns_of_a_first_release_are_no_features():
    (layout,), _ = opened(SEEDS.drop(columns="baseline"), reruns=["seed_*"], allow_no_baseline=True)
    assert (layout.comparison.names, list(layout.features)) == (["candidate"], ["size", "region", "noise"])


@pytest.mark.parametrize("options", [{"id": ["store", "day"]}, {"columns": {"id": ["Store", "day"]}}])
def test_a_key_of_several_columns_joins_a_file_and_leads_the_samples(options):
    table = TABLE.drop(columns="id").assign(store=np.arange(200) % 10, day=np.arange(200) // 10)
    table[["day", "store", "baseline"]][::-1].to_csv("old.csv", index=False)
    result = judge(table.drop(columns="baseline"), baseline_from="old.csv", out="out", **options)
    assert result.baseline_mean_loss == judge(TABLE).baseline_mean_loss
    assert list(pd.read_csv("out/samples/worst.csv"))[:3] == ["store", "day", "target"]
    assert {"store", "day"} <= set(opened(table, id=["store", "day"])[0][0].features)
    with pytest.raises(GateError, match="repeated"):
        judge(table.drop(columns="baseline"), baseline_from="old.csv", id="store")


def test_ids_that_are_text_are_not_taken_for_the_names_of_columns():
    judge(TABLE[:5], {"mae": {"max": 99}}, id=list("abcde"), out="out")
    assert sorted(pd.read_csv("out/samples/worst.csv")["id"]) == list("abcde")
