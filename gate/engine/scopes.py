"""Scopes: the parts of the table that rules are judged on."""

import operator
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
import polars as pl

from gate.checks.base import Check
from gate.core import limits
from gate.core.objects import Array
from gate.core.problems import GateError
from gate.core.wording import listing
from gate.data.embeddings import stored_columns
from gate.data.privacy import is_public, looks_personal
from gate.data.sample import chosen, keys
from gate.data.select import Percentiles, Selector, part_of, percentile_bounds
from gate.data.table import Table
from gate.data.values import hashes, is_plain, numbers, texts
from gate.policy.rule import LIMITS, Rule
from gate.policy.where import describe, percentile
from gate.tasks.layout import Layout


@dataclass(frozen=True)
class Bound:
    """A rule with the check that serves it."""

    check: Check[Any]
    rule: Rule
    line: int | None = None
    judged: bool = True
    """False where the check runs only for the report."""

    def allows_churn(self, layout: Layout) -> bool:
        """Unasked, only a rule that wants evidence of a change does, and only where there are reruns."""
        unasked = bool(layout.comparison.reruns) and self.rule.tests_limits
        asked = unasked if self.rule.allow_churn is None else self.rule.allow_churn
        return asked and layout.models == 2 and self.check.compares(self.rule)

    def reruns(self, layout: Layout) -> range:
        """Those that the engine measures in the candidate's place."""
        return range(len(layout.comparison.reruns) * (self.allows_churn(layout) and not self.check.measures_reruns))

    @cached_property
    def thresholds(self) -> dict[str, Any]:
        return self._stated(include={*LIMITS, "floor", "min_p_value"})

    @cached_property
    def options(self) -> dict[str, Any]:
        """The check's own options that the rule sets."""
        return self._stated(exclude=set(Rule.model_fields))

    def _stated(self, **which: Any) -> dict[str, Any]:
        return self.rule.model_dump(mode="json", by_alias=True, exclude_defaults=True, **which)


@dataclass(frozen=True, kw_only=True)
class Scope:
    """The whole table, one `where` segment, or all the segments of one `by`."""

    rules: Sequence[Bound]
    title: str | None = None
    place: str = ""
    """The start of a message about it."""
    where: Mapping[str, Any] = field(default_factory=dict)
    outside: Sequence[Mapping[str, Any]] = ()
    """Without the rows that match any of these."""
    by: Sequence[str] = ()
    values: Sequence[tuple[str | None, ...]] = ((),)
    """Of the `by` columns, for each segment."""
    rows: int = 0
    min_rows: int = 0
    declared: bool = False
    """Whether it is one of the policy's segments, which get a debug sample."""

    @property
    def columns(self) -> list[str]:
        return [*self.where, *(name for where in self.outside for name in where), *self.by]

    def name(self, segment: int) -> str | None:
        pairs = [f"{column}={'(missing)' if value is None else value}" for column, value in self.pins(segment).items()]
        return ", ".join([*filter(None, [self.title]), *pairs]) or None

    def public_name(self, segment: int) -> str | None:
        """What logs and pull requests call the segment, if its own name could be one person's."""
        if not any(map(looks_personal, self.by, self.values[segment], self._some_values)):
            return None
        return ", ".join([*filter(None, [self.title]), f"{' and '.join(self.by)} no. {segment + 1}"])

    @cached_property
    def _some_values(self) -> list[tuple[str | None, ...]]:
        return [tuple({values[place] for values in self.values[:100]}) for place in range(len(self.by))]

    def pins(self, segment: int) -> dict[str, str | None]:
        return dict(zip(self.by, self.values[segment], strict=True))

    def select(self, selector: Selector) -> Array | None:
        """Row numbers, or None for all the rows."""
        if not self.where and not self.outside:
            return None
        return np.flatnonzero(rows_of(selector, self.where, self.outside))

    def segments(self, frame: pl.DataFrame, rows: Array | None) -> Array | None:
        """The segment of each selected row."""
        if not self.by:
            return None
        found = _by_values(frame, self.by, rows)
        known = pl.DataFrame(self.values, found.schema, orient="row").with_row_index()
        joined = found.join(known, found.columns, "left", nulls_equal=True, maintain_order="left")
        return joined["index"].to_numpy().astype(np.intp)


def rows_of(selector: Selector, where: Mapping[str, Any], outside: Sequence[Mapping[str, Any]]) -> Array:
    return reduce(operator.and_, (~selector.rows(other) for other in outside), selector.rows(where))


def _by_values(frame: pl.DataFrame, by: Sequence[str], rows: Array | None) -> pl.DataFrame:
    return pl.DataFrame(
        {str(i): texts(frame[name] if rows is None else frame[name][rows]) for i, name in enumerate(by)}
    )


