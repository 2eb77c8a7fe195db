"""Model URIs, tags on versions and promotion, against a real server."""

import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import mlflow
import numpy as np
import pytest
from conftest import ROOT
from mlflow import MlflowClient
from mlflow_server import mlflow_server  # noqa: F401
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from tables import classification_table, regression_table

import gate
from gate.core.request import Request
from gate.inputs.models import Scorer
from gate.integrations.mlflow import registry
from gate.integrations.mlflow.fetch import fetched

pytestmark = [pytest.mark.mlflow, pytest.mark.slow]
TABLE = classification_table(500)[["new_1", "x", "target"]].assign(
    target=lambda t: np.where(t["target"], "ok", "fraud")
)
FEATURES = TABLE[["new_1"]]
MODEL = LogisticRegression().fit(FEATURES, TABLE["target"])


@pytest.fixture
def client(mlflow_server, monkeypatch):  # noqa: F811
    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_server)
    TABLE.to_csv("t.csv", index=False)
    return MlflowClient(mlflow_server)


@pytest.fixture
def name(client, request):
    """A registered classifier with three versions and no alias."""
    name = re.sub(r"\W", "-", request.node.name)
    source = f"runs:/{client.create_run('0').info.run_id}/model"
    mlflow.sklearn.save_model(MODEL, "model", pip_requirements=[], serialization_format="cloudpickle")
    client.log_artifacts(source.split("/")[1], "model", "model")
    client.create_registered_model(name)
    for _ in range(3):
        client.create_model_version(name, source, source.split("/")[1])
    return name


def test_the_example_promotes_two_models_blocks_the_third_and_history_shows_them(client, command):
    example = subprocess.run([sys.executable, ROOT / "examples/registry.py"], capture_output=True, encoding="utf-8")
    assert re.findall(r"champion is version (\d)", example.stdout) == ["1", "2", "2"], example.stderr
    tags = [client.get_model_version("demand", version).tags for version in "123"]
    assert [tag["gate.verdict"] for tag in tags] == ["pass", "pass", "fail"]
    assert [tag.get("gate.baseline_model") for tag in tags] == [None, "models:/demand/1", "models:/demand/2"]
    assert client.get_run(tags[2]["gate.run_id"]).info.run_name == "broken region"
    blocked = gate.Result.load("gate-report")
    assert blocked.mean_loss < blocked.baseline_mean_loss

    shown = command("history", "--experiment", "demand").out
    assert re.findall(r"(pass|fail) +demand/(\d)", shown) == [("fail", "3"), ("pass", "2"), ("pass", "1")]
    assert re.search("regressed: .*region = 7.* appeared", shown)
    assert "<svg" in Path("gate-report/history.html").read_text(encoding="utf-8")


def test_a_classifier_is_scored_with_probabilities_and_a_moved_alias_is_not_overwritten(client, name, command):
    client.set_registered_model_alias(name, "champion", "1")
    models = ["--model", f"models:/{name}/2", "--baseline-model", f"models:/{name}@champion"]
    outcome = command("check", "t.csv", *models, "--no-mlflow", "--no-report")
    assert outcome.code == 0
    assert outcome.result["mean_loss"] == pytest.approx(
        metrics.log_loss(TABLE["target"], MODEL.predict_proba(FEATURES))
    )
    assert not client.get_model_version(name, "2").tags

    client.set_registered_model_alias(name, "champion", "3")
    late = command("publish", "--promote", "champion")
    assert (late.code, client.get_model_version_by_alias(name, "champion").version) == (3, "3")
    assert "Gate it again" in late.err
    client.set_registered_model_alias(name, "champion", "1")
    assert "is now version 2" in command("publish", "--promote", "champion").out
    assert client.get_model_version_by_alias(name, "champion").version == "2"


@pytest.mark.parametrize(
    ("suffix", "flags", "words"),
    [
        ("@champion", [], "pass --allow-no-baseline"),
        ("", ["--allow-no-baseline"], "names no version"),
        ("x@champion", ["--allow-no-baseline"], "Did you mean"),
        ("@chalenger", ["--allow-no-baseline"], "has these aliases: challenger"),
    ],
)
def test_a_baseline_that_is_not_there_is_exit_2(client, name, command, suffix, flags, words):
    client.set_registered_model_alias(name, "challenger", "1")
    outcome = command("check", "t.csv", "--prediction", "new_1", "--baseline-model", f"models:/{name}{suffix}", *flags)
    assert outcome.code == 2
    assert words in outcome.err


def test_which_unset_alias_counts_as_a_first_release(client, name):
    client.set_registered_model_alias(name, "challenger", "2")
    uri = f"models:/{name}@champion"
    assert (registry.pinned(uri), registry.pinned(f"models:/{name}/latest")) == (None, f"models:/{name}/3")
    registry.refuse_misspelt(uri, [f"models:/{name}/2"], None)
    registry.refuse_misspelt(uri, [f"models:/{name}/3"], "champion")
    with pytest.raises(gate.GateError, match="challenger"):
        registry.refuse_misspelt(uri, [f"models:/{name}/3"], None)


def test_the_baseline_comes_from_a_runs_artifact(client):
    table, run_id = regression_table(), client.create_run("0").info.run_id
    client.log_text(run_id, table[["id", "baseline"]][::-1].to_csv(index=False), "eval/old.csv")
    options = {"id": "id", "mlflow": False, "out": None, "allow_no_baseline": True}
    result = gate.check(table.drop(columns="baseline"), baseline_from=f"runs:/{run_id}/eval/old.csv", **options)
    assert result.baseline_mean_loss == pytest.approx(metrics.mean_absolute_error(table["target"], table["baseline"]))
    with pytest.raises(gate.GateError, match=r"Cannot fetch .*odl\.csv"):
        gate.check(table.drop(columns="baseline"), baseline_from=f"runs:/{run_id}/eval/odl.csv", **options)


def test_reruns_from_the_registry_are_the_last_four_distinct_passes_before_the_baseline(client, name, tmp_path):
    for verdicts in (["pass"], ["pass"], ["pass"], ["fail"], ["pass", "pass"], ["pass"], ["pass"]):  # versions 4 to 11
        run_id = client.create_run("0").info.run_id
        source = f"runs:/{run_id}/model"
        client.log_artifacts(run_id, "model", "model")
        for verdict in verdicts:
            client.create_model_version(name, source, run_id, tags={"gate.verdict": verdict})
    client.log_artifact(run_id, "t.csv")
    reruns = ["registry", f"runs:/{run_id}/t.csv", source, "model", "new_1"]
    candidates = {"a": f"models:/{name}/11", "b": MODEL}
    with ExitStack() as kept:
        found = fetched(Request(model=candidates, baseline_model=f"models:/{name}/10", reruns=reruns), tmp_path, kept)
    versions = {role: int(uri.rpartition("/")[2]) for role, uri in found.versions.items() if role != "reruns"}
    assert versions == {"a": 11, "baseline": 10, "rerun 1": 9, "rerun 2": 6, "rerun 3": 5, "rerun 4": 4}
    assert [isinstance(rerun, Scorer) for rerun in found.reruns] == [True] * 4 + [False, True, True, False]
    assert Path(found.reruns[4]).read_bytes() == Path("t.csv").read_bytes()
    assert (found.model["a"].classes, found.model["b"]) == (["fraud", "ok"], MODEL)
    with pytest.raises(gate.GateError, match="needs a registered baseline"):
        fetched(Request(baseline_model=MODEL, reruns=["registry"]), tmp_path, ExitStack())
