"""Three releases of a demand model through the gate and MLflow's registry.

The first is promoted, a better one replaces it, and one that breaks a region is blocked. The data is made up.
It logs to MLFLOW_TRACKING_URI, else to ./mlflow.db. Afterwards, run `gate history --experiment demand`.
"""

import mlflow
import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor

import gate

FEATURES = ["price", "temperature", "region"]


def sales(rows, seed):
    rng = np.random.default_rng(seed)
    price, temperature, region = rng.uniform(2, 10, rows), rng.normal(15, 8, rows), rng.integers(0, 20, rows)
    units = 200 / np.sqrt(price) + 1.5 * temperature + 2 * region + rng.normal(0, 6, rows)
    columns = {"price": price, "temperature": temperature, "region": region, "units": units}
    return pd.DataFrame(columns).rename_axis("id").reset_index()


def release(title, training, evaluation, trees):
    with mlflow.start_run(run_name=title):
        model = LGBMRegressor(n_estimators=trees, num_leaves=15, n_jobs=1, verbose=-1)
        model.fit(training[FEATURES], training["units"])
        logged = mlflow.lightgbm.log_model(
            model.booster_, name="model", registered_model_name="demand", pip_requirements=["lightgbm"]
        )
        result = gate.check(
            evaluation,
            target="units",
            model=logged.model_uri,
            baseline_model="models:/demand@champion",
            allow_no_baseline=True,  # the first release has no champion to beat
            promote="champion",
        )
    champion = mlflow.MlflowClient().get_model_version_by_alias("demand", "champion")
    print(f"\n{title}\n{result}\nThe champion is version {champion.version}.")


if __name__ == "__main__":
    mlflow.set_experiment("demand")
    training, evaluation = sales(20_000, seed=0), sales(5_000, seed=1)
    release("first", training, evaluation, trees=20)
    release("better", training, evaluation, trees=28)
    # One region's sales were recorded a tenth too low. More trees hide that in the average.
    damaged = training.assign(units=training["units"].where(training["region"] != 7, training["units"] * 0.9))
    release("broken region", damaged, evaluation, trees=200)
