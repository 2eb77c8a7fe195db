"""Brings the request's data, arrays, models and files together as one table, and says which column is what."""

from collections.abc import Callable, Collection, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import chain
from typing import Any

import polars as pl

from gate.core.objects import BASELINE, CANDIDATE
from gate.core.problems import GateError
from gate.core.request import Request
from gate.core.wording import listing
from gate.data.arrays import same_index
from gate.data.names import Finder, is_excluded
from gate.data.read import open_table
from gate.data.table import Table
from gate.inputs.given import as_table, id_names, is_numpy_file, local, own_column, read_arrays, with_arrays, with_ids
from gate.inputs.models import scorer_of
from gate.inputs.reruns import without_candidates
from gate.inputs.roles import Located, Roles, columns_of, confidence_columns, find_key, grouping_columns, locate
from gate.inputs.saved import join_key, likely_names, saved_columns, with_saved
from gate.inputs.scoring import one_score, score
from gate.inputs.series import SERIES, bounds_of, find_axes, with_forecast_names
from gate.inputs.sources import TARGET, Fitted, Saved, Source, Values, role_of, sources
from gate.inputs.usual import TABULAR, USUAL, usual_columns
from gate.policy.load import Loaded
from gate.policy.values import listed

Reduce = Callable[[Table, Sequence[str], Sequence[str]], Table]
"""From a table, its key and its models' columns, the table to go on with."""


@dataclass(frozen=True)
class Inputs:
    table: Table
    roles: Roles
    finder: Finder


def open_inputs(
    request: Request,
    loaded: Loaded,
    task: str,
    *,
    elsewhere: Callable[[str, Source], bool] = lambda name, source: False,
    reduce: Reduce = lambda table, key, columns: table,
) -> Inputs:
    """`elsewhere` picks the sources that the task reads itself. `reduce` runs on every table before they are joined."""
    given = sources(request, loaded)
    left = {name: source for name, source in given.items() if elsewhere(name, source)}
    given = {name: _opened(source, task, loaded) for name, source in given.items() if name not in left}
    table, ids = with_ids(_open_data(request, loaded, given), request.id, loaded.policy.columns.key)
    given |= {name: column for name, source in given.items() if (column := own_column(table, source))}

    finder = _finder(table, loaded)
    key = find_key(ids, task, loaded, finder)
    if axes := find_axes(loaded, finder) if task == TABULAR else None:
        key = axes.key if set(key) <= set(axes.key) else key
        loaded = with_forecast_names(loaded, finder)
    taken = {*key, *grouping_columns(loaded, finder), *columns_of(left.values())}
    found = locate(given, task, loaded, finder, taken)
    finder.done()
    if BASELINE not in {*found, *left}:
        table, found = _without_reruns(table, found, request)
    table = _without_older(table, found, task, loaded, taken)

    scorers = {name: source.model for name, source in found.items() if isinstance(source, Fitted)}
    # Each part of a key of several columns, such as a store and a day, is also a feature.
    no_features = {*taken - set(key if len(key) > 1 else ()), *columns_of(found.values())}
    scored = {name: score(local(table), s, loaded.policy, request.data, no_features) for name, s in scorers.items()}
    table, found = _with_values(table, found | {name: Values(one.values) for name, one in scored.items()}, loaded)
    wanted = found.pop(TARGET, None)
    target, targets = (wanted, {}) if isinstance(wanted, str | None) else (None, wanted)
    if not isinstance(targets, dict):
        raise GateError("The target needs one value for each row: a column, an array or an .npy file.")

    table = reduce(table, key, columns_of(found.values()))
    for name, saved in [(name, model) for name, model in found.items() if isinstance(model, Saved)]:
        other = _open(request, loaded, read_arrays(saved.data))
        on, likely = join_key(key, loaded, other), likely_names(name, given, found, task, loaded)
        theirs = saved_columns(other, saved.column or likely, [*on, *columns_of([wanted])])
        other = reduce(other, on, columns_of([theirs]))
        bounds = bounds_of(theirs, other.schema, None) if axes and isinstance(theirs, str) else {}
        table, found[name] = with_saved(table, other, name, theirs, on, target, loaded, bounds)
    models = without_candidates(table, {name: model for name, model in found.items() if isinstance(model, str | dict)})
    table = _without(table, {*columns_of(found.values())} - {*columns_of(models.values())})

    finder = _finder(table, loaded)
    roles = Roles(
        target=target,
        targets=targets,
        models=models,
        key=tuple(key),
        axes=axes,
        confidence=confidence_columns(models, loaded, finder) if task == TABULAR else {},
        classes={name: scorer.classes for name, scorer in scorers.items() if scorer.classes},
        thresholds={name: outputs.threshold for name, outputs in scored.items() if outputs.threshold},
        model_features=frozenset(n for s in scorers.values() if s.features for n in s.reads(finder.columns)),
        elsewhere=left,
    )
    return Inputs(table, roles, finder)