def find_percentiles(table: Table, layout: Layout, scopes: Sequence[Scope], rows: int) -> Percentiles:
    """Percentiles are of the whole table's rows, unweighted, with linear interpolation."""
    wheres = [where for scope in scopes for where in (scope.where, *scope.outside)]
    wanted = {(name, b) for where in wheres for name, condition in where.items() for b in percentile_bounds(condition)}
    parts = sorted({(name, part) for name, (part, _) in wanted})
    names, rate = [name for name, _ in parts], limits.EXACT_OBJECTS / rows
    if not names:
        return {}

    def gather(batch: pl.DataFrame) -> list[Array]:
        frame = layout.judged(batch)
        values = np.stack([numbers(part_of(frame[name], part)) for name, part in parts])
        return [values if rate >= 1 else values[:, chosen(keys(hashes(frame[names[0]]), layout.objects(frame)), rate)]]

    values = dict(zip(parts, np.hstack(table.fold([*layout.core, *names], gather, operator.iadd)), strict=True))
    present = {name: column[np.isfinite(column)] for name, column in values.items()}
    return {
        (name, part, bound): float(np.quantile(present[name, part], percentile(bound) or 0))
        for name, (part, bound) in wanted
        if len(present[name, part])
    }


def count_segments(
    table: Table, layout: Layout, scopes: Sequence[Scope], percentiles: Percentiles, rows: int
) -> list[Scope]:
    """Fills in each scope's rows and `by` values, and refuses a declared segment that has no row."""

    def count(batch: pl.DataFrame) -> list[Counter[tuple[str | None, ...]]]:
        frame = layout.judged(batch)
        selector, counts = Selector(frame, percentiles), []
        for scope in scopes:
            picked = scope.select(selector)
            if scope.by:
                grouped = _by_values(frame, scope.by, picked).group_by(pl.all()).len()
                _refuse_many(len(grouped), scope)
                counts.append(Counter({row[:-1]: row[-1] for row in grouped.iter_rows()}))
            else:
                counts.append(Counter({(): len(frame if picked is None else picked)}))
        return counts

    def merge(left: list[Counter[Any]], right: list[Counter[Any]]) -> list[Counter[Any]]:
        for scope, ours, theirs in zip(scopes, left, right, strict=True):
            ours.update(theirs)
            _refuse_many(len(ours), scope)
        return left

    columns = stored_columns((name for scope in scopes for name in scope.columns), table.schema)
    if not columns:
        return [replace(scope, rows=rows) for scope in scopes]
    counts = table.fold([*layout.core, *columns], count, merge)
    _refuse_many(sum(map(len, counts)) - 1, scopes[-1])
    pairs = list(zip(scopes, counts, strict=True))
    if empty := [scope for scope, found in pairs if scope.declared and not found.total()]:
        raise GateError(*(_no_rows(table, scope) for scope in empty[:10]))
    return [replace(s, rows=found.total(), values=sorted(found, key=_natural)) for s, found in pairs]


def _natural(values: tuple[str | None, ...]) -> list[tuple[bool, int, str]]:
    return [(value is None, len(value) if value and value.isdecimal() else 99, value or "") for value in values]


def _refuse_many(segments: int, scope: Scope) -> None:
    if segments > limits.SEGMENTS:
        raise GateError(
            f"{scope.place}more segments than the limit of {limits.SEGMENTS:,}. "
            "Split by a column with fewer values; the slices check searches columns of any size."
        )


def _no_rows(table: Table, scope: Scope) -> str:
    """Lists each column's most common values, as far as they may stand in a log."""

    names = [name for name in scope.where if name in table.schema and is_plain(table.schema[name])]
    if not names:
        return f"{scope.place}no row has {describe(scope.where)}. Is the vector as long as the table's embeddings?"

    def common(batch: pl.DataFrame) -> dict[str, Counter[str]]:
        counts = {name: texts(batch[name]).fill_null("null").alias("v").value_counts(sort=True) for name in names}
        return {name: Counter(dict(found.head(1000).iter_rows())) for name, found in counts.items()}

    found = table.fold(names, common, lambda a, b: {name: a[name] + b[name] for name in a})
    held = []
    for name, counts in found.items():
        column = pl.Series(name, [value for value, _ in counts.most_common()], pl.String)
        shown = [v for v in sorted(counts, key=lambda v: (-counts[v], v)) if counts[v] > 1 and is_public(column, v)]
        held.append(f"{name} holds {listing(shown, 12) or 'no value that many rows share'}")
    present = "; ".join(held)
    return f"{scope.place}no row has {describe(scope.where)}. In {table.name}, {present}."
