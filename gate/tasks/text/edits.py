"""Counts the edits that turn a reference into a model's text, and shows them."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cpdist

from gate.core.objects import Array
from gate.core.wording import shorten
from gate.data.values import texts

_CONTEXT_WORDS = 6
_SHOWN_CHARACTERS = 2000


def tidy(column: pl.Series, *, normalize: bool) -> pl.Series:
    """With one space between words, and an empty string for what is missing."""
    text = texts(column).fill_null("")
    if normalize:
        text = text.str.to_lowercase().str.replace_all(r"['\u2019]", "").str.replace_all(r"\p{P}", " ")
    return text.str.replace_all(r"\s\s+|[^\S ]", " ").str.strip_chars()


def word_counts(text: pl.Series) -> Array:
    counts: Array = (text.str.count_matches(" ", literal=True) + (text != "")).to_numpy()
    return counts


@dataclass(frozen=True)
class Edits:
    """For each text, the fewest substitutions, deletions and insertions."""

    words: Array
    characters: Array


def edits(reference: pl.Series, output: pl.Series) -> Edits:
    differs = (reference != output).to_numpy()
    pair = [text.filter(differs).to_list() for text in (reference, output)]
    words, characters = np.zeros((2, len(differs)), np.int32)
    words[differs] = [Levenshtein.distance(true.split(), found.split()) for true, found in zip(*pair, strict=True)]
    if differs.any():
        characters[differs] = cpdist(*pair, scorer=Levenshtein.distance)
    return Edits(words, characters)


def difference(reference: str, output: str) -> str:
    """As `git diff --word-diff` writes it: the [-cat-]{+cap+} sat. Long stretches that agree are cut."""
    true, found, parts = reference.split(), output.split(), []
    for step in Levenshtein.opcodes(true, found):
        lost, added = true[step.src_start : step.src_end], found[step.dest_start : step.dest_end]
        if step.tag != "equal":
            parts.append(_marked("[-", lost, "-]") + _marked("{+", added, "+}"))
        elif len(lost) > 3 * _CONTEXT_WORDS:
            parts += [*lost[:_CONTEXT_WORDS], "...", *lost[-_CONTEXT_WORDS:]]
        else:
            parts += lost
    return shorten(" ".join(parts), _SHOWN_CHARACTERS)


def _marked(start: str, words: list[str], end: str) -> str:
    return start + shorten(" ".join(words), _SHOWN_CHARACTERS // 8) + end if words else ""
