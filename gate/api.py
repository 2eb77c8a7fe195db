"""`gate.check`: the gate as a function."""

import logging
from collections.abc import Callable, Mapping
from typing import Any, Literal

from numpy.typing import ArrayLike

from gate.core.escape import for_log
from gate.core.request import Path, Request
from gate.core.result import Result
from gate.integrations.mlflow.send import judge_and_publish
from gate.policy.model import TaskName

Column = Path | ArrayLike
"""A column's name, a pattern such as `proba_*`, or the values themselves."""


def check(
    data: Any = None,
    *,
    policy: Path | Mapping[str, Any] | None = None,
    task: TaskName | None = None,
    target: Column | None = None,
    prediction: Column | None = None,
    baseline: Column | None = None,
    id: Column | None = None,
    positive: object = None,
    baseline_from: Any = None,
    model: Any = None,
    baseline_model: Any = None,
    allow_no_baseline: bool = False,
    qrels: Path | None = None,
    train: Any = None,
    derive: Callable[[Any], Any] | None = None,
    engine: Literal["local", "spark"] | None = None,
    out: Path | None = "gate-report",
    report: bool = True,
    mlflow: bool = True,
    run_id: str | None = None,
    experiment: str | None = None,
    promote: str | None = None,
) -> Result:
    """Judges a model against a policy, saves the evidence, and logs it to MLflow.

    Args:
        data: A path, a pandas, Polars, Arrow or Spark table, a dict of columns, or a matrix of features.
        policy: A YAML file or its content as a dict. Default: ./gate.yaml, else the built-in policy.
        task: Inferred where the data leaves no doubt.
        target: The true values: a column's name, or an array.
        prediction: The candidate's predictions, likewise. A matrix holds a column for each class or quantile.
        baseline: The production model's predictions, likewise.
        id: Joins `baseline_from`, and names the debug samples.
        positive: The label that a binary model's score is the probability of.
        baseline_from: A table, path or run artifact's URI with the baseline's predictions.
        model: A fitted model, a function of a DataFrame or an MLflow URI. Scores `data`, unless `prediction` is given.
        baseline_model: The same for the production model.
        allow_no_baseline: Skips the rules that compare, if there is no baseline yet.
        qrels: Relevance judgements for TREC run files.
        train: The training table, for the `shift` check.
        derive: Recomputes a DataFrame's derived features, for the `response` check.
        engine: With `spark`, `data` may also be a table's name.
        out: The folder for the outputs. None keeps no files.
        report: False skips charts, HTML and explanations, which never change the verdict.
        mlflow: False logs nothing.
        run_id: The MLflow run to log to. Default: the active run, else MLFLOW_RUN_ID, else a new run.
        experiment: The MLflow experiment of a new run.
        promote: The alias to move to `model` on a pass.

    Returns:
        The result, also on a breach: see `passed` and `raise_on_breach()`. If logging failed, `publish_error` says why.

    Raises:
        GateError: The policy, the data or a model cannot be used.
    """
    result, _ = judge_and_publish(Request(**locals()), announce=lambda _: None)
    if result.publish_error:
        logging.getLogger("gate").warning("Publishing the gate's result failed. %s", for_log(result.publish_error))
    return result
