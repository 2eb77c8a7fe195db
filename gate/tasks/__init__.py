"""Tasks turn what the user has into a table with one row, and one loss for each model, for each object."""

from gate.inputs import open_inputs
from gate.policy.load import Loaded
from gate.request import Request
from gate.tasks.base import Prepared
from gate.tasks.tabular import tabular


def prepare(request: Request, loaded: Loaded) -> Prepared:
    table, loaded, finder = open_inputs(request, loaded)
    return Prepared(table, tabular(table, loaded, finder), loaded, finder)
