"""Tells which shape a table of rankings has, and what each of its columns is for."""

import operator
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

import polars as pl

from gate.core.problems import GateError
from gate.data.names import folded
from gate.data.table import ROW, LocalTable, Table
from gate.data.values import TEXT, is_plain, numbers
from gate.inputs.assemble import Inputs
from gate.inputs.usual import find_column
from gate.policy.load import Loaded
from gate.policy.model import Policy, all_rules
from gate.policy.values import listed
from gate.tasks.ranking.metrics import Evaluator
from gate.tasks.ranking.tables import QueryReducer, as_lists
from gate.tasks.scored import one_column_each


def reducer_for(inputs: Inputs, loaded: Loaded, evaluator_for: Callable[..., Evaluator]) -> QueryReducer:
    table, roles, finder, policy = inputs.table, inputs.roles, inputs.finder, loaded.policy
    models, target = one_column_each(roles, "ranking"), roles.target or "relevance"
    if len(roles.key) > 1:
        raise GateError("A ranking takes one column as the query. Join those of columns.id into one.")
    item = find_column("item", "ranking", loaded, finder, needed="" if roles.target else "the items")
    item = item or finder.first(["items"])
    shape = _shape(table, roles.target, list(models.values()), item)
    may_number = shape != "rows" and not roles.elsewhere and isinstance(table, LocalTable)
    query = (
        find_column("id", "ranking", loaded, finder, needed="the query or user")
        if not roles.key and not may_number
        else None
    )
    query = roles.key[0] if roles.key else query or ROW
    seen = find_column("seen", "ranking", loaded, finder) or (finder.first(["history"]) if shape == "items" else None)
    constant = [finder.find(name) for name in _stated(policy.columns.group, policy.columns.weight)]
    finder.done()
    others = [name for name in table.schema if name not in (query, target, *models.values(), item, seen)]
    order = None if shape == "items" else policy.ranking.order or _order_by_name(list(models.values()))
    evaluator = evaluator_for(seen=bool(seen))
    return QueryReducer(
        table=table.name,
        query=query,
        target=target,
        models=models,
        item=None if shape == "items" else item,
        seen=seen,
        features=[name for name in others if is_plain(table.schema[name]) and _is_wanted(name, policy)],
        constant=[name for name in constant if name in others],
        shape=shape,
        evaluator=replace(evaluator, options=policy.ranking.model_copy(update={"order": order})),
        drop_missing_target=policy.missing_target == "drop",
    )


def lookalikes(table: Table, reducer: QueryReducer) -> Iterator[str]:
    """Other lists like the candidate's, or other scores that follow the relevance about as closely as its own do."""
    roles = (reducer.query, reducer.target, reducer.item, reducer.seen, *reducer.models.values())
    if not reducer.models or reducer.target not in table.schema:
        return
    own = next(iter(reducer.models.values()))
    others = [
        name
        for name, kind in table.schema.items()
        if name not in roles and kind.is_numeric() == table.schema[own].is_numeric()
    ]
    rows = table.head([reducer.target, own, *others], 20_000)

    def length(name: str) -> float:
        return float(as_lists(rows[name]).list.len().fill_null(0).to_numpy().mean()) if _holds_lists(table, name) else 0

    def agreement(name: str) -> float:
        pairs = pl.DataFrame({"a": numbers(rows[name]), "b": numbers(rows[reducer.target])}).drop_nans()
        return abs(pairs.select(pl.corr("a", "b", method="spearman")).fill_nan(0).item() or 0)

    if reducer.shape != "rows":
        yield from (name for name in others if len(rows) and abs(length(name) - length(own)) < 0.1 * length(own))
    else:  # a column of few values is another label, such as a click or a rating
        scores = (name for name in others if rows[name].n_unique() > 10 and table.schema[name].is_numeric())
        yield from (name for name in scores if agreement(name) > max(0.9 * agreement(own), 4 / len(rows) ** 0.5))


def _stated(*values: object) -> list[str]:
    return [name for value in values if value for name in listed(value)]


def _shape(
    table: Table, target: str | None, models: Sequence[str], item: str | None
) -> Literal["rows", "scores", "items"]:
    first = models[0] if models else target
    if first is None or not _holds_lists(table, first):
        return "rows"
    if _holds_lists(table, item):
        return "scores"
    if target is None or not _holds_lists(table, target):
        return "items"

    return "scores" if table.fold([target, first], partial(_are_scores, target, first), operator.or_) else "items"


def _are_scores(target: str, model: str, rows: pl.DataFrame) -> bool:
    """Scores have fractions, or run in step with relevances that repeat. The ids of items do neither."""
    grades, lists = as_lists(rows[target]), as_lists(rows[model])
    if getattr(lists.dtype, "inner", lists.dtype).is_float() and (lists.explode().fill_nan(0) % 1 != 0).any():
        return True
    in_step = ((lists.list.len() == grades.list.len()) | (lists.list.len() == 0)).all()
    return bool(in_step and (grades.list.n_unique() < grades.list.len()).sum() > len(rows) / 2)


def _holds_lists(table: Table, name: str | None) -> bool:
    if name is None or table.schema[name] not in TEXT:
        return name is not None and table.schema[name] in (pl.List, pl.Array)
    return bool(table.fold([name], lambda rows: rows[name].cast(pl.String).str.contains(r"^\s*\[").any(), operator.or_))


def _order_by_name(columns: Sequence[str]) -> Literal["ascending"] | None:
    """A wrong guess puts the baseline below a random order, which is then refused."""
    words = [set(re.split(r"[\W_]+", name.lower())) for name in columns]
    ranks = [bool(found & {"rank", "position"}) and "score" not in found for found in words]
    if any(ranks) and not all(ranks):
        raise GateError(f"Of {' and '.join(columns)}, not all are named as ranks. Set `ranking.order` in the policy.")
    return "ascending" if any(ranks) else None


def _is_wanted(name: str, policy: Policy) -> bool:
    columns = policy.columns
    if columns.features is None:
        return True
    named = [*columns.features, *_stated(columns.group, columns.weight)]
    named += [column for _, rule in all_rules(policy) for column in rule.columns]
    named += [column for part in policy.segments for column in [*part.by, *(part.where or ())]]
    named += [column for waiver in policy.waivers for column in waiver.where or ()]
    return folded(name) in map(folded, named)
