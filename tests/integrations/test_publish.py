"""What reaches MLflow, read back through its own client."""

import json
import math
import os
import subprocess
import sys
from pathlib import Path

import mlflow
import pandas as pd
import pytest
from conftest import ROOT
from mlflow import MlflowClient
from mlflow.entities import Metric
from mlflow.utils.validation import _validate_metric_name
from mlflow_server import mlflow_server  # noqa: F401
from tables import judge, regression_table

import gate
from gate.integrations.mlflow import entries

pytestmark = [pytest.mark.mlflow, pytest.mark.slow]
NOTE = "mlflow.note.content"
QUICK = "--no-report"
LOSS = {"loss": {"max_increase": "5%", "min_p_value": 0.01}}


@pytest.fixture
def client(mlflow_server, monkeypatch):  # noqa: F811
    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_server)
    return MlflowClient(mlflow_server)


def stored(client, run_id, path="gate"):
    files = client.list_artifacts(run_id, path)
    return {name for f in files for name in (stored(client, run_id, f.path) if f.is_dir else [f.path])}


@pytest.mark.parametrize("store", ["sqlite", "server"])
def test_the_evidence_is_read_back(store, request, command, tmp_path):
    client = request.getfixturevalue("client") if store == "server" else None
    regression_table(broken=3).to_parquet("t.parquet")
    outcome = command("check", "t.parquet", QUICK, "--experiment", "read back")
    assert outcome.code == 1
    client = client or MlflowClient(f"sqlite:///{tmp_path}/mlflow.db")
    experiment = client.get_experiment_by_name("read back").experiment_id
    (run,) = client.search_runs([experiment], "tags.`gate.verdict` = 'fail'")
    run_id, result = run.info.run_id, gate.Result.load("gate-report")
    assert run_id in outcome.out
    assert run.info.status == "FINISHED"
    assert "slices" in run.data.tags["gate.breached"]
    assert run.data.metrics["gate.loss.value"] == result.checks[0].value
    assert run.data.metrics["gate.loss.p_value"] == result.checks[0].p_value
    folder = Path(client.download_artifacts(run_id, "gate", str(tmp_path)))
    assert "samples/regressed.csv" in result.files
    for name in result.files:
        assert (folder / name).read_bytes() == Path("gate-report", name).read_bytes()
    table = client.load_table(experiment, "gate/tables/regressed.json", [run_id])
    assert (len(table), set(table["region"][:20])) == (100, {"north"})
    assert table["loss"].max() == pytest.approx(pd.read_csv("gate-report/samples/regressed.csv")["loss"].max())


def test_a_second_gate_replaces_its_own_outputs_and_leaves_the_run_alone(client, command, monkeypatch):
    run_id = client.create_run("0").info.run_id
    client.log_text(run_id, "mine", "gate/notes.txt")
    client.log_table(run_id, {"a": [1]}, "own.json")
    client.set_terminated(run_id, "FAILED", end_time=1234)
    regression_table(broken=3).to_parquet("bad.parquet")
    regression_table().to_parquet("good.parquet")
    Path("first.yaml").write_text(json.dumps({"checks": LOSS, "segments": [{"where": {"region": "north"}}]}))
    assert command("check", "bad.parquet", QUICK, "--policy", "first.yaml", "--run-id", run_id).code == 1
    assert any("north" in name for name in stored(client, run_id))

    monkeypatch.setenv("MLFLOW_RUN_ID", run_id)
    assert command("check", "good.parquet", QUICK).code == 0
    run, files = client.get_run(run_id), gate.Result.load("gate-report").files
    tables = [f"gate/tables/{name}.json" for name in ("worst", "best", "regressed")]
    assert stored(client, run_id) == {"gate/notes.txt", *tables, *(f"gate/{name}" for name in files)}
    assert {entry["path"] for entry in json.loads(run.data.tags["mlflow.loggedArtifacts"])} == {"own.json", *tables}
    assert len(client.load_table("0", tables[0], [run_id])) == 100
    assert (run.info.status, run.info.end_time) == ("FAILED", 1234)
    assert (run.data.tags["gate.verdict"], "gate.breached" in run.data.tags) == ("pass", False)
    assert {math.isnan(value) for key, value in run.data.metrics.items() if "north" in key} == {True}

    assert command("check", "absent.parquet", QUICK).code == 2
    assert client.get_run(run_id).data.tags["gate.verdict"] == "error"
    assert "gate/samples/worst.csv" not in stored(client, run_id)


@pytest.mark.usefixtures("client")
def test_the_hook_logs_to_the_active_run_and_changes_nothing(capfd):
    with mlflow.start_run() as run:
        before = dict(os.environ), list(sys.path), mlflow.get_tracking_uri()
        result = gate.check(regression_table(), out=None, report=False)
        assert (dict(os.environ), sys.path, mlflow.get_tracking_uri()) == before
        assert capfd.readouterr() == ("", "")
        assert mlflow.active_run().info.run_id == result.run_id == run.info.run_id
        logged = mlflow.get_run(result.run_id)
    assert (logged.info.status, logged.data.tags["gate.verdict"]) == ("RUNNING", "pass")
    assert NOTE not in logged.data.tags
    assert "gate/samples/worst.csv" in stored(MlflowClient(), result.run_id)
    assert (result.out, os.listdir()) == (None, [])


