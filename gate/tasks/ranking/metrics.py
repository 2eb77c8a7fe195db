"""The metrics of each query, as NIST's trec_eval defines them. Queries are numbered from 0."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from gate.core.objects import Array
from gate.core.problems import GateError
from gate.core.wording import counted, listing
from gate.data.values import texts
from gate.policy.task_options import RankingOptions
from gate.tasks.scored import own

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
class Scorer:
    """Rows have the columns `query` and `relevance`. A run's also have `score`, and may have `item` and `seen`."""

    metrics: Sequence[Metric]
    options: RankingOptions

    @property
    def _shown(self) -> int:
        return min(self.options.k, _SHOWN_ITEMS)

    def condensed(self, run: pl.DataFrame) -> pl.DataFrame:
        """Ranks whole queries, and keeps the rows that tell anything: the top, the relevant and the last."""
        depth = max([self._shown, *(metric.k or 0 for metric in self.metrics if metric.name == "seen")])
        told = pl.col("last") | (pl.col("rank") <= depth) | (pl.col("relevance") > 0)
        return _ranked(run).filter(told).drop("score")

    def values(
        self, queries: int, truth: pl.DataFrame, runs: Sequence[pl.DataFrame], *, every_item: bool = False
    ) -> pl.DataFrame:
        """A row for each query, from condensed runs. `every_item`: the truth lists all that the models could score."""
        offered = np.bincount(truth["query"], minlength=queries) * every_item
        truth = truth.select("query", "relevance", score="relevance").filter(pl.col("relevance") > 0)
        ideal = _Hits.of(_ranked(truth), queries, self.options)
        columns: dict[str, Array | pl.Series] = {own("relevant"): ideal.total(ideal.relevant).astype(np.int64)}
        columns[own("offered")] = offered
        for model, run in enumerate(runs):
            hits, last = _Hits.of(run, queries, self.options), run.filter("last")
            for metric in self.metrics:
                found = _seen_share(run, metric.k, queries) if metric.name == "seen" else hits.value(metric, ideal)
                columns[own(str(metric), model)] = found
            columns[own("returned", model)] = np.bincount(last["query"], last["rank"], queries).astype(np.int64)
            columns[own("ranking", model)] = _written(run, self._shown, queries)
        return pl.DataFrame(columns)


def _ranked(run: pl.DataFrame) -> pl.DataFrame:
    """With `rank`, from 1, and `last`. Ties go by item, descending, and without items against the model."""
    query, score = run["query"].to_numpy(), run["score"].to_numpy()
    # One integer sorts far faster than three columns: the query, then the score rounded to 32 bits.
    with np.errstate(over="ignore"):
        bits = (0.0 - score.astype(np.float32)).view(np.int32)
    key = (query.astype(np.int64) << 32) + (bits ^ ((bits >> 31) & 0x7FFFFFFF))
    order = np.argsort(key, kind="stable")
    key = key[order]
    same = np.flatnonzero(key[1:] == key[:-1])
    if len(same):
        is_tied = np.zeros(len(key), bool)
        is_tied[same] = is_tied[same + 1] = True
        tied = run[order[is_tied]].with_columns(row=order[is_tied])
        last = [texts(tied["item"])] if "item" in run else [-pl.col("relevance"), *({"seen"} & set(run.columns))]
        order[is_tied] = tied.sort([-pl.col("query").cast(pl.Int64), "score", *last], descending=True)["row"]
    sizes = np.bincount(query)
    rank = np.empty(len(order), np.int32)
    rank[order] = np.arange(1, len(order) + 1) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return run.with_columns(rank=rank, last=rank == sizes[query])


@dataclass(frozen=True)
class _Hits:
    """The items of a ranking that have any relevance, in its order. No other item adds to a metric."""

    queries: int
    query: Array
    rank: Array
    gain: Array
    relevant: Array

    @classmethod
    def of(cls, ranked: pl.DataFrame, queries: int, options: RankingOptions) -> "_Hits":
        hits = ranked.select("query", "rank", "relevance").filter(pl.col("relevance") > 0)
        query, rank, grade = (column.to_numpy() for column in hits[_in_order(hits)])
        if options.gain == "exponential" and grade.max(initial=0) > 200:
            raise GateError(f"A relevance of {grade.max():g} is too large for an exponential gain. Use `gain: linear`.")
        gain = np.exp2(grade) - 1 if options.gain == "exponential" else grade
        return cls(queries, query, rank, gain, grade >= (options.min_relevance or 0))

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
        found = self.total(self.relevant)
        so_far = np.cumsum(self.relevant) - (np.cumsum(found) - found)[self.query]
        if metric.name == "mrr":
            return self.total(self.relevant * (so_far == 1) / self.rank, k)
        return _share(self.total(self.relevant * so_far / self.rank, k), ideal.total(ideal.relevant))


def _in_order(ranked: pl.DataFrame) -> Array:
    return np.argsort((ranked["query"].to_numpy().astype(np.int64) << 32) + ranked["rank"].to_numpy(), kind="stable")


def _share(part: Array, whole: Array) -> Array:
    share: Array = np.divide(part, whole, out=np.zeros(len(part)), where=whole > 0)
    return share


def _seen_share(ranked: pl.DataFrame, k: int | None, queries: int) -> Array:
    top = ranked.select("query", "rank", "seen").filter(pl.col("rank") <= k)
    query = top["query"].to_numpy()
    return _share(np.bincount(query, top["seen"].to_numpy(), queries), np.bincount(query, minlength=queries))


def _written(ranked: pl.DataFrame, most: int, queries: int) -> pl.Series:
    """The top of each ranking as text, as in `d7 (2), d3, d9 (1)`, with the relevance in brackets."""
    top = ranked.filter(pl.col("rank") <= most)
    top = top[_in_order(top)]
    grades = top["relevance"].unique().sort()
    text = grade = texts(grades).gather(grades.search_sorted(top["relevance"]))
    if "item" in top:
        item = texts(top["item"])
        text = (item + " (" + grade + ")").zip_with(top["relevance"] > 0, item)
    lines = top.select("query", text=text).group_by("query", maintain_order=True).agg(pl.col("text").str.join(", "))
    return pl.repeat(None, queries, dtype=pl.String, eager=True).scatter(lines["query"], lines["text"])


def pair_hashes(pairs: pl.DataFrame) -> Array:
    """Of each row's query and item. Numbers compare far faster, and few rows are then left to compare exactly."""
    hashes: Array = pairs["item"].hash().to_numpy() + pairs["query"].to_numpy().astype(np.uint64)
    return hashes


def may_repeat(pairs: pl.DataFrame) -> bool:
    hashes = np.sort(pair_hashes(pairs))
    return bool((hashes[1:] == hashes[:-1]).any())


def refuse_repeats(pairs: pl.DataFrame, ids: pl.Series, source: str) -> None:
    """An item that is listed twice for a query would count twice."""
    if may_repeat(pairs):
        repeated = pairs.select("query", "item").filter(pl.struct("query", "item").is_duplicated())
        refuse_queries(ids.gather(repeated["query"]), f"{source} lists an item twice", "List each item once.")


def refuse_queries(ids: pl.Series, what: str, advice: str) -> None:
    if len(ids):
        names = texts(ids).unique().sort()
        raise GateError(f"{what} for {queries_counted(len(names))} ({listing(names.to_list(), 5)}). {advice}")


def queries_counted(number: int) -> str:
    return counted(number, "query").replace("querys", "queries")
