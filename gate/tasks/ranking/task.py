"""Ranking: a long table, list columns or TREC run files become a row for each query, whose loss is 1 - NDCG."""

import operator
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from gate.core.objects import BASELINE, CANDIDATE
from gate.core.problems import GateError
from gate.core.request import Request
from gate.core.result import Words
from gate.core.wording import counted
from gate.data.table import ROW, LocalTable, Table
from gate.inputs.assemble import open_inputs
from gate.inputs.sources import TARGET, Saved, Source, sources
from gate.policy.load import Loaded
from gate.policy.model import all_rules
from gate.tasks.base import Prepared
from gate.tasks.paths import as_paths, path_of
from gate.tasks.ranking.columns import lookalikes, reducer_for
from gate.tasks.ranking.files import from_runs, with_model_file, with_qrels
from gate.tasks.ranking.gaps import notes_on_gaps, refuse_misreading, totals
from gate.tasks.ranking.metrics import Evaluator, Metric
from gate.tasks.ranking.tables import QueryReducer
from gate.tasks.ranking.trec import is_trec
from gate.tasks.scored import Scored, computed, prepared, references, refuse_passed_over

_METRICS = ("ndcg", "map", "mrr", "precision", "recall", "seen")


def ranking(request: Request, loaded: Loaded) -> Prepared:
    given = {name: source for name, source in sources(request, loaded).items() if name != TARGET}
    if request.qrels is not None:
        in_files = all(_is_file(source) for name, source in given.items() if name not in references(given))
        if in_files or is_trec(request.data):
            runs = as_paths(given if in_files else given | {CANDIDATE: Saved(request.data)}, request)
            evaluator = _evaluator(loaded, seen=False)
            table, notes = from_runs(runs, request.qrels, request.data if in_files else None, loaded, evaluator)
            return _prepared(table, list(runs), loaded, notes, seen=False, scores=False)
    return _from_table(request, loaded)


def _is_file(source: Source) -> bool:
    path = path_of(source) or ""
    return isinstance(source, Saved) or os.path.isfile(path) or "/" in path or ("*" in path and "." in path)


def _asked(loaded: Loaded, *, seen: bool) -> dict[Metric, Metric]:
    """What each rule's metric stands for, after those that are always written down."""
    k = loaded.policy.ranking.k
    if any(getattr(rule, "label", None) for _, rule in all_rules(loaded.policy)):
        raise GateError("A rule names a class, but a ranking has none. Use `k`, or a segment.")
    rules = all_rules(loaded.with_default("ranking"))
    metrics = [Metric("ndcg", k), *map(Metric, _METRICS)]
    metrics += [Metric(name, getattr(rule, "k", None)) for name, rule in rules if name in _METRICS]
    return {metric: metric.resolved(k) for metric in metrics if seen or metric.name != "seen"}


def _evaluator(loaded: Loaded, *, seen: bool) -> Evaluator:
    return Evaluator(list(dict.fromkeys(_asked(loaded, seen=seen).values())), loaded.policy.ranking)


def _from_table(request: Request, loaded: Loaded) -> Prepared:
    def elsewhere(name: str, source: Source) -> bool:
        return request.qrels is not None if name == TARGET else _is_file(source)

    inputs = open_inputs(request, loaded, "ranking", elsewhere=elsewhere)
    files = {name: source for name, source in inputs.roles.elsewhere.items() if name != TARGET}
    table, reducer = inputs.table, reducer_for(inputs, loaded, partial(_evaluator, loaded))
    if not isinstance(table, LocalTable) and inputs.roles.elsewhere:
        raise GateError("On Spark, a ranking needs one table. Join the relevance and every model's scores there.")
    refuse_passed_over(lookalikes(table, reducer), [*reducer.models, *files], request, loaded)
    saved = {name: source for name, source in files.items() if isinstance(source, Saved)}
    paths = as_paths({name: source for name, source in files.items() if name not in saved}, None)
    for model, source in (saved | {name: Saved(path) for name, path in paths.items()}).items():
        table, reducer = with_model_file(table, model, source, reducer)
    notes: list[str] = []
    if request.qrels is not None:
        table, notes = with_qrels(table, request.qrels, reducer.query, str(reducer.item), loaded)
    if reducer.query == ROW:
        frame = table.collect(reducer.columns[1:]).with_row_index(computed("row"), 1)
        table, reducer = LocalTable.of(table.name, frame), replace(reducer, query=computed("row"))
    if reducer.evaluator.options.order == "ascending" and loaded.policy.ranking.order is None:
        notes.append("The models' columns are read as ranks, lowest first. `ranking.order` in the policy sets that.")
    if reducer.drop_missing_target and (left := table.fold([reducer.target], partial(_dropped, reducer), operator.add)):
        notes.append(f"Left out {counted(left, 'row')} with no relevance.")
    queries = table.by_group(reducer.query, reducer.columns, reducer)
    if isinstance(queries, LocalTable):
        frame = queries.collect(queries.schema.names())
        about_items = [name for name in reducer.features if frame[name].is_null().all()]
        queries = LocalTable.of(queries.name, frame.drop(about_items).rename({computed("row"): "row"}, strict=False))
    models = sorted(reducer.models, key=lambda model: (model in references([model]), model != BASELINE))
    return _prepared(queries, models, loaded, notes, seen=bool(reducer.seen), scores=reducer.shape != "items")


def _dropped(reducer: QueryReducer, batch: pl.DataFrame) -> int:
    return int(reducer.no_target(batch).sum())


def _prepared(
    table: Table, models: Sequence[str], loaded: Loaded, notes: list[str], *, seen: bool, scores: bool
) -> Prepared:
    """`scores`: whether the table gives the items, and the models only score them."""
    asked, sums = _asked(loaded, seen=seen), totals(table, models)
    refuse_misreading(table.name, sums, loaded.policy.ranking, scores=scores)
    main, *others = dict.fromkeys(map(str, asked.values()))
    lacking = {} if seen else {"seen": "a table with what each user has seen, as columns.seen"}
    if not scores or any(sums[model]["unscored"] for model in models if model not in references(models)):
        lacking["lift"] = "a table in which the candidate scores every item"
    arrays = {str(name): str(metric) for name, metric in asked.items()} | {"score": main, "shuffled": "shuffled"}
    task = Scored(
        name="ranking",
        kind="ranking",
        loss=f"1 - {main.upper()}",
        words=Words(object="query", objects="queries", score=main.upper(), best=1, higher_is_better=True),
        models={model: [computed(main, model)] for model in models},
        arrays={model: {name: computed(column, model) for name, column in arrays.items()} for model in models},
        display=["ranking", main],
        notes=[*notes, *notes_on_gaps(sums)],
        lacking=lacking,
    )
    return prepared(table, task, loaded, table.schema.names()[0], [main, *others, "returned"])
