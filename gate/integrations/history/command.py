"""`gate history`."""

from pathlib import Path

from gate.core.escape import for_log
from gate.core.problems import GateError
from gate.integrations.history.page import page
from gate.integrations.history.runs import read_runs
from gate.integrations.history.story import tell
from gate.integrations.history.terminal import text
from gate.integrations.mlflow.store import talking


def history(experiment: str | None, last: int, only: str | None, out: str) -> str:
    """Writes the page, and gives the text for the terminal."""
    if last < 1:
        raise GateError("--last must be 1 or more.")
    with talking():
        story = tell(read_runs(experiment, last, only))
    file = Path(out) if out.lower().endswith(".html") else Path(out, "history.html")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(page(story), encoding="utf-8")
    except OSError as error:
        raise GateError(f"Cannot write {file}: {error.strerror}. Choose another place with --out.") from None
    return f"{text(story)}\n\nOpen {for_log(str(file))}"
