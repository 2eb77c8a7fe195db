from pathlib import Path

import numpy as np
import pytest
import yaml
from tables import classification_table, pipeline, regression_table

QUICK = ("--no-mlflow", "--no-report")


@pytest.mark.parametrize(
    ("table", "flags"),
    [
        (regression_table(300), []),
        (regression_table(300).drop(columns="baseline"), []),
        (regression_table(300).rename(columns={"target": "no", "region": "a: #b\n"}), ["--target", "no"]),
        (classification_table(600), []),
        (classification_table(600, classes=3), ["--prediction", "new_*", "--baseline", "old_*"]),
        (classification_table(600, classes=3), ["--prediction", "label_new", "--task", "multiclass"]),
    ],
)
def test_the_written_policy_judges_its_table_as_the_default_does(command, table, flags):
    table.to_parquet("t.parquet")
    expected = command("check", "t.parquet", *flags, *QUICK, "--allow-no-baseline").result["checks"]
    assert command("init", "t.parquet", *flags).code == 0
    outcome = command("check", "t.parquet", *QUICK)
    assert (outcome.code, outcome.result["policy_source"]) == (0, "gate.yaml")
    assert [check["message"] for check in outcome.result["checks"]] == [check["message"] for check in expected]
    assert "# Little data is no excuse" in Path("gate.yaml").read_text()


def test_an_existing_policy_is_kept(command):
    regression_table(100).to_parquet("t.parquet")
    Path("gate.yaml").write_text("mine")
    assert (command("init", "t.parquet").code, Path("gate.yaml").read_text()) == (2, "mine")
    assert command("init", "t.parquet", "--force").code == 0


@pytest.mark.parametrize("as_files", [False, True])
@pytest.mark.parametrize(("spread", "tighter"), [(0.001, True), (0.05, False)])
def test_limits_follow_the_noise_between_reruns(command, spread, tighter, as_files):
    table = regression_table(1000)
    error = table.target - table.prediction
    reruns = {f"run{i}": table.target - error * (1 + spread * step) for i, step in enumerate(np.linspace(-1, 1, 4))}
    table.assign(**reruns).to_parquet("t.parquet")
    for name, prediction in reruns.items():
        table.assign(prediction=prediction).to_parquet(f"{name}.parquet")
    arguments = [f"{name}.parquet" for name in reruns] if as_files else ["t.parquet", "--reruns", *reruns]
    assert command("init", *arguments).code == 0
    limit = float(yaml.safe_load(Path("gate.yaml").read_text())["checks"]["loss"][0]["max_increase"][:-1])
    assert (limit < 2) == tighter
    worst_pair = ["--prediction", "run3", "--baseline", "run0"]
    table.assign(run0=reruns["run0"], run3=reruns["run3"]).to_parquet("pair.parquet")
    Path("gate.yaml").write_text(Path("gate.yaml").read_text().replace("run3", "other"))
    assert command("check", "pair.parquet", *worst_pair, *QUICK).code == 0


@pytest.mark.parametrize("classes", [2, 3])
def test_limits_from_reruns_that_give_labels(command, classes):
    table, rng = classification_table(2000, classes=classes), np.random.default_rng(0)
    flipped = {f"run{i}": table.label_new.where(rng.random(2000) > 0.03 * i, 0) for i in range(4)}
    table[["target", "x"]].assign(**flipped).to_parquet("t.parquet")
    task = ["--task", "multiclass"] * (classes > 2)
    assert command("init", "t.parquet", "--reruns", *flipped, *task).code == 0
    assert float(yaml.safe_load(Path("gate.yaml").read_text())["checks"]["loss"]["max_increase"][:-1]) > 2


def test_limits_from_a_pattern_of_noisy_reruns_still_block_a_broken_group(command):
    table = pipeline(1, runs=6)
    hurt = table.target + (table.prediction - table.target) * np.where(table.a > 0.85, 2.3, 1)
    table.assign(prediction=hurt).to_parquet("t.parquet")
    assert command("init", "t.parquet", "--prediction", "prediction", "--reruns", "rerun_*").code == 0
    assert yaml.safe_load(Path("gate.yaml").read_text())["checks"]["slices"]["max_increase"] == "10%"
    assert command("check", "t.parquet", "--no-mlflow", "--no-report").code == 1
    assert "in columns.exclude" in command("check", "t.parquet", "--no-mlflow", "--reruns", "rerun_*").err
