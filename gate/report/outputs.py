"""Writes a result and its files to the output folder."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from gate.core.result import Result
from gate.report.folder import Folder
from gate.report.junit import junit
from gate.report.markdown import markdown

if TYPE_CHECKING:
    from gate.explain.aggregates import Aggregates


def save(result: Result, folder: Folder, files: Mapping[str, bytes], aggregates: "Aggregates | None" = None) -> Result:
    if aggregates:
        from gate.report.page import report_files  # a run without a report does not wait for its libraries

        files = {**files, **report_files(result, aggregates, files)}
    result = result.model_copy(update={"files": [*files, "summary.md", "junit.xml", "result.json"], "out": folder.path})
    verdict = {
        "summary.md": markdown(result).encode(),
        "junit.xml": junit(result),
        "result.json": result.model_dump_json(indent=1).encode() + b"\n",
    }
    folder.write({**files, **verdict})
    return result
