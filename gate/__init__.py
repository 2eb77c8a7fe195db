"""A quality gate for ML pipelines: `gate.check(data, ...)` judges a model's residuals against a policy."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gate.core import __version__
from gate.core.problems import BreachError, GateError

if TYPE_CHECKING:
    from gate.api import Comparison, Result, check, compare
    from gate.checks.user_defined import loss, metric

__all__ = ["BreachError", "Comparison", "GateError", "Result", "__version__", "check", "compare", "loss", "metric"]

_LATE = dict.fromkeys(["check", "compare", "Comparison", "Result"], "gate.api")
_LATE |= dict.fromkeys(["loss", "metric"], "gate.checks.user_defined")


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `gate --help` loads no numerical library."""
    if name not in _LATE:
        raise AttributeError(f"module 'gate' has no attribute {name!r}")
    return getattr(import_module(_LATE[name]), name)
