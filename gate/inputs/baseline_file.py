"""Adds the predictions of a baseline file to the table."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from gate.core.problems import GateError
from gate.core.wording import counted, listing
from gate.data.join import FIRST_IDS
from gate.data.names import Finder
from gate.data.table import ROW, Table
from gate.data.values import numbers, texts
from gate.policy.load import Loaded

_PREFIX = "baseline:"


def with_baseline(
    table: Table, other: Table, loaded: Loaded, prediction: str, target: str | None
) -> tuple[Table, Loaded]:
    """The baseline is the file's `columns.baseline`, else the column that is named as the candidate's is."""
    columns = loaded.policy.columns
    ours, theirs = Finder(table.name, table.schema.names()), Finder(other.name, other.schema.names())
    keys = None
    if loaded.policy.join == "id":
        if (key := columns.id or ours.first(["id"])) is None:
            raise GateError(
                f"{other.name} needs an id to be joined by: name the column with --id. "
                "If both tables hold the same rows in the same order, put `join: position` in the policy."
            )
        keys = ours.find(key), theirs.find(key)
    name = columns.baseline or theirs.first([prediction.strip().casefold()]) or _usual(theirs) or prediction
    wanted = list(theirs.matching(name).values()) if theirs.is_pattern(name) else [theirs.find(name)]
    their_target = theirs.first([target.strip().casefold()]) if target else None
    our_target = ours.find(target) if target else None
    ours.done()
    theirs.done()
    names = {column: _PREFIX + column.strip() for column in [*wanted, *([their_target] if their_target else [])]}
    joined = table.joined(other, keys, names)
    if their_target and our_target:
        _same_targets(joined, [our_target, names[their_target]], keys[0] if keys else None, other.name)
        del joined.schema[names[their_target]]
    return joined, loaded.with_columns(baseline=_PREFIX + name.strip())


def _usual(finder: Finder) -> str | None:
    from gate.inputs.roles import USUAL

    return finder.first(USUAL["baseline"]) or finder.first(USUAL["prediction"])


def _same_targets(table: Table, targets: Sequence[str], key: str | None, other: str) -> None:
    def differing(batch: pl.DataFrame) -> tuple[int, list[str]]:
        left, right = (batch[name] for name in targets)
        same = (
            np.isclose(numbers(left), numbers(right), rtol=1e-6, atol=0)
            if left.dtype.is_float()
            else numbers(left) == numbers(right)
        )
        if not same.all():
            same = same | texts(left).eq_missing(texts(right)).to_numpy()
        return int((~same).sum()), texts(batch[key or ROW].filter(~same)).sort()[:FIRST_IDS].to_list()

    columns = [*targets, *([key] if key else [])]
    count, first = table.fold(columns, differing, lambda a, b: (a[0] + b[0], sorted(a[1] + b[1])[:FIRST_IDS]))
    if count:
        raise GateError(
            f"{other} has other targets than the table in {counted(count, 'row')} ({'ids' if key else 'rows'} "
            f"{listing(first)}). Score the baseline on the same evaluation data."
        )
