"""Rankings that lie in several files: runs with their judgements, and a table with a baseline file."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from gate.core.problems import GateError
from gate.core.wording import listing
from gate.data.names import Finder
from gate.data.read import open_table
from gate.data.table import WORKERS, LocalTable, Table
from gate.data.values import numbers, texts
from gate.inputs.roles import USUAL as TABULAR
from gate.policy.load import Loaded
from gate.policy.model import Policy
from gate.tasks.ranking.metrics import Scorer, may_repeat, queries_counted, refuse_queries, refuse_repeats
from gate.tasks.ranking.tables import Reducer, numbered, places, query_table, with_relevance
from gate.tasks.ranking.trec import is_trec, name_of, read_qrels, read_run
from gate.tasks.scored import column_for, own

USUAL = {
    "id": ("query_id", "qid", "query-id", "query", "topic_id", "topic", "user_id", "userid", "user", "id"),
    "item": (
        *("item_id", "itemid", "item", "doc_id", "docid", "docno", "doc", "document_id", "document", "corpus-id"),
        *("product_id", "product", "movie_id", "movieid"),
    ),
    "target": ("relevance", "rel", "relevant", "relevant_items", *TABULAR["target"]),
    "prediction": (*TABULAR["prediction"], "candidate_score", "score", "scores", "recommended", "recommendations"),
    "baseline": (*TABULAR["baseline"], "baseline_score", "baseline_scores", "production_score"),
    "seen": ("seen", "already_seen", "already_bought", "seen_items"),
}
_JUDGED = {"id": USUAL["id"], "item": USUAL["item"], "target": (*USUAL["target"], "score")}


def from_runs(
    sources: Sequence[Any], qrels: Any, described: Any, loaded: Loaded, scorer: Scorer
) -> tuple[LocalTable, list[str]]:
    """A row for each judged query, and notes. `described` is a table of the queries' features, or None."""
    judged = _judgements(qrels)
    ids, query = numbered(judged["query"], name_of(qrels))
    truth = judged.with_columns(query=query)
    if may_repeat(truth):  # the same judgement twice does no harm
        refuse_repeats(truth := truth.unique(), ids, name_of(qrels))
    features = [] if described is None else _features(described, ids, loaded)
    with ThreadPoolExecutor(WORKERS) as pool:
        runs, notes = zip(*pool.map(_Judge(name_of(qrels), ids, truth, scorer).run, sources), strict=True)
    frame = query_table(ids.alias("query"), features, scorer.values(len(ids), truth, runs), {})
    return LocalTable.of(name_of(sources[0]), frame), [note for note in notes if note]


@dataclass(frozen=True)
class _Judge:
    name: str
    ids: pl.Series
    truth: pl.DataFrame
    scorer: Scorer

    def run(self, source: Any) -> tuple[pl.DataFrame, str]:
        """The condensed run, and a note on the queries that have no judgements."""
        lines, name = read_run(source), name_of(source)
        run, strangers = self._condensed(_whole_queries(lines), name)
        if run.filter("last")["query"].is_duplicated().any():  # the lines of a query lay apart
            run, strangers = self._condensed([pl.concat(list(lines))], name)
        note = f"{name} answers {queries_counted(len(strangers))} without judgements in {self.name}"
        if run.is_empty():
            raise GateError(f"{note} ({listing(strangers, 5)}), and no other. Use the same ids in both.")
        return run, f"{note}, which are left out." if strangers else ""

    def _condensed(self, pieces: Iterable[pl.DataFrame], name: str) -> tuple[pl.DataFrame, list[str]]:
        runs, strangers = [], set[str]()
        for piece in pieces:
            query = places(piece["query"], self.ids)
            strangers.update(piece["query"].filter(query.is_null()).unique())
            run = piece.with_columns(query=query).drop_nulls("query")
            refuse_repeats(run, self.ids, name)
            asked = np.bincount(run["query"], minlength=len(self.ids)) > 0
            runs.append(
                self.scorer.condensed(with_relevance(run, self.truth.filter(asked[self.truth["query"].to_numpy()])))
            )
        return pl.concat(runs), sorted(strangers)


