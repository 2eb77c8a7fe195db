"""The metrics of each query, as NIST's trec_eval defines them.

Where scores are tied, a metric is its mean over all the orders of the tied items (McSherry and Najork, 2008).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from gate.core.objects import Array
from gate.core.problems import GateError
from gate.data.values import texts
from gate.policy.task_options import RankingOptions
from gate.tasks.ranking.order import Ranking, ranked
from gate.tasks.scored import computed

_SHOWN_ITEMS = 10
_TOP_K_ONLY = ("precision", "recall", "seen")


@dataclass(frozen=True)
class Metric:
    name: str
    k: int | None = None

    def __str__(self) -> str:
        return self.name if self.k is None else f"{self.name}@{self.k}"

    def resolved(self, k: int) -> "Metric":
        """Over a whole list of candidates these would be the same for every model, so they always have a k."""
        return Metric(self.name, k) if self.k is None and self.name in _TOP_K_ONLY else self


@dataclass(frozen=True)
class Evaluator:
    metrics: Sequence[Metric]
    options: RankingOptions

    def rank(self, run: pl.DataFrame, queries: int) -> Ranking:
        depth = max([_SHOWN_ITEMS, *(metric.k or 0 for metric in self.metrics if metric.name == "seen")])
        lowest_first = self.options.order == "ascending"
        return ranked(run.with_columns(-pl.col("score")) if lowest_first else run, queries, depth)

    def values(self, queries: int, truth: pl.DataFrame, rankings: Mapping[str, Ranking]) -> pl.DataFrame:
        """A row for each query. The truth has the columns `query` and `relevance`."""
        truth = truth.select("query", "relevance", score="relevance").filter(pl.col("relevance") > 0)
        ideal, k = self._hits(ranked(truth, queries, 0), averaged=False), self.options.k
        columns: dict[str, Array | pl.Series] = {computed("relevant"): ideal.total(ideal.relevant).astype(np.int64)}
        for model, ranking in rankings.items():
            averaged = self.options.ties != "item"
            hits = self._hits(ranking, averaged=averaged)
            found: dict[str, Array | pl.Series] = {
                str(m): _seen_share(ranking, m.k or k, averaged) if m.name == "seen" else hits.value(m, ideal)
                for m in self.metrics
            }
            found["returned"] = ranking.returned
            found["shuffled"] = _share(_shuffled_dcg(hits, ranking.returned, k), ideal.dcg(k))
            found["averaged"] = _share((hits if averaged else self._hits(ranking, averaged=True)).dcg(k), ideal.dcg(k))
            found["ranking"] = _written(ranking, min(k, _SHOWN_ITEMS))
            columns |= {computed(name, model): column for name, column in found.items()}
        return pl.DataFrame(columns)

    def _hits(self, ranking: Ranking, *, averaged: bool) -> "_Hits":
        group, grade = _groups(ranking.top, averaged), ranking.top["relevance"].to_numpy().clip(0)
        useful = np.bincount(group, grade)[group] > 0
        query, rank = (ranking.top[name].to_numpy()[useful] for name in ("query", "rank"))
        group, grade = group[useful], grade[useful]
        if self.options.gain == "exponential" and grade.max(initial=0) > 200:
            raise GateError(f"A relevance of {grade.max():g} is too large for an exponential gain. Use `gain: linear`.")
        gain = np.exp2(grade) - 1 if self.options.gain == "exponential" else grade
        relevant = (grade > 0) & (grade >= (self.options.min_relevance or 0))
        size, in_tie = np.bincount(group)[group], np.bincount(group, relevant)[group].astype(int)
        place = _places(group)
        found = np.bincount(query, relevant, len(ranking.returned))
        before = (np.cumsum(relevant) - relevant)[np.arange(len(place)) - place] - (np.cumsum(found) - found)[query]
        mean_gain = np.bincount(group, gain)[group] / size
        return _Hits(len(found), query, rank, mean_gain, size, in_tie, place, before)


def _groups(top: pl.DataFrame, averaged: bool) -> Array:
    """Numbers the sets of rows whose order is left open."""
    return np.cumsum(np.diff(top["tie"].to_numpy(), prepend=0) > 0) if averaged else np.arange(len(top))


def _places(group: Array) -> Array:
    sizes = np.bincount(group)
    places: Array = np.arange(len(group)) - (np.cumsum(sizes) - sizes)[group]
    return places


@dataclass(frozen=True)
class _Hits:
    """The ranks that may hold an item with any relevance, in order. No other rank adds to a metric."""

    queries: int
    query: Array
    rank: Array
    gain: Array
    """The mean of the items that are tied there ..."""
    tied: Array
    """... their number ..."""
    relevant_tied: Array
    """... how many of them are relevant ..."""
    place: Array
    """... and the place of this rank among theirs, from 0."""
    relevant_before: Array
    """How many relevant items have a better score."""

    @property
    def relevant(self) -> Array:
        """The chance that the rank holds a relevant item."""
        chance: Array = self.relevant_tied / self.tied
        return chance

    def total(self, terms: Array, k: int | None = None) -> Array:
        return np.bincount(self.query, terms if k is None else terms * (self.rank <= k), self.queries).astype(float)

    def dcg(self, k: int | None) -> Array:
        return self.total(self.gain / np.log2(self.rank + 1.0), k)

    def value(self, metric: Metric, ideal: "_Hits") -> Array:
        """0 for a query without any relevant item."""
        k = metric.k
        if metric.name == "ndcg":
            return np.minimum(_share(self.dcg(k), ideal.dcg(k)), 1)
        if metric.name == "precision":
            return self.total(self.relevant, k) / (k or 1)
        if metric.name == "recall":
            return _share(self.total(self.relevant, k), ideal.total(ideal.relevant))
        if metric.name == "mrr":
            return self.total(self._first_relevant() / self.rank, k)
        so_far = self.relevant_before + 1 + self.place * (self.relevant_tied - 1) / np.maximum(self.tied - 1, 1)
        return _share(self.total(self.relevant * so_far / self.rank, k), ideal.total(ideal.relevant))

    def _first_relevant(self) -> Array:
        """The chance that the first relevant item is at the place j: C(n - j - 1, r - 1) / C(n, r)."""
        possible = (self.relevant_before == 0) & (self.relevant_tied > 0)
        possible &= self.place <= self.tied - self.relevant_tied
        n, r, j = (part[possible] for part in (self.tied, self.relevant_tied, self.place))
        log_factorial = np.cumsum(np.log(np.arange(n.max(initial=0) + 1).clip(1)))
        ways = log_factorial[n - j - 1] - log_factorial[n - j - r] + log_factorial[n - r] - log_factorial[n]
        chance = np.zeros(len(possible))
        chance[possible] = r * np.exp(ways)
        return chance


def _share(part: Array, whole: Array) -> Array:
    share: Array = np.divide(part, whole, out=np.zeros(len(part)), where=whole > 0)
    return share


def _shuffled_dcg(hits: _Hits, returned: Array, k: int) -> Array:
    """What the same items would give in a random order, on average."""
    depth = np.minimum(returned, k)
    discounts = np.cumsum([0, *1 / np.log2(np.arange(depth.max(initial=0)) + 2)])
    dcg: Array = _share(hits.total(hits.gain), returned) * discounts[depth]
    return dcg


def _seen_share(ranking: Ranking, k: int, averaged: bool) -> Array:
    query, rank, seen = (ranking.top[name].to_numpy() for name in ("query", "rank", "seen"))
    group = _groups(ranking.top, averaged)
    chance = np.bincount(group, seen)[group] / np.bincount(group)[group]
    return _share(np.bincount(query, chance * (rank <= k), len(ranking.returned)), np.minimum(ranking.returned, k))


def _written(ranking: Ranking, most: int) -> pl.Series:
    """The top of each ranking as text, as in `d7 (2), d3, d9 (1)`, with the relevance in brackets."""
    top = ranking.top.filter(pl.col("rank") <= most)
    grades = top["relevance"].unique().sort()
    grade = "(" + texts(grades).gather(grades.search_sorted(top["relevance"])) + ")"
    item = texts(top["item"]) if "item" in top else pl.repeat("-", len(top), eager=True)
    text = (item + " " + grade if "item" in top else grade).zip_with(top["relevance"] > 0, item)
    lines = top.select("query", text=text).group_by("query", maintain_order=True).agg(pl.col("text").str.join(", "))
    return pl.repeat(None, len(ranking.returned), dtype=pl.String, eager=True).scatter(lines["query"], lines["text"])
