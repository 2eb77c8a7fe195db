"""Imports the modules that a policy lists under `plugins`, so that their losses and checks are registered."""

import sys
from importlib import import_module
from pathlib import Path

from gate.core.problems import GateError
from gate.core.wording import shorten
from gate.policy.values import listed
from gate.policy.yaml_text import Document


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
