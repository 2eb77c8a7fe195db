"""Runs the examples in the pages on Python, MLflow, history and pipelines."""

import ast
import re
import shlex
import subprocess
import sys
from pathlib import Path

import mlflow
import pytest
import yaml
from conftest import ROOT
from github_stand_in import ACTION
from sklearn.linear_model import LinearRegression
from tables import regression_table


def blocks(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", (ROOT / "docs/2-guides" / page).read_text(encoding="utf-8"))


@pytest.mark.slow
@pytest.mark.mlflow
def test_the_python_examples(tmp_path):
    subprocess.run([sys.executable, "-c", "\n".join(blocks("python.md", "python"))], check=True)
    (run,) = mlflow.MlflowClient(f"sqlite:///{tmp_path}/mlflow.db").search_runs(["0"])
    assert (run.data.tags["gate.verdict"], run.info.status) == ("pass", "FINISHED")


@pytest.mark.slow
@pytest.mark.mlflow
def test_the_commands_for_mlflow_and_history(command, tmp_path):
    table = regression_table()[["size", "target"]].rename(columns={"target": "units"})
    table.to_parquet("evaluation.parquet")
    model = LinearRegression().fit(table[["size"]], table["units"])
    mlflow.sklearn.save_model(model, "model", pip_requirements=[], serialization_format="cloudpickle")
    client = mlflow.MlflowClient(*[f"sqlite:///{tmp_path}/mlflow.db"] * 2)
    client.create_registered_model("demand")
    client.create_model_version("demand", (tmp_path / "model").as_uri())
    lines = [block.replace("\\\n", "") for block in blocks("mlflow.md", "sh") + blocks("history.md", "sh")]
    outcomes = [command(*shlex.split(line)[1:]) for line in lines]
    assert [outcome.code for outcome in outcomes] == [0, 0, 0]
    assert "demand@champion is now version 1" in outcomes[0].out
    assert "2 gated runs" in outcomes[2].out


def test_the_recipes_run_one_command_and_name_files_that_it_writes(command):
    gitlab, dvc = map(yaml.safe_load, blocks("pipelines.md", "yaml"))
    (airflow,) = [n for n in ast.walk(ast.parse(*blocks("pipelines.md", "python"))) if isinstance(n, ast.Return)]
    (line,) = {gitlab["gate"]["script"], dvc["stages"]["gate"]["cmd"], airflow.value.value}
    regression_table(broken=3).to_parquet("predictions.parquet")
    assert command(*shlex.split(line)[1:], "--no-mlflow", "--no-report").code == 1
    for file in (gitlab["gate"]["artifacts"]["reports"]["junit"], *dvc["stages"]["gate"]["metrics"][0]):
        assert Path(file).is_file()


def test_every_input_and_output_of_the_action_is_documented():
    page = (ROOT / "docs/2-guides/pull-requests.md").read_text(encoding="utf-8")
    assert [name for name in [*ACTION["inputs"], *ACTION["outputs"]] if f"`{name}`" not in page] == []
    (step,) = yaml.safe_load(*blocks("pull-requests.md", "yaml"))
    assert step["with"].keys() <= ACTION["inputs"].keys()
