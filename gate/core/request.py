"""What the user asked for. The command's flags and the keywords of `gate.check` both become one of these."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import PurePath
from typing import Any

from gate.core.problems import without_secrets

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
    reruns: Any = None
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
    reruns_are_versions: bool = False
    """Filled in when the reruns are earlier versions from the registry."""
    versions: Mapping[str, str] = field(default_factory=dict)
    """Filled in when model URIs are fetched, for `Result.models`."""

    @property
    def inputs(self) -> list[Any]:
        """Whatever may name a file that the run reads."""
        predictions = self.prediction.values() if isinstance(self.prediction, Mapping) else ()
        return [self.data, self.baseline_from, self.train, self.qrels, *self.each_rerun, *predictions]

    @property
    def each_rerun(self) -> list[Any]:
        """A single one need not be in a list."""
        return [] if self.reruns is None else [*self.reruns] if isinstance(self.reruns, list | tuple) else [self.reruns]

    @property
    def candidates(self) -> list[str]:
        """Their names, where several are to be ranked."""
        given = [named for named in (self.model, self.prediction) if isinstance(named, Mapping)]
        return list(dict.fromkeys(str(name) for named in given for name in named))

    def versions_for(self, candidate: str) -> dict[str, str]:
        """As they would be if this were the only candidate."""
        others = set(self.candidates) - {candidate}
        return {
            "candidate" if name == candidate else name: uri for name, uri in self.versions.items() if name not in others
        }

    def title_for(self, candidate: str, column: str | None, table: str) -> str:
        """The candidate by its version, its own name or its column; and the table without its folder."""
        if candidate in self.versions or self.candidates:
            name = self.versions.get(candidate, candidate).removeprefix("models:/")
        elif self.model is not None:
            name = getattr(self.model, "__name__", None) or getattr(self.model, "name", type(self.model).__name__)
        else:
            name = column or candidate
        return f"{name} on {table if '*' in table else PurePath(table).name or table}"


def by_name(given: Any, noun: str) -> dict[str, Any]:
    """Several candidates as a dict. A column, path or URI names itself. Anything else gets the noun and a number."""
    if given is None or isinstance(given, Mapping):
        return {str(name): one for name, one in (given or {}).items()}
    named: dict[str, Any] = {}
    for place, one in enumerate(given if isinstance(given, list | tuple) else [given], 1):
        name = without_secrets(str(one)) if isinstance(one, str | PathLike) else f"{noun} {place}"
        named[f"{name} {place}" if name in named else name] = one
    return named
