"""How figures, lists and names are written in every message."""

import difflib
from collections.abc import Iterable, Sequence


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


def figure(value: float, digits: int = 4) -> str:
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e12 else f"{value:.{digits}g}"


def percent(share: float) -> str:
    return figure(share * 100, 2 if abs(share) < 0.1 else 3) + "%"


def lean(mean_error: float) -> str:
    """`44 too high`, for targets that lie 44 below the predictions."""
    return f"{figure(abs(mean_error), 3)} too {'low' if mean_error > 0 else 'high'}"


def p_figure(p_value: float) -> str:
    return "p < 1e-15" if p_value < 1e-15 else f"p = {p_value:.2g}"
