"""Loads a model that MLflow saved.

One that brings code gets a process of its own. Python keeps one module of each name, so beside another version of
itself it would run that version's code.
"""

import functools
import io
import os
import threading
from collections.abc import Callable
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from gate.core.problems import GateError, without_secrets
from gate.core.process import OWNED
from gate.core.wording import shorten
from gate.integrations.mlflow.store import scrubbed, talking, uris_as_variables

if TYPE_CHECKING:
    from gate.inputs.models import Scorer

_LIBRARIES = {f"mlflow.{name}" for name in ("sklearn", "lightgbm", "xgboost", "catboost", "statsmodels", "onnx")}
"""Loaders that run installed libraries only."""
_ONE_AT_A_TIME = threading.Lock()


def is_saved_model(path: str | os.PathLike[str]) -> bool:
    return os.path.isfile(os.path.join(path, "MLmodel"))


class SavedModel:
    def __init__(self, uri: str, folder: Path, kept: ExitStack) -> None:
        from gate.integrations.child import Child

        try:
            described = yaml.safe_load((folder / "MLmodel").read_bytes())
            flavors, loader = described["flavors"].values(), described["flavors"]["python_function"]["loader_module"]
        except (OSError, yaml.YAMLError, KeyError, TypeError, AttributeError):
            raise GateError("it has no MLmodel file that describes a model for `mlflow.pyfunc`.") from None
        self.uri, self.id, self._path = uri, described.get("model_id"), str(folder)
        self._child = None
        if loader not in _LIBRARIES or any(flavor.get("code") for flavor in flavors):
            self._child = Child("runs a model", "mlflow.pyfunc", environment=uris_as_variables())
            kept.callback(self._child.close)

    def scorer(self) -> "Scorer":
        child, path = self._child, self._path
        scorer = child.call(_describe, path) if child else _quietly(_load, path)

        def calling(name: str) -> Callable[[Any], Any]:
            return lambda rows: child.call(_call, path, name, rows) if child else _quietly(getattr(scorer, name), rows)

        decide = calling("decide") if scorer.decide else None
        return replace(scorer, function=calling("function"), decide=decide, name=Path(without_secrets(self.uri)).name)


def _load(path: str) -> "Scorer":
    from gate.inputs.models import scorer_of

    with talking():
        from mlflow import pyfunc

        try:
            return scorer_of(pyfunc.load_model(path))
        except (Exception, SystemExit) as error:
            cause = shorten(scrubbed(str(error)).partition("\n")[0], 400).rstrip(". ")
            raise GateError(f"it does not load ({type(error).__name__}: {cause}).") from None


_load_once = functools.cache(_load)


def _describe(path: str) -> "Scorer":
    """In the child. Functions cannot be sent, so `len` stands for each that there is."""
    scorer = _load_once(path)
    return replace(scorer, function=len, decide=len if scorer.decide else None)


def _call(path: str, function: str, frame: Any) -> Any:
    """In the child. The model's own exceptions could not be unpickled without its code."""
    from gate.inputs.models import called

    return called(getattr(_load_once(path), function), frame)


def _quietly(function: Callable[[Any], Any], given: Any) -> Any:
    """What a model prints may hold rows, and the command's output is public."""
    if not OWNED.is_set() or os.environ.get("GATE_DEBUG"):
        return function(given)
    with _ONE_AT_A_TIME, redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        return function(given)