def test_a_deleted_run_is_exit_3(client):
    run_id = client.create_run("0").info.run_id
    client.delete_run(run_id)
    result = gate.check(regression_table(), report=False, run_id=run_id)
    assert (result.passed, result.exit_code) == (True, 3)
    assert "is deleted" in result.publish_error
    assert not stored(client, run_id)


def test_eight_gates_at_once_all_arrive_in_a_new_store(tmp_path):
    regression_table(200).to_parquet("t.parquet")
    Path("gate.yaml").write_text(json.dumps({"checks": LOSS}))
    command = [sys.executable, "-m", "gate", "check", "t.parquet", QUICK, "--experiment", "new"]
    gates = [subprocess.Popen([*command, "--out", f"out{n}"], stdout=subprocess.DEVNULL) for n in range(8)]
    assert [one.wait() for one in gates] == [0] * 8
    client = MlflowClient(f"sqlite:///{tmp_path}/mlflow.db")
    runs = client.search_runs([client.get_experiment_by_name("new").experiment_id], "tags.`gate.verdict` = 'pass'")
    assert ["gate/result.json" in stored(client, run.info.run_id) for run in runs] == [True] * 8
    assert not list(tmp_path.glob(".*"))


def test_awkward_segments_get_valid_and_distinct_keys():
    names = ["region=EU", "(18, 25]", "C++", "C##", "../x", "value", "a" * 400, "a" * 401]
    table = regression_table(800).assign(kind=names * 100)
    segments = [{"name": name, "where": {"kind": name}} for name in names] + [{"by": "kind"}]
    result = judge(table, {"loss": [{"max": 9}, {"max": 8}]}, segments=segments)
    keys = [key for key in entries.metrics(result) if key.endswith(".value")]
    assert len(keys) == len(result.checks) >= 30
    for key in keys:
        _validate_metric_name(key)


def test_thousands_of_segments_keep_the_whole_table_and_the_breaches():
    table = regression_table(2000).assign(shop=lambda t: t["id"] // 2)
    table.loc[table["shop"] == 999, "prediction"] += 100
    found = entries.metrics(judge(table, {"loss": {"max": 9}}, segments=[{"by": "shop", "min_rows": 1}]))
    assert len(found) < 1000
    assert "gate.loss.value" in found
    assert max(value for key, value in found.items() if "shop" in key) > 90


def test_a_table_pads_its_decimals_splits_signs_and_keeps_small_numbers_and_leading_zeros():
    rows = entries.rows_of(b'id,loss,residual,note\n007,1.2e-12,-3,"a\nb"\n8,,,\n9,5.2,0.5,\n')
    assert json.loads(entries.table(rows)) == {
        "columns": ["id", "loss", "residual (+)", "residual (-)", "note"],
        "data": [
            ["007", "0.0000000000012", "0.0", "3.0", "a\nb"],
            ["8", None, None, None, None],
            ["9", "5.2000000000000", "0.5", "0.0", None],
        ],
    }


def test_a_run_that_the_gate_made_is_named_and_described_until_someone_else_describes_it(client):
    regression_table(broken=3).to_parquet("march.parquet")
    run_id = gate.check(Path("march.parquet").absolute(), report=False).run_id
    run = client.get_run(run_id)
    assert run.info.run_name == "prediction on march.parquet"
    assert "FAIL" in run.data.tags[NOTE].splitlines()[0]
    gate.check(regression_table(), report=False, run_id=run_id)
    assert "PASS" in client.get_run(run_id).data.tags[NOTE].splitlines()[0]
    client.set_tag(run_id, NOTE, "Mine")
    gate.check(regression_table(), report=False, run_id=run_id)
    assert client.get_run(run_id).data.tags[NOTE] == "Mine"


def test_a_run_of_the_first_release_is_read_published_and_gated_again(client, command, tmp_path):
    saved = ROOT / "tests/integrations/first_release"
    logged = json.loads((saved / "run.json").read_text())
    run_id = client.create_run(client.create_experiment("first release"), tags=logged["tags"]).info.run_id
    client.log_batch(run_id, [Metric(key, value, 1, 0) for key, value in logged["metrics"].items()])
    client.log_artifacts(run_id, saved / "gate", "gate")
    assert "Worse than the baseline where region = north" in command("history", "--experiment", "first release").out

    again = command("publish", client.download_artifacts(run_id, "gate", tmp_path), "--experiment", "first release")
    assert (again.code, "failed" in again.err) == (1, False)
    regression_table().to_parquet("t.parquet")
    assert command("check", "t.parquet", QUICK, "--run-id", run_id).code == 0
    assert "gate.breached" not in client.get_run(run_id).data.tags
    assert "(1 fail, 1 pass)" in command("history", "--experiment", "first release").out


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--no-mlflow", "--run-id", "abc"], "--no-mlflow forbids"),
        (["--run-id", ""], "is empty"),
        (["--promote", "champion"], "one registered version"),
    ],
)
def test_contradictory_flags_are_refused(command, flags, words):
    regression_table().to_parquet("t.parquet")
    outcome = command("check", "t.parquet", *flags)
    assert (outcome.code, outcome.result["verdict"]) == (2, "error")
    assert words in outcome.err
    assert not Path("mlflow.db").exists()


def test_publishing_needs_saved_results(command):
    assert "Run `gate check` first" in command("publish").err
    judge(regression_table(), out="gate-report")
    Path("gate-report/samples/best.csv").unlink()
    outcome = command("publish")
    assert outcome.code == 3
    assert "does not hold samples/best.csv" in outcome.err
    assert not Path("mlflow.db").exists()