def _finder(table: Table, loaded: Loaded) -> Finder:
    return Finder(table.name, table.schema.names(), loaded.policy.columns.exclude)


def _opened(source: Source, task: str, loaded: Loaded) -> Source:
    """With a NumPy file's array, and with a model that is ready to be called."""
    if isinstance(source, Fitted):
        scorer, classifies = scorer_of(source.model), loaded.policy.task in (None, "binary", "multiclass")
        return Fitted(scorer if task == TABULAR and classifies else one_score(scorer, loaded.policy.positive))
    path = source.data if isinstance(source, Saved) else source
    if not is_numpy_file(path):
        return source
    if not isinstance(arrays := read_arrays(path), dict):
        return Values(arrays)
    if isinstance(source, Saved):
        return Saved(arrays, source.column)
    raise GateError(
        f"{path} holds the arrays {listing(list(arrays))}. Name one, as in {path}#{next(iter(arrays), '')}."
    )


def _open_data(request: Request, loaded: Loaded, given: Mapping[str, Source]) -> Table:
    arrays = {
        role_of(name) if name == CANDIDATE else name: s.array for name, s in given.items() if isinstance(s, Values)
    }
    same_index({"data": request.data, "id": request.id, **arrays})
    text = [name for source in given.values() if isinstance(source, Fitted) for name in source.model.text]
    data = as_table(read_arrays(request.data), list(arrays.values()))
    return _open(request, loaded, data, exclude=loaded.policy.columns.exclude, text=text)


def _open(request: Request, loaded: Loaded, data: Any, exclude: Sequence[str] = (), text: Sequence[str] = ()) -> Table:
    columns = loaded.policy.columns
    names = [*(id_names(request.id) or columns.key), *listed(columns.group or [])]
    hidden = [name for name in (*names, columns.weight) if name and is_excluded(name, columns.exclude)]
    if loaded.policy.task in (None, "forecast"):
        text = [*text, *(columns.series or [SERIES])]
    if loaded.policy.task == "text":  # the answer 007 is not 7
        stated = [getattr(source, "column", source) for source in sources(request, loaded).values()]
        text = [*text, *(name for name in stated if isinstance(name, str)), *chain(*USUAL["text"].values())]
    return open_table(
        data, exclude=exclude, text=[*text, *names], hidden=hidden, decimal=loaded.policy.decimal, engine=request.engine
    )


def _with_values(table: Table, found: dict[str, Located], loaded: Loaded) -> tuple[Table, dict[str, Located]]:
    arrays = {name: source.array for name, source in found.items() if isinstance(source, Values)}
    table, added = with_arrays(table, arrays, {name: _title(name, loaded) for name in arrays})
    return table, found | added


def _without(table: Table, columns: Collection[str]) -> Table:
    (narrower := copy(table)).schema = pl.Schema({n: kind for n, kind in table.schema.items() if n not in columns})
    return narrower


def _without_reruns(table: Table, found: dict[str, Located], request: Request) -> tuple[Table, dict[str, Located]]:
    reruns = {name: model for name, model in found.items() if role_of(name) == "reruns"}
    if reruns and not request.allow_no_baseline:
        raise GateError("Reruns are other runs of the baseline's pipeline, but there is no baseline. Give --baseline.")
    return _without(table, columns_of(reruns.values())), {n: m for n, m in found.items() if n not in reruns}


def _without_older(table: Table, found: Mapping[str, Located], task: str, loaded: Loaded, taken: set[str]) -> Table:
    """Where a role comes from outside the table, the table's own column for it would count as a feature."""
    finder, older = _finder(table, loaded), set[str]()
    for role in {role_of(name) for name, model in found.items() if not isinstance(model, str | dict)} - {"reruns"}:
        if name := getattr(loaded.policy.columns, role) or (TARGET if role == TARGET else None):
            older |= set(finder.matching(name).values()) if finder.is_pattern(name) else {finder.find(name)}
        elif len(usual := usual_columns(role, task, loaded, finder)) == 1:
            older |= set(usual)
    scorers = [model.model for model in found.values() if isinstance(model, Fitted) and model.model.features]
    read = {name for scorer in scorers for name in scorer.reads(finder.columns)}
    return _without(table, older - taken - read - set(columns_of(found.values())))


def _title(name: str, loaded: Loaded) -> str:
    """What the outputs call the column of an array."""
    if name not in (TARGET, CANDIDATE, BASELINE):
        return name
    stated = getattr(loaded.policy.columns, role_of(name))
    return stated if stated and "*" not in stated and not is_numpy_file(stated) else role_of(name)
