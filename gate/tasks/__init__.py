"""Tasks turn what the user has into a table with one row, and one loss for each model, for each object."""

from gate.inputs import open_inputs
from gate.policy.load import Loaded
from gate.problems import GateError
from gate.request import Request
from gate.tasks.base import Prepared
from gate.tasks.tabular import tabular


def prepare(request: Request, loaded: Loaded) -> Prepared:
    """A run imports only the task that it needs."""
    task = loaded.policy.task or ("ranking" if request.qrels is not None else None)
    if task == "ranking":
        from gate.tasks.ranking import ranking

        return ranking(request, loaded)
    if request.qrels is not None:
        raise GateError(f"--qrels is for ranking, but the task is {task}.")
    if task == "segmentation":
        from gate.tasks.segmentation import segmentation

        return segmentation(request, loaded)
    if task == "attention":
        from gate.tasks.attention import attention

        return attention(request, loaded)
    table, loaded, finder = open_inputs(request, loaded)
    if task == "custom":
        from gate.tasks.custom import custom

        return Prepared(table, custom(table, loaded, finder), loaded, finder)
    return Prepared(table, tabular(table, loaded, finder), loaded, finder)
