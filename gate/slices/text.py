"""The words, two-word phrases, length and scripts of a text, as features."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from gate.core.objects import Array
from gate.data.select import part_of
from gate.data.text import has_script, words
from gate.data.values import TEXT, texts
from gate.policy.where import SCRIPTS
from gate.slices.binning import as_ranges
from gate.slices.features import Feature, overlapping

_PEEK = 1000
_FEWEST_TEXTS = 25
_FEWEST_GROUPS = 3
_FEWEST_OF_A_SCRIPT = 5
_MOST_BYTES = 30_000_000
_COULD_BE_AN_ID = r"\d{5}|^.{30}"


def is_free_text(column: pl.Series) -> bool:
    """Many different values that are longer than a name: over two words on average, or in a script without spaces."""
    if column.dtype not in TEXT:
        return False
    distinct = column[:_PEEK].unique().drop_nulls()
    if len(distinct) < _PEEK / 2:  # most rows may have no comment
        distinct = column.unique(maintain_order=True).drop_nulls()[:_PEEK]
    if len(distinct) < _FEWEST_TEXTS:
        return False
    gaps = (
        distinct.cast(pl.String).str.head(200).str.count_matches(r"\S\s+|[\p{han}\p{hiragana}\p{katakana}\p{thai}]{3}")
    )
    return bool(gaps.sum() >= 1.5 * len(distinct))


def text_features(column: pl.Series, groups: Array | None) -> Iterator[Feature]:
    column = texts(column)
    # Of very long texts, every few rows show the words. The groups that they suggest are measured on all rows.
    step = 1 + int(column.str.len_bytes().cast(pl.Int64).sum()) // _MOST_BYTES
    read = column if step == 1 else column.set(pl.Series(np.arange(len(column)) % step > 0), None)
    split = words(read)
    lengths = split.list.len() if step == 1 else part_of(column, "words")
    yield from (replace(feature, part="words") for feature in as_ranges(lengths))
    yield from _words(read, split, groups)
    yield from _scripts(column)


def _words(column: pl.Series, split: pl.Series, groups: Array | None) -> Iterator[Feature]:
    """A rare word may be someone's name. So a word must be in many different texts, and from several groups."""
    from scipy.sparse import csr_array

    original = (column.is_first_distinct() & column.is_not_null()).to_numpy()
    fewest = max(_FEWEST_TEXTS, math.sqrt(original.sum()) / 2)
    terms, members = _terms(split, fewest)
    counts = members.sum(axis=0)
    common = (original.astype(float) @ members >= fewest) & (counts < column.count())
    if groups is not None:
        group = np.unique(groups, return_inverse=True)[1]
        by_group = csr_array((np.ones(len(group)), (group, np.arange(len(group))))) @ members
        common &= np.bincount(by_group.indices, minlength=len(terms)) >= min(_FEWEST_GROUPS, group.max() + 1)
    order = np.argsort(-counts, kind="stable")
    if len(kept := order[common[order]]):
        yield overlapping(column.name, "contains", terms.gather(kept).to_list(), members[:, kept])


def _terms(split: pl.Series, fewest: float) -> tuple[pl.Series, Any]:
    """The words, then the phrases, that occur often enough; and a sparse matrix of which text has which."""
    from scipy.sparse import csr_array

    sizes = split.list.len().to_numpy()
    tokens, rows = (
        split.filter(sizes > 0).explode().alias("word"),
        np.repeat(np.arange(len(split), dtype=np.int32), sizes),
    )
    known = (
        tokens.value_counts()
        .filter(pl.col("count") >= fewest, ~pl.col("word").str.contains(_COULD_BE_AN_ID))["word"]
        .sort()
    )
    word = tokens.cast(pl.Enum(known), strict=False).to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
    del tokens
    single = word >= 0
    paired = single[:-1] & single[1:] & (rows[:-1] == rows[1:])
    pair = pl.Series("pair", word[:-1][paired] * np.int64(len(known)) + word[1:][paired])
    pairs = pair.value_counts().filter(pl.col("count") >= fewest)["pair"].sort()
    frequent = pair.is_in(pairs.implode()).to_numpy()
    phrase = len(known) + np.searchsorted(pairs.to_numpy(), pair.to_numpy()[frequent])
    terms = pl.concat([known, known.gather(pairs // len(known)) + " " + known.gather(pairs % len(known))])
    places = np.append(rows[single], rows[:-1][paired][frequent]), np.append(word[single], phrase.astype(np.int32))
    return terms, csr_array((np.ones(len(places[0]), bool), places), (len(split), len(terms)))


def _scripts(column: pl.Series) -> Iterator[Feature]:
    beyond_ascii = np.flatnonzero((column.str.len_bytes() > column.str.len_chars()).fill_null(False).to_numpy())
    if len(beyond_ascii) < _FEWEST_OF_A_SCRIPT:
        return
    letters = column[beyond_ascii].str.head(2000).str.replace_all(r"\p{ascii}+", "")
    found = {
        name: has_script(column, [name]) for name in SCRIPTS if has_script(letters, [name]).sum() >= _FEWEST_OF_A_SCRIPT
    }
    if names := [name for name, rows in found.items() if not rows.all()]:
        yield overlapping(column.name, "script", names, np.column_stack([found[name] for name in names]))
