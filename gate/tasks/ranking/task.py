"""Ranking: a long table, list columns or TREC run files become a row for each query, whose loss is 1 - NDCG."""

import operator
import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from gate.core.problems import GateError
from gate.core.request import Request
from gate.core.wording import counted
from gate.data.names import Finder, folded
from gate.data.table import ROW, LocalTable, Table
from gate.data.values import TEXT, is_plain
from gate.inputs.assemble import open_inputs
from gate.policy.load import Loaded
from gate.policy.model import Policy, all_rules
from gate.tasks.base import Prepared
from gate.tasks.ranking.files import USUAL, from_runs, with_baseline_file, with_qrels
from gate.tasks.ranking.metrics import Metric, Scorer, queries_counted
from gate.tasks.ranking.tables import Reducer
from gate.tasks.ranking.trec import is_trec
from gate.tasks.scored import Scored, by_name, column_for, own, prepared, refuse_all_but_files, side_by_side

_METRICS = ("ndcg", "map", "mrr", "precision", "recall", "seen")


def ranking(request: Request, loaded: Loaded) -> Prepared:
    columns = loaded.policy.columns
    run = columns.prediction if _is_file(columns.prediction) else None
    if request.qrels is None or not (run or is_trec(request.data)):
        return _from_table(request, loaded)
    refuse_all_but_files(request)
    baseline = request.baseline_from or columns.baseline
    sources = [run or request.data, *filter(None, [baseline])]
    asked = _asked(loaded, seen=False)
    scorer = Scorer(_computed(asked), loaded.policy.ranking)
    table, notes = from_runs(sources, request.qrels, request.data if run else None, loaded, scorer)
    return _prepared(table, len(sources), asked, loaded, notes)


def _is_file(name: str | None) -> bool:
    return name is not None and (os.path.exists(name) or "://" in name)


def _asked(loaded: Loaded, *, seen: bool) -> dict[Metric, Metric]:
    """What each rule's metric stands for, after those that are always written down."""
    policy, k = loaded.policy, loaded.policy.ranking.k
    if any(getattr(rule, "label", None) for _, rule in all_rules(policy)):
        raise GateError("A rule names a class, but a ranking has none. Use `k`, or a segment.")
    ruled = loaded.with_default("ranking")
    metrics = [Metric("ndcg", k), *map(Metric, _METRICS)]
    metrics += [Metric(name, getattr(rule, "k", None)) for name, rule in all_rules(ruled) if name in _METRICS]
    return {metric: metric.resolved(k) for metric in metrics if seen or metric.name != "seen"}


def _computed(asked: dict[Metric, Metric]) -> list[Metric]:
    return list(dict.fromkeys(asked.values()))


def _from_table(request: Request, loaded: Loaded) -> Prepared:
    table, loaded, finder = open_inputs(replace(request, baseline_from=None), loaded)
    notes: list[str] = []
    if not isinstance(table, LocalTable) and (request.qrels is not None or request.baseline_from is not None):
        raise GateError("On Spark, a ranking needs one table. Join the relevance and both models' scores there.")
    if request.qrels is not None:
        query, item = (column_for(role, USUAL[role], loaded, finder, needed=f"the {role}s") for role in ("id", "item"))
        finder.done()
        table, notes = with_qrels(table, request.qrels, str(query), str(item))
        loaded, finder = loaded.with_columns(target="relevance"), replace(finder, columns=table.schema.names())
    reducer = _reducer(table, loaded, finder, own_baseline=request.baseline_from is None)
    if reducer.query == ROW:
        frame = table.collect(reducer.columns[1:]).with_row_index(own("row"), 1)
        table, reducer = LocalTable.of(table.name, frame), replace(reducer, query=own("row"))
    if request.baseline_from is not None:
        table, baseline = with_baseline_file(table, request.baseline_from, reducer, loaded)
        reducer = replace(reducer, models=[*reducer.models, baseline])
        if request.qrels is not None:
            table, _ = with_qrels(table, request.qrels, reducer.query, str(reducer.item))
    if reducer.scorer.options.order != loaded.policy.ranking.order:
        notes.append(f"'{reducer.models[0]}' is read as a rank, lowest first. `ranking.order` in the policy sets that.")
    if reducer.drop_missing_target and (left := table.fold([reducer.target], partial(_dropped, reducer), operator.add)):
        notes.append(f"Left out {counted(left, 'row')} with no relevance.")
    queries = table.by_group(reducer.query, reducer.columns, reducer)
    if isinstance(queries, LocalTable):
        frame = queries.collect(queries.schema.names())
        about_items = [name for name in reducer.features if frame[name].is_null().all()]
        frame = frame.drop(about_items).rename({own("row"): "row"}, strict=False)
        queries = LocalTable.of(queries.name, frame)
    return _prepared(queries, len(reducer.models), _asked(loaded, seen=bool(reducer.seen)), loaded, notes)


def _dropped(reducer: Reducer, batch: pl.DataFrame) -> int:
    return int(reducer.no_target(batch).sum())


