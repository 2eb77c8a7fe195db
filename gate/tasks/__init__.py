"""Tasks turn what the user has into a table with one row, and one loss for each model, for each object."""

from gate.core.problems import GateError
from gate.core.request import Request
from gate.policy.load import Loaded
from gate.policy.plugins import LOSSES
from gate.tasks.base import Prepared
from gate.tasks.tabular import tabular


def prepare(request: Request, loaded: Loaded) -> Prepared:
    """A run imports only the task that it needs."""
    task = loaded.policy.task or ("ranking" if request.qrels is not None else None)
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
    if task in (None, "custom") and loaded.policy.loss in LOSSES:
        from gate.tasks.raw import raw

        return raw(request, loaded)
    if task == "text":
        from gate.tasks.text.task import text

        return text(request, loaded)
    if task == "custom":
        from gate.tasks.custom.task import custom

        return custom(request, loaded)
    return tabular(request, loaded)
