"""Writes a result and its files to the output folder."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from gate.core.result import Result, candidate_folder
from gate.report.folder import Folder
from gate.report.junit import junit
from gate.report.markdown import markdown

if TYPE_CHECKING:
    from gate.explain.aggregates import Aggregates


def save(result: Result, folder: Folder, files: Mapping[str, bytes], aggregates: "Aggregates | None" = None) -> Result:
    if aggregates:
        from gate.report.page import report_files  # a run without a report does not wait for its libraries

        files = {**files, **report_files(result, aggregates, files)}
    if result.leaderboard:
        files = {**files, "comparison.json": result.leaderboard.model_dump_json(indent=1).encode() + b"\n"}
    result, files = _with_verdict(result, files)
    folder.write(files)
    return result.model_copy(update={"out": folder.path})


def candidate_files(name: str, result: Result, files: Mapping[str, bytes]) -> dict[str, bytes]:
    """One of several candidates has an output folder of its own, within the run's."""
    return {f"{candidate_folder(name)}/{path}": data for path, data in _with_verdict(result, files)[1].items()}


def _with_verdict(result: Result, files: Mapping[str, bytes]) -> tuple[Result, dict[str, bytes]]:
    """The files, followed by those that state the verdict, and the result that lists them all."""
    result = result.model_copy(update={"files": [*files, "summary.md", "junit.xml", "result.json"]})
    verdict = {
        "summary.md": markdown(result).encode(),
        "junit.xml": junit(result),
        "result.json": result.model_dump_json(indent=1).encode() + b"\n",
    }
    return result, {**files, **verdict}
