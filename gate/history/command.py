"""`gate history`."""

from pathlib import Path

from gate.problems import GateError
from gate.publish.worker import Worker
from gate.report.escape import for_log


def history(experiment: str | None, last: int, only: str | None, out: str) -> str:
    """Writes the page, and gives the text for the terminal."""
    if last < 1:
        raise GateError("--last must be 1 or more.")
    with Worker() as worker:
        worker.start()
        # Imported only now, so that the worker's imports overlap these.
        from gate.history.page import page
        from gate.history.runs import read_runs
        from gate.history.story import tell
        from gate.history.terminal import text

        story = tell(worker.call(read_runs, experiment, last, only))
    file = Path(out) if out.lower().endswith(".html") else Path(out, "history.html")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(page(story), encoding="utf-8")
    except OSError as error:
        raise GateError(f"Cannot write {file}: {error.strerror}. Choose another place with --out.") from None
    return f"{text(story)}\n\nOpen {for_log(str(file))}"
