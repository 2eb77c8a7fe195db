"""Adds the columns that the caller gave as arrays, or as models that have yet to score the table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from gate.core.problems import GateError
from gate.core.request import Request
from gate.data.arrays import same_index, series_of
from gate.data.names import Finder, folded
from gate.data.table import LocalTable, Table
from gate.data.values import standardised
from gate.inputs.models import Scorer, predict, scorer_of
from gate.inputs.roles import named
from gate.policy.load import Loaded

_MODELS = ("prediction", "baseline")
_ROLES = ("id", "target", *_MODELS)


def arrays_in(request: Request) -> dict[str, Any]:
    given = {role: getattr(request, role) for role in _ROLES}
    arrays = {role: v for role, v in given.items() if v is not None and not isinstance(v, str)}
    for role, values in arrays.items():
        if not hasattr(values, "__len__") or isinstance(values, Mapping | set) or getattr(values, "ndim", 1) == 0:
            hint = " A model goes in `model` or `baseline_model`." if role in _MODELS else ""
            raise GateError(f"`{role}` must be a column's name or an array, not a {type(values).__name__}.{hint}")
    same_index({"data": request.data, **arrays})
    return arrays


def as_table(data: Any, arrays: Mapping[str, Any]) -> Any:
    """A matrix of features has the columns x0, x1 and so on. Arrays may also come without any table."""
    if data is None:
        return LocalTable("the arrays", pl.Schema(), len(next(iter(arrays.values()))), lambda _: [])
    if isinstance(data, np.ndarray) and data.dtype.names:
        return {name: data[name] for name in data.dtype.names}
    if isinstance(data, np.ndarray) and data.ndim == 2:
        return {f"x{place}": column for place, column in enumerate(data.T)}
    return data


def with_given(table: Table, loaded: Loaded, request: Request, arrays: Mapping[str, Any]) -> tuple[Table, Loaded]:
    models = {"prediction": request.model if request.prediction is None else None, "baseline": request.baseline_model}
    scorers = {role: scorer_of(model) for role, model in models.items() if model is not None}
    if not arrays and not scorers:
        return table, loaded
    if not isinstance(table, LocalTable):
        raise GateError("Arrays and models cannot be matched with a Spark table. Add the predictions as columns.")
    if loaded.policy.task not in (None, "binary", "multiclass") or request.qrels is not None:
        scorers = {role: _one_score(scorer, loaded) for role, scorer in scorers.items()}
    classes = list(dict.fromkeys(label for scorer in scorers.values() for label in scorer.classes or ()))
    if classes and loaded.policy.task is None:
        loaded = loaded.updated(task="binary" if len(classes) == 2 else "multiclass")
    older = {name for role in _MODELS if role in arrays or role in scorers for name in _held(table, loaded, role)}
    loaded = _with_names(table, loaded, {**arrays, **scorers})
    # Older predictions in the table would otherwise count as features.
    older -= {name for scorer in scorers.values() for name in scorer.features or ()}
    older -= {name for role in _ROLES for name in _held(table, loaded, role)}
    table = replace(table, schema=pl.Schema({name: kind for name, kind in table.schema.items() if name not in older}))

    scored = {role: _score(table, loaded, scorer, request.data) for role, scorer in scorers.items()}
    added: list[pl.Series] = []
    for role, values in {**arrays, **scored}.items():
        if len(values) != table.rows:
            raise GateError(f"`{role}` has {len(values):,} values for {table.rows:,} rows. Give one for each row.")
        if role in scorers and (own := scorers[role].classes):
            # A class that a model never saw is one that it gives no probability.
            columns = dict.fromkeys(classes, np.zeros(table.rows)) | dict(zip(own, np.asarray(values).T, strict=True))
        elif role in _MODELS and (width := _width(values)) > 1:
            labels = _labels(values, width, _with(table, added), loaded)
            columns = dict(zip(labels, np.asarray(values).T, strict=True))
        else:
            added.append(series_of(getattr(loaded.policy.columns, role), values))
            continue
        added += [series_of(f"{role}:{label}", column) for label, column in columns.items()]
        table.schema.pop(getattr(loaded.policy.columns, role), None)
        loaded = loaded.with_columns(**{role: f"{role}:*"})
    return _with(table, added), loaded


def _with_names(table: Table, loaded: Loaded, given: Mapping[str, Any]) -> Loaded:
    """A column for each given role. It is never another role's, or a model would be compared with itself."""
    own = {role: name for role, values in given.items() if (name := _own_name(table, values))}
    names = {role: getattr(loaded.policy.columns, role) for role in _ROLES} | own
    for role in (role for role in given if role not in own):
        name = names[role] if names[role] and "*" not in names[role] else role
        while folded(name) in {folded(other) for key, other in names.items() if other and key != role}:
            name += "_"
        names[role] = name
    return loaded.with_columns(**names)


