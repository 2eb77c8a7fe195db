"""Models that MLflow saved: each runs its own code, and gets its inputs as its signature declares."""

import subprocess
import sys
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, Schema
from mlflow.types.schema import Array

import gate
from gate.inputs.signature import as_declared

pytestmark = [pytest.mark.mlflow, pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]
OPTIONS = {"task": "regression", "policy": {"checks": {"loss": {"max": 10}}}, "mlflow": False, "out": None}


def test_two_models_whose_code_has_one_name_each_run_their_own():
    class Priced(mlflow.pyfunc.PythonModel):
        def predict(self, context, model_input, params=None):
            import pricing

            print(model_input)
            return model_input["x"] + pricing.SURCHARGE

    for name, surcharge in (("old", 1), ("new", 50)):
        Path("pricing.py").write_text(f"SURCHARGE = {surcharge}")
        mlflow.pyfunc.save_model(name, python_model=Priced(), code_paths=["pricing.py"], pip_requirements=[])
    x = np.linspace(1000, 2000, 200)
    pd.DataFrame({"x": x, "target": x}).to_csv("t.csv", index=False)
    arguments = ["check", "t.csv", "--model", "new", "--baseline-model", "old", "--no-mlflow", "--no-report"]
    done = subprocess.run([sys.executable, "-m", "gate", *arguments], capture_output=True, text=True)
    result = gate.Result.load("gate-report")
    assert (done.returncode, result.mean_loss, result.baseline_mean_loss) == (1, 50, 1)
    assert "1005.02" not in done.stdout + done.stderr


@pytest.mark.parametrize("file", ["t.csv", "t.parquet"])
def test_inputs_have_the_declared_types_whatever_the_file_kept(file):
    table = pd.DataFrame(
        {
            "zip": ["90210", "10001", None, "60601"] * 50,
            "version": ["1.10", "1.2"] * 100,
            "day": ["2024-01-31T10:00:00", "2024-02-01T00:00:00"] * 100,
            "region": pd.Categorical(["north", "south"] * 100),
            "rooms": np.arange(200),
            "target": np.arange(200) + 0.5,
        }
    )
    texts = {name: set(table[name].dropna()) for name in ("zip", "version", "day", "region")}
    columns = [*(ColSpec("string", name) for name in texts), ColSpec("integer", "rooms")]
    columns += [ColSpec(Array(mlflow.types.DataType.double), "embedding", required=False)]

    class Exacting(mlflow.pyfunc.PythonModel):
        def predict(self, context, model_input, params=None):
            return model_input["rooms"] + sum(set(model_input[name].dropna()) != texts[name] for name in texts) * 100

    signature = ModelSignature(Schema(columns))
    mlflow.pyfunc.save_model("model", python_model=Exacting(), signature=signature, pip_requirements=[])
    table.to_csv(file, index=False) if file == "t.csv" else table.to_parquet(file)
    assert gate.check(file, model="model", **OPTIONS).mean_loss == 0.5


@pytest.mark.parametrize("values", [[1.5], [2**40], ["ann@example.org"]])
def test_values_that_the_declared_type_cannot_hold_are_refused_by_column(values):
    with pytest.raises(gate.GateError, match="declares 'rooms' as integer") as refusal:
        as_declared(pd.DataFrame({"rooms": values}), {"rooms": "integer"})
    assert "ann@" not in str(refusal.value)
