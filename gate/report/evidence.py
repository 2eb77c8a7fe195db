"""Writes all that a judged run leaves behind: samples, explanations and the verdict."""

from collections.abc import Mapping

from gate.core.result import Result
from gate.data.csv_output import to_csv
from gate.engine.measuring import Measured
from gate.explain import attached, explain
from gate.explain.samples import debug_samples, path_of
from gate.report.folder import Folder
from gate.report.outputs import save


def write_evidence(
    result: Result, measured: Measured, own: Mapping[str, bytes], folder: Folder, *, report: bool
) -> Result:
    """`own` are the files that the task made while it read its inputs."""
    samples = debug_samples(measured, result.checks)
    result = result.model_copy(update={"samples": {name: path_of(name) for name in samples}})
    result, exported = attached(result, measured)
    files = {**own, **exported, **{result.samples[name]: to_csv(sample) for name, sample in samples.items()}}
    if report:
        rows = {name: top.frame for name, top in measured.summary.tops.items() if isinstance(name, str)}
        pictures = measured.scan.layout.task.files(rows)
        result, explained = explain(result, measured, samples, pictures)
        files |= pictures | explained
    return save(result, folder, files)
