"""Writes a result and its files to the output folder."""

from collections.abc import Mapping

from gate.core.result import Result
from gate.report.folder import Folder
from gate.report.junit import junit
from gate.report.markdown import markdown


def save(result: Result, folder: Folder, files: Mapping[str, bytes]) -> Result:
    result = result.model_copy(update={"files": [*files, "summary.md", "junit.xml", "result.json"], "out": folder.path})
    verdict = {
        "summary.md": markdown(result).encode(),
        "junit.xml": junit(result),
        "result.json": result.model_dump_json(indent=1).encode() + b"\n",
    }
    folder.write({**files, **verdict})
    return result
