"""The ids of queries and items: how they are compared, numbered, and kept out of messages."""

import numpy as np
import polars as pl

from gate.core.objects import Array
from gate.core.problems import GateError
from gate.core.wording import counted, listing
from gate.data.values import texts


def as_text(ids: pl.Series) -> pl.Series:
    """Compares alike however a file stored it. Whole numbers that passed through floats were saved as `7.0`."""
    text = texts(ids)
    return text.str.replace(r"^(-?\d+)\.0$", "$1") if text.str.ends_with(".0").any() else text


def comparable(ids: pl.Series) -> pl.Series:
    """Within one table, where numbers may stay numbers."""
    return ids if ids.dtype.is_integer() else as_text(ids)


def numbered(column: pl.Series, table: str) -> tuple[pl.Series, pl.Series]:
    """The distinct ids in order, and each row's place among them."""
    column = comparable(column)
    if column.has_nulls():
        raise GateError(f"{table}: '{column.name}' is empty in {column.null_count():,} of its rows. Name every query.")
    ids = column.unique().sort()
    return ids, places(column, ids)


def places(column: pl.Series, ids: pl.Series) -> pl.Series:
    """Among the ids, or else null. A query's rows mostly lie together, so each stretch is looked up once."""
    stretches = column.rle().struct.unnest()
    known = ids.to_frame("value").with_row_index("query")
    found = stretches.join(known, "value", "left", maintain_order="left")["query"]
    return found.gather(np.repeat(np.arange(len(stretches), dtype=np.uint32), stretches["len"].to_numpy()))


def with_relevance(run: pl.DataFrame, truth: pl.DataFrame) -> pl.DataFrame:
    """An item that was not judged is not relevant."""
    truth = truth.filter(pl.col("relevance") > 0)
    likely = pl.Series(_pair_hashes(run)).is_in(pl.Series(_pair_hashes(truth)).implode())
    hits = run.select("query", "item").with_row_index("row").filter(likely).join(truth, ["query", "item"])
    return run.with_columns(relevance=np.bincount(hits["row"], hits["relevance"], len(run)).astype(float))


def _pair_hashes(pairs: pl.DataFrame) -> Array:
    """Of each row's query and item. Numbers compare far faster, and few rows are then left to compare exactly."""
    hashes: Array = pairs["item"].hash().to_numpy() + pairs["query"].to_numpy().astype(np.uint64)
    return hashes


def may_repeat(pairs: pl.DataFrame) -> bool:
    hashes = np.sort(_pair_hashes(pairs))
    return bool((hashes[1:] == hashes[:-1]).any())


def refuse_repeats(pairs: pl.DataFrame, ids: pl.Series, source: str) -> None:
    """An item that is listed twice for a query would count twice."""
    if may_repeat(pairs):
        repeated = pairs.select("query", "item").filter(pl.struct("query", "item").is_duplicated())
        refuse_queries(ids.gather(repeated["query"]), f"{source} lists an item twice", "List each item once.")


def refuse_queries(ids: pl.Series, what: str, advice: str) -> None:
    """A query's id may be a user's, or the text that someone typed."""
    if len(ids):
        names = texts(ids).unique().sort()
        private = [f"queries: {listing(names.to_list(), 20)}"]
        raise GateError(f"{what} for {queries_counted(len(names))}. {advice}", private=private)


def queries_counted(number: int) -> str:
    return counted(number, "query").replace("querys", "queries")
