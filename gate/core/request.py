"""What the user asked for. The command's flags and the keywords of `gate.check` both become one of these."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import Any

Path = str | PathLike[str]


@dataclass(frozen=True, kw_only=True)
class Request:
    data: Any = None
    policy: Path | Mapping[str, Any] | None = None
    task: str | None = None
    target: Any = None
    prediction: Any = None
    """For `gate compare`, this or `model` is a dict with an entry for each candidate, by its name."""
    baseline: Any = None
    reruns: Sequence[Any] = ()
    """Other runs of the baseline's pipeline: each a column, a pattern, an array, a file, a model or a model's URI."""
    id: Any = None
    positive: object = None
    baseline_from: Any = None
    model: Any = None
    baseline_model: Any = None
    allow_no_baseline: bool = False
    qrels: Path | None = None
    train: Any = None
    derive: Callable[[Any], Any] | None = None
    engine: str | None = None
    out: Path | None = "gate-report"
    report: bool = True
    mlflow: bool = True
    run_id: str | None = None
    experiment: str | None = None
    promote: str | None = None
    versions: Mapping[str, str] = field(default_factory=dict)
    """Filled in when model URIs are fetched, for `Result.models`."""

    @property
    def inputs(self) -> list[Any]:
        """Whatever may name a file that the run reads."""
        return [self.data, self.baseline_from, self.train, self.qrels, *self.reruns]
