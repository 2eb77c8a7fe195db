"""Adds a model's predictions from a table of their own."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import polars as pl

from gate.core.objects import BASELINE
from gate.core.problems import GateError
from gate.core.wording import counted, listing
from gate.data.join import FIRST_IDS
from gate.data.names import Finder, folded
from gate.data.table import ROW, Table
from gate.data.values import numbers, texts
from gate.inputs.roles import CONFIDENCE, Located, Model, columns_of
from gate.inputs.sources import Saved, Source, role_of
from gate.inputs.usual import USUAL
from gate.policy.load import Loaded


def join_key(key: Sequence[str], loaded: Loaded, other: Table) -> Sequence[str]:
    """Empty where rows are paired by position."""
    if loaded.policy.join == "id" and not key:
        raise GateError(
            f"{other.name} needs an id to be joined by: name the column with --id. "
            "If both tables hold the same rows in the same order, put `join: position` in the policy."
        )
    return key if loaded.policy.join == "id" else []


def likely_names(
    name: str, given: Mapping[str, Source], found: Mapping[str, Located], task: str, loaded: Loaded
) -> list[Sequence[str]]:
    """What a file calls its model's column, likeliest first: as another run's is called, or by a usual name."""
    first = next(iter(found))
    candidate = [given[first], loaded.policy.columns.prediction, found[first]]
    baseline = given.get(BASELINE)
    names = [baseline.column if isinstance(baseline, Saved) and role_of(name) == "reruns" else None, *candidate]
    usual = [USUAL[task]["baseline"], USUAL[task]["prediction"]][:: 1 if name == BASELINE else -1]
    return [*([text] for text in [*names, baseline] if isinstance(text, str)), *usual]


def saved_columns(other: Table, wanted: str | Sequence[Sequence[str]], taken: Sequence[str | None]) -> Model:
    """The stated column or pattern; else the first that the file has of the likely ones."""
    free = [name for name in other.schema if folded(name) not in map(folded, filter(None, taken))]
    finder, looking = Finder(other.name, free), Finder(other.name, free)

    def held(names: Sequence[str]) -> str | None:
        if looking.is_pattern(names[0]):
            return names[0] if looking.matching(names[0]) else None
        return looking.first(map(folded, names))

    name = wanted if isinstance(wanted, str) else next(filter(None, map(held, wanted)), None)
    if name is None:
        raise GateError(
            f"{other.name} has no column '{wanted[0][0]}'. Which of {listing(free, 30)} holds the predictions? "
            "Call it as the candidate's is called, or name a baseline's with --baseline."
        )
    found = finder.matching(name) if finder.is_pattern(name) else finder.find(name)
    finder.done()
    return found


def with_saved(
    table: Table,
    other: Table,
    name: str,
    model: Model,
    key: Sequence[str],
    target: str | None,
    loaded: Loaded,
    beside: Iterable[str],
) -> tuple[Table, Model]:
    """The table with the model's columns and those `beside` them, as `name:column`.

    Without a key, rows are paired by position.
    """
    finder = Finder(other.name, other.schema.names())
    keys = [(column, finder.find(column)) for column in key]
    names = {column: f"{name}:{column.strip()}" for column in (*columns_of([model]), *beside)}
    if isinstance(model, str):
        columns = loaded.policy.columns
        likely = filter(None, [columns.baseline_confidence, columns.confidence, model + CONFIDENCE])
        if confidence := next(filter(None, (finder.first([folded(option)]) for option in likely)), None):
            names[confidence] = names[model] + CONFIDENCE
    finder.done()
    if their_target := finder.first([folded(target)]) if target else None:
        names[their_target] = f"{name}:{their_target}"
    joined = table.joined(other, keys, names)
    if target and their_target:
        _same_targets(joined, [target, names[their_target]], key, other.name)
        del joined.schema[names[their_target]]
    return joined, names[model] if isinstance(model, str) else {star: names[c] for star, c in model.items()}


def ids_of(frame: pl.DataFrame, key: Sequence[str]) -> pl.Series:
    """Each row's id as one text."""
    parts = pl.DataFrame([texts(frame[name]).fill_null("") for name in key])
    return parts.select(pl.concat_str(pl.all(), separator=" / ")).to_series()


def _same_targets(table: Table, targets: Sequence[str], key: Sequence[str], other: str) -> None:
    def differing(batch: pl.DataFrame) -> tuple[int, list[str]]:
        left, right = (batch[name] for name in targets)
        same = np.isclose(numbers(left), numbers(right), rtol=1e-6 * left.dtype.is_float(), atol=0)
        if not same.all():
            same = same | texts(left).eq_missing(texts(right)).to_numpy()
        return int((~same).sum()), ids_of(batch.filter(~same), key or [ROW]).sort()[:FIRST_IDS].to_list()

    count, first = table.fold([*targets, *key], differing, lambda a, b: (a[0] + b[0], sorted(a[1] + b[1])[:FIRST_IDS]))
    if count:
        raise GateError(
            f"{other} has other targets than the table in {counted(count, 'row')}"
            f"{'' if key else f' (rows {listing(first)})'}. Score every model on the same evaluation data.",
            private=[f"ids: {listing(first)}"] if key else (),
        )
