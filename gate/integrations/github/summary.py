"""The step summary of a GitHub Actions job."""

import os
from contextlib import suppress

_MOST_BYTES = 2**20  # GitHub drops a larger summary whole
_CUT = b"\n\nThe rest was cut: the step summary is full.\n"


def add_to_summary(text: str) -> None:
    """Does nothing outside GitHub Actions. A summary that cannot be written must not change the exit code."""
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        with suppress(OSError), open(path, "ab") as file:
            content, room = f"\n{text}".encode(errors="replace"), _MOST_BYTES - file.tell()
            if len(content) <= room:
                file.write(content)
            elif room >= len(_CUT):
                file.write(content[: room - len(_CUT)].rpartition(b"\n")[0] + _CUT)
