"""`gate compare` with registered models."""

import mlflow
import pytest
from mlflow import MlflowClient
from mlflow_server import mlflow_server  # noqa: F401
from sklearn.linear_model import Ridge
from tables import regression_table

pytestmark = [pytest.mark.mlflow, pytest.mark.slow]


def test_only_the_winner_is_promoted(mlflow_server, monkeypatch, command):  # noqa: F811
    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_server)
    client, table = MlflowClient(mlflow_server), regression_table(600)[["size", "target"]]
    table.to_csv("t.csv", index=False)
    run = client.create_run("0").info.run_id
    client.create_registered_model("ranked")
    for version, penalty in enumerate([600, 300, 1, 5000], 1):
        model = Ridge(penalty).fit(table[["size"]], table.target)
        mlflow.sklearn.save_model(model, f"m{version}", pip_requirements=[], serialization_format="cloudpickle")
        client.log_artifacts(run, f"m{version}", f"m{version}")
        client.create_model_version("ranked", f"runs:/{run}/m{version}", run)
    client.set_registered_model_alias("ranked", "champion", "1")
    flags = ["--baseline-model", "models:/ranked@champion", "--promote", "champion", "--no-report"]

    def champion():
        return client.get_model_version_by_alias("ranked", "champion")

    assert command("compare", "t.csv", "--model", "models:/ranked/4", *flags).code == 1
    assert champion().version == "1"
    outcome = command("compare", "t.csv", *(f"--model=models:/ranked/{version}" for version in "234"), *flags)
    assert (outcome.code, champion().version, outcome.result["models"]["candidate"]) == (0, "3", "models:/ranked/3")
    logged = client.list_artifacts(champion().tags["gate.run_id"], "gate")
    assert {"gate/comparison.json", "gate/candidates"} <= {file.path for file in logged}
