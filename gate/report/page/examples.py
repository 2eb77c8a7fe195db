"""Objects shown whole: the task's pictures, and both models' lists or texts side by side."""

import base64
import re
from collections.abc import Mapping

from gate.explain.aggregates import Explorer

_PICTURES, _PICTURE_BYTES = 4, 110_000  # for each list of rows
_PAIRS = 3
Parts = list[tuple[str, str]]
"""Pieces of text, each with the tag that marks it."""


def pictures(files: Mapping[str, bytes], kind: str) -> list[tuple[str, str]]:
    """The first few, each with its file's name and in base64."""
    shown, room = [], _PICTURE_BYTES
    for path, content in files.items():
        if path.startswith(f"samples/{kind}/") and path.endswith(".png") and len(content) <= room:
            shown.append((path.rpartition("/")[2], base64.b64encode(content).decode()))
            room -= len(content)
    return shown[:_PICTURES]


def pairs(explorer: Explorer, kind: str) -> list[tuple[str, list[tuple[float, Parts]]]]:
    """For the first few rows: the id, and each model's loss with its ranking or its text."""
    column = explorer.output_column
    if column is None:
        return []
    parts = _ranking if column == "ranking" else _difference
    losses = [explorer.figures[name] for name in ("loss", "baseline_loss") if name in explorer.figures]
    names = [prefix + column for prefix in ("", "baseline_")]
    found = []
    for row in explorer.lists.get(kind, [])[:_PAIRS]:
        cells = dict(zip(explorer.columns, explorer.cells[row], strict=True))
        models = [(loss[row], parts(cells.get(name) or "")) for loss, name in zip(losses, names, strict=False)]
        found.append((str(explorer.cells[row][0]), models))
    return found


def _ranking(text: str) -> Parts:
    """From `d7 (2), d3`, where a relevant item has its relevance in brackets."""
    return [(item, "mark" if re.search(r"\([\d.]+\)$", item) else "span") for item in text.split(", ") if item]


def _difference(text: str) -> Parts:
    """From `the [-cat-]{+cap+} sat`."""
    pieces = re.split(r"\[-(.*?)-\]|\{\+(.*?)\+\}", text)
    return [(piece, ("span", "del", "ins")[place % 3]) for place, piece in enumerate(pieces) if piece]
