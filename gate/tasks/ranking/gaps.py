"""Looks over the scored queries for signs that the input was misread, which would let a worse model pass."""

import math
import operator
from collections.abc import Collection

import numpy as np
import polars as pl

from gate.core.objects import Array
from gate.core.problems import GateError
from gate.core.wording import counted, figure
from gate.data.table import Table
from gate.policy.task_options import RankingOptions
from gate.tasks.ranking.ids import queries_counted
from gate.tasks.scored import called, computed, references

_HEAD_START = 0.005
"""The share of its NDCG that a baseline's gaps may cost it unasked: half of what the default policy lets it fall."""

Totals = dict[str, float]


def totals(table: Table, models: Collection[str]) -> dict[str, Totals]:
    """Each model's sums over the queries."""
    sums = {model: _sums(model, [name for name in models if name not in references(models)]) for model in models}
    flat = [
        expression.cast(pl.Float64).alias(f"{model} {name}")
        for model in sums
        for name, expression in sums[model].items()
    ]
    columns = list(dict.fromkeys(name for expression in flat for name in expression.meta.root_names()))
    added: Array = table.fold(columns, lambda rows: np.array(rows.select(e.sum() for e in flat).row(0)), operator.add)
    found = iter(added.tolist())
    return {model: {name: next(found) for name in sums[model]} for model in models}


def _sums(model: str, candidates: Collection[str]) -> dict[str, pl.Expr]:
    ndcg, shuffled, returned = (pl.col(computed(name, model)) for name in ("averaged", "shuffled", "returned"))
    offered, relevant = pl.col(computed("offered")), pl.col(computed("relevant"))
    behind = pl.max_horizontal(computed("averaged", name) for name in candidates) - ndcg
    return {
        "queries": relevant >= 0,
        "no relevant item": relevant == 0,
        "unanswered": returned == 0,
        "unscored": (offered - returned).clip(0) * (returned > 0),
        "ndcg": ndcg,
        "found": pl.col(computed("ndcg", model)) > 0,
        "lift": ndcg - shuffled,
        "squared lift": (ndcg - shuffled) ** 2,
        "could be wrong": (shuffled < 1 - 1e-9) & (relevant > 0),
        "behind where unanswered": behind * (returned == 0),
        "behind where incomplete": behind * (returned < offered),
    }


def refuse_misreading(name: str, sums: dict[str, Totals], options: RankingOptions, *, scores: bool) -> None:
    """`scores`: whether a table gives the items and the models only score them."""
    if not next(iter(sums.values()))["queries"]:
        return
    if not any(found["found"] for found in sums.values()):
        raise GateError(
            f"{name}: no ranking holds a single relevant item, so there is nothing to judge. "
            "See that the relevances are there, and that they name the items as the rankings do."
        )
    if scores and not any(found["could be wrong"] for found in sums.values()):
        raise GateError(
            f"{name}: no query has items of different relevance, so any order would be perfect. "
            "Name the query with --id, and keep the rows of the items that are not relevant."
        )
    complete = not any(found["unscored"] for model, found in sums.items() if model not in references(sums))
    for model in references(sums):
        _refuse_weakened(f"{name}: {called(model)}", sums[model], options, complete=complete)


def _refuse_weakened(who: str, found: Totals, options: RankingOptions, *, complete: bool) -> None:
    """Where the candidates score every row, an empty score is no sign that the item was not returned."""
    if found["unanswered"] == found["queries"]:
        raise GateError(f"{who} answers no query, so any model would pass. See that it names the queries alike.")
    if options.order is None and found["lift"] < -2 * math.sqrt(found["squared lift"]) - 1e-9:
        raise GateError(
            f"{who} does worse than the same items in a random order, so its order is probably read backwards. "
            "Put `ranking: {order: ascending}` in the policy for ranks and distances, or `descending` for scores. "
            "A list of items starts with the best."
        )
    if not found["found"] and not options.unanswered:
        raise GateError(
            f"{who} has no relevant item for any query, so any model would pass. "
            "See that it names the items as the relevances do, or put `ranking: {unanswered: zero}` in the policy."
        )
    behind = max(found["behind where unanswered"], found["behind where incomplete"] * complete)
    if behind > _HEAD_START * found["ndcg"] and not options.unanswered:
        gaps = [f"does not answer {queries_counted(int(found['unanswered']))}"] * bool(found["unanswered"])
        gaps += [f"has no score in {counted(int(found['unscored']), 'row')}"] * bool(found["unscored"] and complete)
        raise GateError(
            f"{who} {' and '.join(gaps)}, which gives the candidate a head start of "
            f"{figure(behind / found['queries'], 2)} in NDCG. See that it is whole and uses the same ids. "
            "If it really returns nothing there, put `ranking: {unanswered: zero}` in the policy."
        )


def notes_on_gaps(sums: dict[str, Totals]) -> list[str]:
    """On what scores 0 for want of an answer, or of anything to find."""
    notes = []
    for model, found in sums.items():
        who = called(model).replace("the ", "The ", 1)
        if count := int(found["unanswered"]):
            notes.append(f"{who} did not answer {queries_counted(count)}, and scores 0 there.")
        if count := int(found["unscored"]):
            notes.append(f"{who} has no score in {counted(count, 'row')}. Such an item counts as not returned.")
    if count := int(next(iter(sums.values()))["no relevant item"]):
        notes.append(f"Nothing is relevant for {queries_counted(count)}, so every model scores 0 there.")
    return notes
