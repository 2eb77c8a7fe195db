"""Tasks turn what the user has into a table with one row, and one loss for each model, for each object."""

import os
from dataclasses import replace
from typing import Any

from gate.core.problems import GateError
from gate.core.request import Request
from gate.inputs.assemble import open_inputs
from gate.policy.load import Loaded
from gate.tasks.base import Prepared
from gate.tasks.tabular import tabular


def prepare(request: Request, loaded: Loaded) -> Prepared:
    """A run imports only the task that it needs."""
    task = loaded.policy.task or ("ranking" if request.qrels is not None else None)
    request, loaded = _paths_as_text(request, loaded)
    if task == "ranking":
        from gate.tasks.ranking.task import ranking

        return ranking(request, loaded)
    if request.qrels is not None:
        raise GateError(f"--qrels is for ranking, but the task is {task}.")
    if task == "segmentation":
        from gate.tasks.segmentation.task import segmentation

        return segmentation(request, loaded)
    if task == "attention":
        from gate.tasks.attention.task import attention

        return attention(request, loaded)
    table, loaded, finder = open_inputs(request, loaded)
    if task == "custom":
        from gate.tasks.custom.task import custom

        return Prepared(table, custom(table, loaded, finder), loaded, finder)
    return Prepared(table, tabular(table, loaded, finder), loaded, finder)


def _paths_as_text(request: Request, loaded: Loaded) -> tuple[Request, Loaded]:
    """Folders and run files may stand where columns do, and Python callers have them as paths."""
    given = {role: getattr(request, role) for role in ("target", "prediction", "baseline")}
    paths: dict[str, Any] = {role: os.fspath(path) for role, path in given.items() if isinstance(path, os.PathLike)}
    return replace(request, **paths), loaded.with_columns(**paths)