def _whole_queries(pieces: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Each piece hands its last query on to the next."""
    held: list[pl.DataFrame] = []
    for piece in pieces:
        rows = pl.concat([*held, piece])
        whole = len(rows) - sum(rows["query"].rle().struct.field("len").tail(1))
        held = [rows[whole:]]
        yield rows[:whole]
    yield from held


def _judgements(source: Any) -> pl.DataFrame:
    if is_trec(source):
        return read_qrels(source)
    table = open_table(source, text=[*USUAL["id"], *USUAL["item"]])
    finder, unnamed = Finder(table.name, table.schema.names()), Loaded(Policy())
    found = [column_for(role, usual, unnamed, finder) for role, usual in _JUDGED.items()]
    names = [name for name in found if name]
    if names != found:
        raise GateError(f"{table.name} needs the columns query, item and relevance. It has {listing(finder.columns)}.")
    query, item, grade = table.collect(names)
    judged = pl.DataFrame({"query": texts(query), "item": texts(item), "relevance": numbers(grade)})
    unread = judged.filter(~pl.col("relevance").is_finite() | pl.col("item").is_null())["query"]
    refuse_queries(unread, f"{table.name} lacks an item, or a number in '{grade.name}',", "Fill them in.")
    return judged


def _features(source: Any, ids: pl.Series, loaded: Loaded) -> list[pl.Series]:
    columns = loaded.policy.columns
    table = open_table(source, exclude=columns.exclude, text=[columns.id] if columns.id else USUAL["id"])
    finder = Finder(table.name, table.schema.names(), columns.exclude)
    key = column_for("id", USUAL["id"], loaded, finder, needed="the queries' ids")
    finder.done()
    assert key is not None
    frame = table.collect(table.schema.names())
    theirs = texts(frame[key]).fill_null("")
    refuse_queries(theirs.filter(theirs.is_duplicated()), f"{table.name} has several rows", "Keep one for each.")
    row = theirs.arg_sort().gather(places(ids, theirs.sort()))
    refuse_queries(ids.filter(row.is_null()), f"{table.name} has no row", "Describe every judged query.")
    return [column.alias("query_text") if column.name == "query" else column for column in frame.drop(key)[row]]


def with_qrels(table: Table, qrels: Any, query: str, item: str) -> tuple[LocalTable, list[str]]:
    """The rows of the judged queries, with the column `relevance` and a row for each item that the models missed."""
    frame = _keyed(table, table.schema.names(), [query, item]).drop("relevance", strict=False)
    judged = _judgements(qrels).unique().rename({"query": query, "item": item})
    known = frame[query].is_in(judged[query].unique().implode())
    strangers = frame[query].filter(~known).n_unique()
    notes = [f"Left out {queries_counted(strangers)} without judgements in {name_of(qrels)}."] if strangers else []
    joined = frame.filter(known).join(judged, [query, item], "full", coalesce=True)
    return LocalTable.of(table.name, joined.with_columns(pl.col("relevance").fill_null(0))), notes


def with_baseline_file(table: Table, source: Any, reducer: Reducer, loaded: Loaded) -> tuple[LocalTable, str]:
    """With the file's rankings as a further column, and its name. Each model may list other items, or miss a query."""
    keys = [reducer.query, *([reducer.item] if reducer.item and reducer.shape == "rows" else [])]
    if reducer.shape == "rows" and not reducer.item:
        raise GateError(f"{name_of(source)} is joined by query and item. Name the items as columns.item in the policy.")
    other = open_table(source, text=keys)
    finder = Finder(other.name, other.schema.names())
    usual = [reducer.models[0].strip().casefold(), *USUAL["baseline"], *USUAL["prediction"]]
    score = column_for("baseline", usual, loaded.with_columns(prediction=None), finder, needed="the baseline")
    theirs = {finder.find(key): key for key in keys}
    finder.done()
    assert score is not None
    shared = [name for name in reducer.columns if name not in (*keys, *reducer.models)]
    theirs |= {found: own(name) for name in shared if (found := finder.first([name.strip().casefold()]))}
    theirs[score] = baseline = f"baseline:{score.strip()}"
    right = _keyed(other, list(theirs), list(theirs)[: len(keys)]).rename(theirs)
    frame = _keyed(table, reducer.columns, keys).join(right, keys, "full", coalesce=True)
    if reducer.shape == "rows" and own(reducer.target) in frame:
        differs = abs(numbers(frame[reducer.target]) - numbers(frame[own(reducer.target)])) > 1e-6
        advice = "Score the baseline on the same evaluation data."
        refuse_queries(frame[reducer.query].filter(differs), f"{other.name} has other relevances", advice)
    both = [name for name in shared if own(name) in frame]
    frame = frame.with_columns(pl.coalesce(name, own(name)) for name in both).drop(map(own, both))
    return LocalTable.of(table.name, frame), baseline


def _keyed(table: Table, columns: Sequence[str], keys: Sequence[str]) -> pl.DataFrame:
    """With the keys as text, which compares alike however each file stored them."""
    frame = table.collect(columns)
    return frame.with_columns(texts(frame[key]) for key in keys)
