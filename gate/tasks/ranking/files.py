"""Rankings that lie in several files: runs with their judgements, and a table with other models' tables."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from gate.core.problems import GateError
from gate.core.wording import listing
from gate.data.names import Finder, folded
from gate.data.read import open_table
from gate.data.table import LocalTable, Table
from gate.data.values import numbers
from gate.inputs.sources import Saved
from gate.inputs.usual import USUAL, find_column
from gate.policy.load import Loaded
from gate.tasks.ranking.ids import (
    as_text,
    may_repeat,
    numbered,
    places,
    queries_counted,
    refuse_queries,
    refuse_repeats,
    with_relevance,
)
from gate.tasks.ranking.metrics import Evaluator, Metric
from gate.tasks.ranking.tables import QueryReducer, as_lists, query_table
from gate.tasks.ranking.trec import is_trec, name_of, read_qrels, read_run
from gate.tasks.scored import computed, references

_USUAL = USUAL["ranking"]
_JUDGED = (_USUAL["id"], _USUAL["item"], (*_USUAL["target"], "score"))
_TIE_LUCK = 0.005
_UNJOINED = 0.05


def from_runs(
    sources: Mapping[str, Any], qrels: Any, described: Any, loaded: Loaded, evaluator: Evaluator
) -> tuple[LocalTable, list[str]]:
    """A row for each judged query, and notes. `described` is a table of the queries' features, or None."""
    judged = _judgements(qrels)
    ids, query = numbered(judged["query"], name_of(qrels))
    truth = judged.with_columns(query=query)
    if may_repeat(truth):  # the same judgement twice does no harm
        refuse_repeats(truth := truth.unique(), ids, name_of(qrels))
    features = [] if described is None else _features(described, ids, loaded)
    rankings, answered = {}, set[str]()
    for model, source in sources.items():
        run = read_run(source)
        answered.update(run["query"].rle().struct.field("value"))
        run = run.with_columns(query=places(run["query"], ids)).drop_nulls("query")
        refuse_repeats(run, ids, name_of(source))
        rankings[model] = evaluator.rank(with_relevance(run, truth), len(ids))
    notes = _unjudged(answered, set(ids), qrels, loaded)
    options = evaluator.options
    as_trec_eval = replace(evaluator, options=options.model_copy(update={"ties": options.ties or "item"}))
    values = as_trec_eval.values(len(ids), truth, rankings)
    if options.ties is None and any(_is_lucky(values, model, options.k) for model in sources):
        values = evaluator.values(len(ids), truth, rankings)
        notes.append("Ordering tied scores by item id, as trec_eval does, would favour a model, so ties are averaged.")
    frame = query_table(ids.alias("query"), features, values.with_columns(pl.lit(0).alias(computed("offered"))), {})
    return LocalTable.of(name_of(next(iter(sources.values()))), frame), notes


def _is_lucky(values: pl.DataFrame, model: str, k: int) -> bool:
    """Whether the items' ids move the model's NDCG by half as much as the default policy lets it fall."""
    by_item, averaged = (
        values[computed(name, model)].to_numpy().sum() for name in (str(Metric("ndcg", k)), "averaged")
    )
    return bool(abs(by_item - averaged) > _TIE_LUCK * averaged and (by_item > averaged) == (not references([model])))


def _unjudged(answered: Collection[str], judged: Collection[str], qrels: Any, loaded: Loaded) -> list[str]:
    """Runs often answer more queries than were judged. But ids that are left over on both sides failed to join."""
    unjudged, unanswered = sorted({*answered} - {*judged}), sorted({*judged} - {*answered})
    failed = min(len(unjudged), len(unanswered)) > _UNJOINED * len(judged) and not loaded.policy.ranking.unanswered
    if failed or len(unanswered) == len(judged):
        raise GateError(
            f"The models answer {queries_counted(len(unjudged))} without judgements in {name_of(qrels)}, and no model "
            f"answers {len(unanswered):,} of the {len(judged):,} that have them. Use the same ids in both, "
            "or put `ranking: {unanswered: zero}` in the policy if they really are other queries.",
            private=[f"not judged: {listing(unjudged, 20)}", f"not answered: {listing(unanswered, 20)}"],
        )
    return [f"Left out {queries_counted(len(unjudged))} without judgements in {name_of(qrels)}."] if unjudged else []


def _judgements(source: Any) -> pl.DataFrame:
    if is_trec(source) and (judged := read_qrels(source)) is not None:
        return judged
    table = open_table(source, text=[*_USUAL["id"], *_USUAL["item"]])
    finder = Finder(table.name, table.schema.names())
    found = [_first(finder, usual) for usual in _JUDGED]
    names = [name for name in found if name]
    if names != found:
        raise GateError(f"{table.name} needs the columns query, item and relevance. It has {listing(finder.columns)}.")
    query, item, grade = table.collect(names)
    judged = pl.DataFrame({"query": as_text(query), "item": as_text(item), "relevance": numbers(grade)})
    unread = judged.filter(~pl.col("relevance").is_finite() | pl.col("item").is_null())["query"]
    refuse_queries(unread, f"{table.name} lacks an item, or a number in '{grade.name}',", "Fill them in.")
    return judged


