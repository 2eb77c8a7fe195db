"""What the user gave for the target and for each model, before any table is opened."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gate.core import limits
from gate.core.objects import BASELINE, CANDIDATE, RERUN
from gate.core.problems import GateError
from gate.core.request import Request
from gate.data.names import folded
from gate.inputs.models import Scorer
from gate.policy.load import Loaded

TARGET = "target"


@dataclass(frozen=True)
class Values:
    """An array with an entry for each of the table's rows."""

    array: Any


@dataclass(frozen=True)
class Fitted:
    """A model that has yet to score the table."""

    model: Any


@dataclass(frozen=True)
class Saved:
    """Another table, or its path, to be joined by id."""

    data: Any
    column: str | None = None


Source = str | Values | Fitted | Saved | None
"""Text is a column, a pattern or a path. None leaves the column to be found by its usual name."""


def sources(request: Request, loaded: Loaded) -> dict[str, Source]:
    """The target, the candidates, the baseline and its reruns, by name."""
    columns = loaded.policy.columns
    return {
        TARGET: source_of(TARGET, request.target) or columns.target,
        **_candidates(request, loaded),
        BASELINE: _baseline(request, loaded),
        **{
            f"{RERUN}{number}": _any_source("reruns", rerun, loaded)
            for number, rerun in enumerate(request.each_rerun or columns.reruns, 1)
        },
    }


def role_of(name: str) -> str:
    """The key of `columns` that a source of this name comes under."""
    return name if name in (TARGET, BASELINE) else "reruns" if name.startswith(RERUN) else "prediction"


def source_of(role: str, given: Any) -> str | Values | None:
    if given is None or isinstance(given, str | os.PathLike):
        return None if given is None else os.fspath(given)
    if not hasattr(given, "__len__") or isinstance(given, Mapping | set) or getattr(given, "ndim", 1) == 0:
        hint = " A model goes in `model` or `baseline_model`." if role in ("prediction", BASELINE) else ""
        raise GateError(f"`{role}` must be a column's name or an array, not a {type(given).__name__}.{hint}")
    return Values(given)


def _candidates(request: Request, loaded: Loaded) -> dict[str, Source]:
    """Predictions are judged in place of the model that made them."""
    predictions, models = request.prediction, request.model
    if not isinstance(predictions, Mapping) and not isinstance(models, Mapping):
        fitted = None if models is None else Fitted(models)
        return {CANDIDATE: source_of("prediction", predictions) or fitted or loaded.policy.columns.prediction}
    if not all(given is None or isinstance(given, Mapping) for given in (predictions, models)):
        raise GateError("With several candidates, `prediction` and `model` are each a dict by the candidates' names.")
    found: dict[str, Source] = {str(name): Fitted(model) for name, model in (models or {}).items()}
    found |= {str(name): _any_source("prediction", given, loaded) for name, given in (predictions or {}).items()}
    if not found:
        raise GateError("There is no candidate to judge. List them after --prediction or --model.")
    if len(found) > limits.CANDIDATES:
        raise GateError(f"There are {len(found):,} candidates. Compare at most {limits.CANDIDATES} at once.")
    if len(found) == 1 and "*" in next(iter(found)):
        raise GateError("A pattern is the columns of one candidate. List each, or judge one with `gate check`.")
    if reserved := [name for name in found if role_of(name) != "prediction" or not name]:
        raise GateError(f"A candidate cannot be called '{reserved[0]}', which is the name of another role. Rename it.")
    return found


def _baseline(request: Request, loaded: Loaded) -> Source:
    given = [name for name in ("baseline", "baseline_from", "baseline_model") if getattr(request, name) is not None]
    source = source_of(BASELINE, request.baseline) or loaded.policy.columns.baseline
    if request.baseline_from is not None and request.baseline_model is None and not isinstance(source, Values):
        return Saved(request.baseline_from, source)
    if len(given) > 1:
        flags = " and ".join("--" + name.replace("_", "-") for name in given)
        raise GateError(f"{flags} each give a baseline. Keep one.")
    return source if request.baseline_model is None else Fitted(request.baseline_model)


def _any_source(role: str, given: Any, loaded: Loaded) -> Source:
    """A frame that holds the ids is a table to join. Any other is a matrix of outputs."""
    if isinstance(given, Scorer) or callable(given) or callable(getattr(given, "predict", None)):
        return Fitted(given)
    names = given if isinstance(given, Mapping) else getattr(given, "column_names", getattr(given, "columns", ()))
    if set(map(folded, loaded.policy.columns.key or ["id"])) <= {folded(str(name)) for name in names}:
        return Saved(given)
    if given is None:
        raise GateError(f"`{role}` holds None in place of a column's name, an array, a file or a model.")
    return source_of(role, given)