def _reducer(table: Table, loaded: Loaded, finder: Finder, *, own_baseline: bool) -> Reducer:
    def find(role: str, needed: str = "", *more: str) -> str | None:
        return column_for(role, [*USUAL[role], *more], loaded, finder, needed=needed)

    policy = loaded.policy
    target = find("target", "the relevance (TREC run files take it from --qrels)")
    baseline = find("baseline") if own_baseline else None
    models = [name for name in (find("prediction", "the new model's scores"), baseline) if name]
    item = find("item", "", "items")
    finder.done()
    assert target is not None
    if target in models:
        raise GateError(f"'{target}' is named as the target and as a prediction, so there is no error to judge.")
    lists, dtype = _holds_lists(table, models[0]), table.schema[models[0]]
    scores = lists and (getattr(dtype, "inner", dtype).is_float() or _holds_lists(table, item))
    may_number = lists and own_baseline and isinstance(table, LocalTable)
    query = find("id", "" if may_number else "the query or user") or ROW
    seen = find("seen", "", *(["history"] if lists and not scores else []))
    constant = [finder.find(name) for name in (policy.columns.group, policy.columns.weight) if name]
    finder.done()
    others = [name for name in table.schema if name not in (query, target, *models, item, seen)]
    options = policy.ranking
    if options.order is None and not (lists and not scores) and _are_ranks(models):
        options = options.model_copy(update={"order": "ascending"})
    return Reducer(
        table=table.name,
        query=query,
        target=target,
        models=models,
        item=item if scores or not lists else None,
        seen=seen,
        features=[name for name in others if is_plain(table.schema[name]) and _is_wanted(name, policy)],
        constant=[name for name in constant if name in others],
        shape="scores" if scores else "items" if lists else "rows",
        scorer=Scorer(_computed(_asked(loaded, seen=bool(seen))), options),
        drop_missing_target=policy.missing_target == "drop",
    )


def _holds_lists(table: Table, name: str | None) -> bool:
    if name is None or table.schema[name] not in TEXT:
        return name is not None and table.schema[name] in (pl.List, pl.Array)
    return bool(table.fold([name], lambda rows: rows[name].cast(pl.String).str.contains(r"^\s*\[").any(), operator.or_))


def _are_ranks(models: Sequence[str]) -> bool:
    words = [set(re.split(r"[\W_]+", name.lower())) for name in models]
    ranks = [bool(found & {"rank", "position"}) and "score" not in found for found in words]
    if any(ranks) and not all(ranks):
        raise GateError(f"Of {' and '.join(models)}, only one is named as a rank. Set `ranking.order` in the policy.")
    return ranks[0]


def _is_wanted(name: str, policy: Policy) -> bool:
    columns = policy.columns
    if columns.features is None:
        return True
    named = [*columns.features, columns.group, columns.weight, *(c for _, r in all_rules(policy) for c in r.columns)]
    named += [column for part in policy.segments for column in [*part.by, *(part.where or ())]]
    named += [column for waiver in policy.waivers for column in waiver.where or ()]
    return folded(name) in map(folded, filter(None, named))


def _prepared(table: Table, models: int, asked: dict[Metric, Metric], loaded: Loaded, notes: list[str]) -> Prepared:
    main, *others = map(str, _computed(asked))
    task = Scored(
        name="ranking",
        kind="ranking",
        loss=f"1 - {main.upper()}",
        models=by_name([[own(main, model)] for model in range(models)]),
        best=1.0,
        higher_is_better=True,
        arrays=by_name(
            [{str(name): own(str(metric), model) for name, metric in asked.items()} for model in range(models)]
        ),
        display=side_by_side(["ranking", main], models),
        notes=[*notes, *_gaps(table, models)],
        lacking={} if Metric("seen") in asked else {"seen": "a table with what each user has seen, as columns.seen"},
    )
    values = side_by_side([main, *others, "returned"], models)
    return prepared(table, task, loaded, table.schema.names()[0], "per-query.csv", values)


def _gaps(table: Table, models: int) -> list[str]:
    """Notes on what scores 0 for want of an answer, or of anything to find."""
    counts = {"queries": pl.len(), "barren": (pl.col(own("relevant")) == 0).sum()}
    for model in range(models):
        returned = pl.col(own("returned", model))
        counts[f"unanswered {model}"] = (returned == 0).sum()
        counts[f"unscored {model}"] = (pl.col(own("offered")) - returned).filter(returned > 0).clip(0).sum()
        counts[f"found {model}"] = (pl.col(own("ndcg", model)) > 0).sum()
    names = [own("relevant"), own("offered"), *side_by_side(["returned", "ndcg"], models)]
    totals = table.fold(names, lambda rows: Counter(rows.select(**counts).row(0, named=True)), operator.add)
    if totals["queries"] and not totals["found 0"] and not totals["found 1"]:
        raise GateError(
            f"{table.name}: no ranking holds a single relevant item, so there is nothing to judge. "
            "See that the relevances are there, and that they name the items as the rankings do."
        )
    if totals["queries"] and totals["unanswered 1"] == totals["queries"]:
        raise GateError(f"{table.name}: the baseline answers no query, so any model would pass. Fill in its column.")
    notes = []
    for model, role in enumerate(("candidate", "baseline")):
        if count := totals[f"unanswered {model}"]:
            notes.append(f"The {role} did not answer {queries_counted(count)}, and scores 0 there.")
        if count := totals[f"unscored {model}"]:
            notes.append(f"The {role} has no score in {counted(count, 'row')}. Such an item counts as not returned.")
    if count := totals["barren"]:
        notes.append(f"Nothing is relevant for {queries_counted(count)}, so every model scores 0 there.")
    return notes