def _first(finder: Finder, names: Sequence[str]) -> str | None:
    return next(filter(None, (finder.first([folded(name)]) for name in names)), None)


def _features(source: Any, ids: pl.Series, loaded: Loaded) -> list[pl.Series]:
    columns = loaded.policy.columns
    table = open_table(source, exclude=columns.exclude, text=columns.key or _USUAL["id"])
    finder = Finder(table.name, table.schema.names(), columns.exclude)
    key = find_column("id", "ranking", loaded, finder, needed="the queries' ids")
    finder.done()
    assert key is not None
    frame = table.collect(table.schema.names())
    theirs = as_text(frame[key]).fill_null("")
    refuse_queries(theirs.filter(theirs.is_duplicated()), f"{table.name} has several rows", "Keep one for each.")
    row = places(ids, theirs)
    refuse_queries(ids.filter(row.is_null()), f"{table.name} has no row", "Describe every judged query.")
    return [column.alias("query_text") if column.name == "query" else column for column in frame.drop(key)[row]]


def with_qrels(table: Table, qrels: Any, query: str, item: str, loaded: Loaded) -> tuple[LocalTable, list[str]]:
    """The rows of the judged queries, with the column `relevance` and a row for each item that the models missed."""
    frame = _keyed(table, table.schema.names(), [query, item]).drop("relevance", strict=False)
    judged = _judgements(qrels).unique().rename({"query": query, "item": item})
    notes = _unjudged(set(frame[query].drop_nulls().unique()), set(judged[query].drop_nulls().unique()), qrels, loaded)
    known = frame[query].is_in(judged[query].unique().implode()).fill_null(True)
    joined = frame.filter(known).join(judged, [query, item], "full", coalesce=True)
    return LocalTable.of(table.name, joined.with_columns(pl.col("relevance").fill_null(0))), notes


def with_model_file(table: Table, model: str, saved: Saved, reducer: QueryReducer) -> tuple[LocalTable, QueryReducer]:
    """With the file's rankings as a further column. Each model may list other items, or miss a query."""
    keys = [reducer.query, *([reducer.item] if reducer.item and reducer.shape == "rows" else [])]
    if reducer.shape == "rows" and not reducer.item:
        raise GateError(
            f"{name_of(saved.data)} is joined by query and item. Name the items as columns.item in the policy."
        )
    other = open_table(saved.data, text=keys)
    finder = Finder(other.name, other.schema.names())
    usual = [*list(reducer.models.values())[:1], *_USUAL["baseline"], *_USUAL["prediction"]]
    score = finder.find(saved.column or _first(finder, usual) or usual[0])
    theirs = {finder.find(key): key for key in keys}
    finder.done()
    ours = [name for name in reducer.columns if name in table.schema]
    shared = [name for name in ours if name not in (*keys, *reducer.models.values())]
    theirs |= {found: computed(name) for name in shared if (found := finder.first([folded(name)]))}
    theirs[score] = f"{model}:{score.strip()}"
    right = _keyed(other, list(theirs), list(theirs)[: len(keys)]).rename(theirs)
    frame = _keyed(table, ours, keys).join(right, keys, "full", coalesce=True)
    if computed(reducer.target) in frame:
        differs = _differ(frame[reducer.target], frame[computed(reducer.target)], reducer.shape)
        advice = "Score every model on the same evaluation data."
        refuse_queries(frame[reducer.query].filter(differs), f"{other.name} has other relevances", advice)
    both = [name for name in shared if computed(name) in frame]
    frame = frame.with_columns(pl.coalesce(name, computed(name)) for name in both).drop(map(computed, both))
    return LocalTable.of(table.name, frame), replace(reducer, models={**reducer.models, model: theirs[score]})


def _differ(ours: pl.Series, theirs: pl.Series, shape: str) -> pl.Series:
    """Lists of scores are matched by position, so their relevances must come in the same order."""
    if shape == "rows":
        return pl.Series(abs(numbers(ours) - numbers(theirs)) > 1e-6)
    as_written = pl.element().cast(pl.String).str.strip_suffix(".0")
    ours, theirs = (as_lists(column).list.eval(as_written) for column in (ours, theirs))
    return (ours != theirs if shape == "scores" else ours.list.sort() != theirs.list.sort()).fill_null(False)


def _keyed(table: Table, columns: Sequence[str], keys: Sequence[str]) -> pl.DataFrame:
    frame = table.collect(columns)
    return frame.with_columns(as_text(frame[key]) for key in keys)
