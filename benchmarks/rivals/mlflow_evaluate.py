"""MLflow's evaluation of both models, and its validation, logged to ./mlflow.db. usage: mlflow_evaluate.py TABLE"""

import sys

import mlflow
import pandas as pd
from mlflow.models import MetricThreshold

table = pd.read_parquet(sys.argv[1])
with mlflow.start_run():
    new, old = (
        mlflow.models.evaluate(
            data=table, targets="y_true", predictions=name, model_type="regressor", evaluators="regressor"
        )
        for name in ("y_pred", "y_baseline")
    )
    threshold = MetricThreshold(min_relative_change=0.0001, greater_is_better=False)
    mlflow.validate_evaluation_results({"mean_absolute_error": threshold}, new, old)
