"""The user's own losses and metrics, and the import of the modules that a policy lists under `plugins`."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

from gate.core.problems import GateError
from gate.core.wording import shorten
from gate.policy.values import listed
from gate.policy.yaml_text import Document


@dataclass(frozen=True)
class UserFunction:
    """From a target and a prediction to a number for each row."""

    role: Literal["loss", "metric"]
    name: str
    call: Callable[..., Any]
    columns: tuple[str, ...]
    """Its further parameters, each of which names a column."""
    per_row: bool
    """Whether it takes one row at a time. Otherwise it takes arrays."""
    ratio: bool = False
    """Whether it gives a numerator and a denominator."""

    @property
    def title(self) -> str:
        return f"The {self.role} '{self.name}'"


LOSSES: dict[str, UserFunction] = {}
METRICS: dict[str, UserFunction] = {}


def import_plugins(document: Document, folder: Path) -> None:
    """A module is looked for beside the policy first, then among the installed ones."""
    names = document.value.get("plugins") if isinstance(document.value, dict) else None
    for name in listed(names or []):
        sys.path.insert(0, place := str(folder.absolute()))
        try:
            import_module(name)
        except (Exception, SystemExit) as error:
            raise GateError(
                f"{document.at(document.line(['plugins']))}: the plugin '{shorten(str(name))}' cannot be imported "
                f"({type(error).__name__}: {shorten(str(error), 200)}). Name a module beside the policy, without .py."
            ) from error
        finally:
            sys.path.remove(place)
