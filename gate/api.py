"""`gate.check`: the gate as a function."""

import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from numpy.typing import ArrayLike

from gate.core import result
from gate.core.escape import for_log
from gate.core.problems import BreachError, GateError
from gate.core.request import Path, Request, by_name
from gate.integrations.guest import as_guest
from gate.policy.model import TaskName
from gate.report import notebook, terminal
from gate.report.story import story
from gate.runner import run

Column = Path | ArrayLike
"""A column's name, a pattern such as `proba_*`, or the values themselves."""


class Result(result.Result):
    """A result that can show itself, in a terminal or a notebook."""

    def raise_on_breach(self) -> None:
        """Raises BreachError if a blocking rule was breached, and GateError if one could not be judged."""
        __tracebackhide__ = True
        if not self.passed:
            raise (BreachError if self.verdict == "fail" else GateError)(terminal.reasons(self))

    def __str__(self) -> str:
        return terminal.summary(self)

    def __repr__(self) -> str:
        return f"<gate.Result {story(self).headline}>"

    def _repr_html_(self) -> str:
        return notebook.display(self)


class Comparison(Result):
    """The result of the winner, or else of the best candidate that failed, with the ranking of them all."""

    leaderboard: result.Leaderboard

    @property
    def winner(self) -> str | None:
        return self.leaderboard.winner

    @property
    def candidates(self) -> list[result.Candidate]:
        """Best first."""
        return self.leaderboard.candidates

    @property
    def results(self) -> dict[str, Result]:
        """Each candidate's own, by its name."""
        return {
            one.name: Result.model_construct(**dict(one.result)) for one in self.candidates if one.result is not None
        }


def check(
    data: Any = None,
    *,
    policy: Path | Mapping[str, Any] | None = None,
    task: TaskName | None = None,
    target: Column | None = None,
    prediction: Column | None = None,
    baseline: Column | None = None,
    reruns: Sequence[Any] | None = None,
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
        reruns: Other runs of the baseline's pipeline: each a column, a pattern, an array, a table or a model.
        id: Joins `baseline_from`, and names the debug samples. A list of columns is one key.
        positive: The label that a binary model's score is the probability of.
        baseline_from: A table, path or run artifact's URI with the baseline's predictions.
        model: A fitted model, a function of a DataFrame or an MLflow URI. Scores `data`, unless `prediction` is given.
        baseline_model: The same for the production model.
        allow_no_baseline: Skips the rules that compare, if there is no baseline yet.
        qrels: Relevance judgements for TREC run files.
        train: The training table, to compare the inputs with. It also gives the scale of each series of a forecast.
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
    return Result.model_construct(**dict(_outcome(Request(**locals()))))


def compare(data: Any = None, *, prediction: Any = None, model: Any = None, **options: Any) -> Comparison:
    """Judges several candidates against one baseline, and picks the best of those that pass.

    Args:
        data: As for `check`.
        prediction: The candidates' columns, patterns, files or arrays: a list, or a dict by the names to give them.
        model: Likewise, fitted models or MLflow URIs.
        options: Any other keyword of `check`. `promote` moves the alias to the winner.

    Returns:
        The winner's result with the leaderboard. It is true only if there is a winner.

    Raises:
        GateError: The policy, the data or any of the models cannot be used.
    """
    named: dict[str, Any] = {"prediction": by_name(prediction, "prediction"), "model": by_name(model, "model") or None}
    request = Request(data=data, **named, **options)
    return Comparison.model_construct(**dict(_outcome(request)))


def _outcome(request: Request) -> result.Result:
    found = as_guest(run, request)
    if found.publish_error:
        logging.getLogger("gate").warning("Publishing the gate's result failed. %s", for_log(found.publish_error))
    return found
