"""Brings the request's data, arrays, models and baseline file together as one table."""

from gate.core.problems import GateError
from gate.core.request import Request
from gate.data.names import Finder
from gate.data.read import open_table
from gate.data.table import Table
from gate.policy.load import Loaded


def open_inputs(request: Request, loaded: Loaded) -> tuple[Table, Loaded, Finder]:
    """The table, the policy with the names of any columns that were added, and a finder of the table's columns."""
    from gate.inputs.given import arrays_in, as_table, with_given
    from gate.inputs.roles import named

    columns = loaded.policy.columns
    text = [name for name in (columns.id, columns.group) if name]
    _refuse_two_baselines(request)
    arrays, data = arrays_in(request), request.data
    if data is None and not arrays:
        raise GateError("There is no table to judge. Name one, as in `gate check predictions.parquet`.")
    if request.engine == "spark":
        from gate.data.spark import spark_frame

        data = spark_frame(data)
    table = open_table(as_table(data, arrays), exclude=columns.exclude, text=text)
    table, loaded = with_given(table, loaded, request, arrays)
    if request.baseline_from is not None:
        from gate.inputs.baseline_file import with_baseline

        finder = Finder(table.name, table.schema.names(), columns.exclude)
        prediction, target = named("prediction", loaded, finder), named("target", loaded, finder, required=False)
        finder.done()
        assert prediction is not None
        prediction = columns.prediction or prediction  # a file of earlier predictions follows the policy's naming
        other = spark_frame(request.baseline_from) if request.engine == "spark" else request.baseline_from
        table, loaded = with_baseline(table, open_table(other, text=text), loaded, prediction, target)
    return table, loaded, Finder(table.name, table.schema.names(), columns.exclude)


def _refuse_two_baselines(request: Request) -> None:
    given = [name for name in ("baseline", "baseline_from", "baseline_model") if getattr(request, name) is not None]
    if given == ["baseline", "baseline_from"] and isinstance(request.baseline, str):
        return  # the column of that file
    if len(given) > 1:
        flags = " and ".join("--" + name.replace("_", "-") for name in given)
        raise GateError(f"{flags} each give a baseline. Keep one.")
