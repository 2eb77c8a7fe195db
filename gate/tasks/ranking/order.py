"""Puts each query's items in the order of their scores. Queries are numbered from 0."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from gate.core.objects import Array
from gate.data.values import texts


@dataclass(frozen=True)
class Ranking:
    top: pl.DataFrame
    """The rows that any metric needs, by query and `rank`. Rows of a query with equal scores share a `tie`."""
    returned: Array
    """How many items each query has."""


def ranked(run: pl.DataFrame, queries: int, depth: int) -> Ranking:
    """Keeps the first `depth` rows, the relevant ones, and all that are tied with those.

    A run has the columns `query`, `score` and `relevance`, and may have `item` and `seen`.
    """
    order = _order(run)
    query, score, relevance = (run[name].to_numpy()[order] for name in ("query", "score", "relevance"))
    returned = np.bincount(query, minlength=queries)
    rank = np.arange(1, len(order) + 1, dtype=np.int32) - (np.cumsum(returned) - returned).astype(np.int32)[query]
    starts_tie = rank == 1
    starts_tie[1:] |= score[1:] != score[:-1]
    tie = np.cumsum(starts_tie, dtype=np.int32)
    needed = np.zeros(len(order) + 1, bool)
    needed[tie[(relevance > 0) | (rank <= depth)]] = True
    kept = needed[tie]
    return Ranking(run.drop("score")[order[kept]].with_columns(rank=rank[kept], tie=tie[kept]), returned)


def _order(run: pl.DataFrame) -> Array:
    """Ties go by item, descending, as in trec_eval. Without items the least relevant is first."""
    # One integer sorts far faster than three columns: the query, then the score rounded to 32 bits.
    with np.errstate(over="ignore"):
        bits = (0.0 - run["score"].to_numpy().astype(np.float32)).view(np.int32)
    key = (run["query"].to_numpy().astype(np.int64) << 32) + (bits ^ ((bits >> 31) & 0x7FFFFFFF))
    order = np.argsort(key, kind="stable")
    key = key[order]
    same = np.flatnonzero(key[1:] == key[:-1])
    if len(same):
        is_tied = np.zeros(len(key), bool)
        is_tied[same] = is_tied[same + 1] = True
        tied = run[order[is_tied]].with_columns(row=order[is_tied])
        last = [texts(tied["item"])] if "item" in run else [-pl.col("relevance"), *({"seen"} & set(run.columns))]
        order[is_tied] = tied.sort([-pl.col("query").cast(pl.Int64), "score", *last], descending=True)["row"]
    return order
