"""What the gate raises, and the phrases that its messages share."""

import re
from collections.abc import Sequence

from gate.core.wording import shorten


class GateError(Exception):
    """The model could not be judged. Each problem says where it is, what was found and what to do.

    Problems are printed in CI logs. So values that could be one person's, such as ids, go in `private` instead, which
    only result.json gets.
    """

    def __init__(self, *problems: str, private: Sequence[str] = ()) -> None:
        if private:
            problems = (*problems[:-1], f"{problems[-1]} The values are under `private` in result.json.")
        super().__init__(*problems)
        self.problems, self.private = problems, list(private)

    def __str__(self) -> str:
        return "\n".join(self.problems)


class BreachError(AssertionError):
    """A blocking rule was breached."""


def without_secrets(text: str) -> str:
    """Drops the user, password and query string of every URL in the text."""
    text = re.sub(r"(?<=://)[^\s/]*@", "", text)
    return re.sub(r"(://[^\s?'\"]*)\?[^\s'\"]*=[^\s'\"]*", r"\1", text)


def describe_failure(error: BaseException) -> list[str]:
    """What to tell the user, in place of a traceback."""
    if isinstance(error, GateError):
        problems = list(error.problems)
    elif isinstance(error, KeyboardInterrupt):
        problems = ["Interrupted before the work was done."]
    elif isinstance(error, MemoryError):
        problems = ["Out of memory. Parquet files are streamed, and columns.features limits what is read."]
    else:
        cause = shorten(str(error).partition("\n")[0], 200)
        problems = [f"The gate crashed ({type(error).__name__}: {cause}). GATE_DEBUG=1 shows where; please report it."]
    return [shorten(without_secrets(problem), 2000).encode(errors="replace").decode() for problem in problems]
