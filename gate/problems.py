"""What the gate raises, and the phrases that its messages share."""

import difflib
import re
from collections.abc import Iterable, Sequence


class GateError(Exception):
    """The model could not be judged. Each problem says where it is, what was found and what to do."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(self.problems)


class BreachError(AssertionError):
    """A blocking rule was breached."""


def listing(items: Sequence[object], most: int = 8) -> str:
    """The first few items, each cut short, and how many are left."""
    shown = ", ".join(shorten(str(item)) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def shorten(text: str, most: int = 60) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def suggestion(name: str, valid: Iterable[str]) -> str:
    """A sentence with the nearest valid name, or else with the valid names."""
    names = {option.casefold(): option for option in valid}
    near = difflib.get_close_matches(shorten(name).casefold(), names, n=1)
    return f"Did you mean '{names[near[0]]}'?" if near else f"Choose from: {listing(list(names.values()), 30)}."


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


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
