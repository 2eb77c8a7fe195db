r"""The words and scripts of texts. A word is a run of `\w`, and case is ignored."""

from collections.abc import Sequence

import polars as pl

from gate.core.objects import Array
from gate.data.values import texts
from gate.policy.where import SCRIPTS

_WORD = r"\w+"


def words(column: pl.Series) -> pl.Series:
    """Each text as a list of words in lower case. A missing text has none."""
    return _lower(column).str.extract_all(_WORD)


def word_counts(column: pl.Series) -> Array:
    return texts(column).fill_null("").str.count_matches(_WORD).to_numpy()


def contains(column: pl.Series, phrases: Sequence[str]) -> Array:
    """Whether a text has all the words of one of the phrases, next to each other and in that order."""
    options = [r"\W+".join(phrase) for phrase in words(pl.Series(phrases, dtype=pl.String)).to_list()]
    if "" in options:
        raise ValueError("'contains' takes words, which are made of letters and digits")
    return _lower(column).str.contains(rf"(?:^|\W)(?:{'|'.join(options)})(?:\W|$)").to_numpy()


def has_script(column: pl.Series, scripts: Sequence[str]) -> Array:
    """Whether a text has a character of one of the scripts."""
    return texts(column).fill_null("").str.contains("|".join(SCRIPTS[script] for script in scripts)).to_numpy()


def _lower(column: pl.Series) -> pl.Series:
    return texts(column).fill_null("").str.to_lowercase()
