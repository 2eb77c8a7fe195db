"""Brings the request's data, arrays, models and baseline file together as one table."""

from gate.data.names import Finder
from gate.data.read import open_table
from gate.data.table import Table
from gate.policy.load import Loaded
from gate.problems import GateError
from gate.request import Request


def open_inputs(request: Request, loaded: Loaded) -> tuple[Table, Loaded, Finder]:
    """The table, the policy with the names of any columns that were added, and a finder of the table's columns."""
    from gate.tasks.roles import named

    columns = loaded.policy.columns
    text = [name for name in (columns.id, columns.group) if name]
    if request.data is None:
        raise GateError("There is no table to judge. Name one, as in `gate check predictions.parquet`.")
    data = request.data
    if request.engine == "spark":
        from gate.data.spark import spark_frame

        data = spark_frame(data)
    table = open_table(data, exclude=columns.exclude, text=text)
    if request.baseline_from is not None:
        from gate.data.baseline_file import with_baseline

        finder = Finder(table.name, table.schema.names(), columns.exclude)
        prediction, target = named("prediction", loaded, finder), named("target", loaded, finder, required=False)
        finder.done()
        assert prediction is not None
        other = spark_frame(request.baseline_from) if request.engine == "spark" else request.baseline_from
        table, loaded = with_baseline(table, open_table(other, text=text), loaded, prediction, target)
    return table, loaded, Finder(table.name, table.schema.names(), columns.exclude)
