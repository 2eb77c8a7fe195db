"""From the rows of whole queries to one row for each. Spark's executors run this, so it knows no other queries."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from gate.core import limits
from gate.core.objects import Array
from gate.data.values import TEXT, numbers, texts
from gate.tasks.base import is_missing
from gate.tasks.ranking.ids import as_text, comparable, numbered, refuse_queries, refuse_repeats, with_relevance
from gate.tasks.ranking.metrics import Evaluator
from gate.tasks.scored import computed

_TRUE, _FALSE = ["true", "yes", "y"], ["false", "no", "n"]


@dataclass(frozen=True, kw_only=True)
class QueryReducer:
    table: str
    query: str
    target: str
    models: Mapping[str, str]
    """Each model's column."""
    item: str | None
    seen: str | None
    features: Sequence[str]
    constant: Sequence[str]
    """The features that must have one value for each query."""
    shape: Literal["rows", "scores", "items"]
    """A row for each item; or one for each query, with lists of scores, or lists of items in order."""
    evaluator: Evaluator
    drop_missing_target: bool

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([self.query, *self._roles, *self.features]))

    @property
    def _roles(self) -> list[str]:
        return list(dict.fromkeys(filter(None, [self.target, *self.models.values(), self.item, self.seen])))

    def __call__(self, frame: pl.DataFrame) -> pl.DataFrame:
        absent = self.no_target(frame)
        if self.drop_missing_target:
            frame = frame.filter(~absent)
        else:
            blank = "0 for an item that is not relevant" if self.shape == "rows" else "[] where nothing is relevant"
            advice = f"Put {blank}, or leave such rows out with `missing_target: drop` in the policy."
            self._refuse(frame, absent, f"'{self.target}' is empty or NaN", advice)
        ids, query = numbered(frame[self.query], self.table)
        features, derived = self._features(frame, ids, query), {}
        if self.shape != "rows":
            self._refuse(frame, query.is_duplicated(), "there are several rows of lists", "Keep one for each.")
            frame = frame.with_columns(as_lists(frame[name]) for name in self._roles)
        if self.shape == "items":
            truth, runs = self._from_lists(frame, ids, query)
            if self.seen:
                derived["history_length"] = frame[self.seen].list.len().fill_null(0).gather(query.arg_sort())
        else:
            if self.shape == "scores":
                frame, query = self._exploded(frame, query)
            truth, runs = self._from_rows(frame, ids, query)
        rankings = {model: self.evaluator.rank(run, len(ids)) for model, run in runs.items()}
        offered = np.bincount(truth["query"], minlength=len(ids)) * (self.shape != "items")
        values = self.evaluator.values(len(ids), truth, rankings).with_columns(pl.Series(computed("offered"), offered))
        return query_table(ids, features, values, derived)

    def no_target(self, frame: pl.DataFrame) -> Array:
        column = frame[self.target]
        return is_missing(column) if self.shape == "rows" else column.is_null().to_numpy()

    def _refuse(self, frame: pl.DataFrame, rows: Array | pl.Series, what: str, advice: str) -> None:
        if rows.any():
            refuse_queries(frame[self.query].filter(rows), f"{self.table}: {what}", advice)

    def _features(self, frame: pl.DataFrame, ids: pl.Series, query: pl.Series) -> list[pl.Series]:
        """A column's value where all the rows of the query agree, and else none: it is then about items."""
        if not self.features:
            return []
        groups = frame.select(self.features).group_by(query.alias(computed("query")))
        ends = groups.agg(pl.all().min(), pl.all().max().name.prefix(computed(""))).sort(computed("query"))
        for name in self.constant:
            differs = ends[name].ne_missing(ends[computed(name)])
            refuse_queries(ids.filter(differs), f"{self.table}: '{name}' has several values", "It needs one for each.")
        return ends.select(pl.when(pl.col(n) == pl.col(computed(n))).then(n) for n in self.features).get_columns()

    def _exploded(self, frame: pl.DataFrame, query: pl.Series) -> tuple[pl.DataFrame, pl.Series]:
        """Lists of scores run in step with the list of relevances."""
        names, size = self._roles, frame[self.target].list.len()
        for name in names:
            other = frame[name].list.len().fill_null(0)
            uneven = (other != size) & ((other > 0) | (name not in self.models.values()))
            self._refuse(
                frame, uneven, f"'{name}' and '{self.target}' differ in length", "Give one value for each item."
            )
        row = np.repeat(np.arange(len(frame)), size.to_numpy())
        place = pl.Series(np.arange(len(row)) - np.searchsorted(row, row))
        flat = [frame[name].gather(row).list.get(place, null_on_oob=True) for name in names]
        return pl.DataFrame([frame[self.query].gather(row), *flat]), query.gather(row)

    def _from_rows(
        self, frame: pl.DataFrame, ids: pl.Series, query: pl.Series
    ) -> tuple[pl.DataFrame, dict[str, pl.DataFrame]]:
        truth = pl.DataFrame({"query": query, "relevance": self._numbers(frame, self.target)})
        self._refuse(frame, truth["relevance"].is_nan(), f"'{self.target}' holds a NaN", "Put 0 in its place.")
        if self.item:
            item = comparable(frame[self.item])
            self._refuse(frame, item.is_null(), f"'{self.item}' is empty", "Name every item.")
            truth = truth.with_columns(item=item)
            refuse_repeats(truth, ids, self.table)
        if self.seen:
            truth = truth.with_columns(seen=self._numbers(frame, self.seen) > 0)
        runs = {model: truth.with_columns(score=self._numbers(frame, name)) for model, name in self.models.items()}
        return truth, {model: run.filter(pl.col("score").is_not_nan()) for model, run in runs.items()}

    def _numbers(self, frame: pl.DataFrame, name: str) -> Array:
        """With NaN for what is missing. A model's -inf, which masks an item, puts it last."""
        column = frame[name]
        if column.dtype in TEXT:
            words = column.cast(pl.String).str.strip_chars().str.to_lowercase()
            column = words.replace(_TRUE + _FALSE, ["1"] * len(_TRUE) + ["0"] * len(_FALSE))
            unread = np.isnan(numbers(column)) & ~is_missing(column.replace(["na", "nan", "null", "none"], None))
            self._refuse(frame, unread, f"'{name}' is not a number", "Remove units and notes.")
        values = numbers(column)
        self._refuse(frame, values > limits.MAGNITUDE, f"'{name}' is infinite", "Find what produced that.")
        return values

    def _from_lists(
        self, frame: pl.DataFrame, ids: pl.Series, query: pl.Series
    ) -> tuple[pl.DataFrame, dict[str, pl.DataFrame]]:
        def pairs(name: str) -> pl.DataFrame:
            lists = pl.DataFrame({"query": query, "item": frame[name]}).filter(pl.col("item").list.len() > 0)
            flat = lists.explode("item")
            return flat.with_columns(
                as_text(flat["item"]), score=-pl.int_range(pl.len()).over("query").cast(pl.Float64)
            )

        def distinct(name: str) -> pl.DataFrame:
            return pairs(name).drop("score").drop_nulls().unique()

        truth = distinct(self.target).with_columns(relevance=1.0)
        seen = distinct(self.seen).with_columns(seen=True) if self.seen else None
        runs = {}
        for model, name in self.models.items():
            run = pairs(name).drop_nulls()
            refuse_repeats(run, ids, f"{self.table}: '{name}'")
            run = with_relevance(run, truth)
            runs[model] = run if seen is None else run.join(seen, ["query", "item"], "left").fill_null(False)
        return truth, runs


def query_table(
    ids: pl.Series, features: Sequence[pl.Series], values: pl.DataFrame, derived: Mapping[str, pl.Series]
) -> pl.DataFrame:
    """A derived feature gives way to a column of the same name."""
    given = pl.DataFrame([ids, *features])
    derived = {"relevant_items": values[computed("relevant")], **derived}
    added = [column.cast(pl.Int64).alias(name) for name, column in derived.items() if name not in given]
    return given.hstack([*added, *values])


def as_lists(column: pl.Series) -> pl.Series:
    """A single value is a list of one. A CSV file holds lists as Python, NumPy or JSON print them."""
    if isinstance(column.dtype, pl.List | pl.Array):
        return column.cast(pl.List(column.dtype.inner))
    text = texts(column).str.strip_chars()
    items = text.str.extract_all(r""""[^"]*"|'[^']*'|[^\s,\[\]]+""").list.eval(pl.element().str.strip_chars("\"'"))
    either = pl.when(text.str.starts_with("[")).then(items).otherwise(pl.concat_list(text))
    return pl.select(either.alias(column.name)).to_series()