def _with(table: LocalTable, added: Sequence[pl.Series]) -> Table:
    if not added:
        return table
    frame = standardised(pl.DataFrame({column.name: column for column in added}))
    if not table.schema:
        return LocalTable.of(table.name, frame)
    return table.joined(LocalTable.of("the arrays", frame), None, {name: name for name in frame.columns})


def _held(table: Table, loaded: Loaded, role: str) -> list[str]:
    """The table's own columns for a role, if it has any."""
    finder = Finder(table.name, table.schema.names())
    name = (loaded.policy.columns.id or "id") if role == "id" else named(role, loaded, finder, required=False)
    if name is None:
        return []
    return list(finder.matching(name).values()) if finder.is_pattern(name) else [finder.find(name)]


def _own_name(table: Table, values: Any) -> str | None:
    """`table.price` is the column `price`, and must not stay behind as a feature."""
    name = getattr(values, "name", None)
    if isinstance(name, str) and name in table.schema:
        return name if table.collect([name]).equals(standardised(series_of(name, values).to_frame())) else None
    return None


def _width(values: Any) -> int:
    shape = getattr(values, "shape", None) or (len(values), *np.shape(values[0] if len(values) else ()))
    return int(shape[1]) if len(shape) == 2 else 1


def _labels(values: Any, width: int, table: Table, loaded: Loaded) -> list[str]:
    """What a matrix's columns stand for: their names, the policy's quantiles, or the sorted classes."""
    numbered = [str(place) for place in range(width)]
    if (names := [str(name) for name in getattr(values, "columns", numbered)]) != numbered:
        return names
    if loaded.policy.predicts and len(levels := loaded.policy.predicts.quantile) == width:
        return [str(level) for level in levels]
    target = [name for name in _held(table, loaded, "target") if name in table.schema]
    found = table.collect(target).to_series().drop_nulls().unique() if target else pl.Series(numbered)
    classes = [str(label) for label in sorted(found.head(width + 1))]
    if len(classes) != width and not {label.removesuffix(".0") for label in classes} <= set(numbered):
        raise GateError(
            f"The predictions have {width} columns, and the target {len(found):,} different values. "
            "Give one prediction for each row, or a DataFrame whose columns are named by class or quantile."
        )
    return classes if len(classes) == width else numbered


def _one_score(scorer: Scorer, loaded: Loaded) -> Scorer:
    """Outside classification, as in ranking by the chance of a click, a classifier gives one probability."""
    if not scorer.classes:
        return scorer
    return replace(scorer, function=lambda frame: predict(scorer, frame, loaded.policy.positive), classes=None)


def _score(table: LocalTable, loaded: Loaded, scorer: Scorer, data: Any) -> Any:
    import pandas as pd

    columns, names = loaded.policy.columns, table.schema.names()
    finder = Finder(table.name, names, columns.exclude)
    roles = {name for role in _ROLES for name in _held(table, loaded, role)}
    roles |= {finder.find(name) for name in (columns.group, columns.weight) if name}
    offered = names if scorer.features else columns.features or [name for name in names if name not in roles]
    wanted = [finder.find(name, "The model's features: ") for name in scorer.reads(offered)]
    finder.done()
    if not wanted or not table.rows:
        raise GateError(f"{table.name} has no features or no rows for the model to score. Pass them as the table.")
    if isinstance(data, pd.DataFrame) and set(wanted) <= (labels := {str(c): c for c in data.columns}).keys():
        return scorer.outputs(data[[labels[name] for name in wanted]])  # with the very types that the model knows
    parts = [scorer.outputs(batch[wanted].to_pandas()) for batch in table.batches(wanted)]
    return pd.concat(parts, ignore_index=True) if hasattr(parts[0], "iloc") else np.concatenate(parts)
