"""Picks the columns whose text may be read as numbers or dates. A target, a prediction or an id never is."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

from gate.core.wording import listing
from gate.data.names import folded, is_excluded
from gate.data.unwrap import unwrapped, with_odd_cells
from gate.policy.model import Policy
from gate.policy.values import listed
from gate.policy.where import BOUNDS
from gate.tasks.base import Prepared


def with_features_unwrapped(prepared: Prepared) -> Prepared:
    table, task, policy = prepared.table, prepared.task, prepared.loaded.policy
    stated = (getattr(policy.columns, role, None) for role in ("id", "group", "weight", "text", "series"))
    roles = {folded(name) for names in (*stated, *prepared.key) if names for name in listed(names)}
    kept = {"id", *roles, *map(folded, [*task.columns, *task.display_columns, *_named_by_value(policy)])}
    bounded = {folded(name) for name, condition in _conditions(policy) if _has_bounds(condition)}
    features = [name for name in table.schema if folded(name) not in kept]
    hidden = [name for name in table.schema if folded(name) in roles and is_excluded(name, policy.columns.exclude)]
    table = unwrapped(table, features, hidden, [name for name in features if folded(name) in bounded])
    if odd := with_odd_cells(table):
        note = (
            f"In {listing(odd)}, cells that are no number or date count as missing. The samples show them as written."
        )
        task = replace(task, notes=[*task.notes, note])
    return replace(prepared, table=table, task=task)


def _named_by_value(policy: Policy) -> Iterator[str]:
    """A segment such as `code: 1A` or `by: discount` means the text that the table holds."""
    for segment in policy.segments:
        yield from segment.by
    yield from (name for name, condition in _conditions(policy) if _needs_text(condition))


def _conditions(policy: Policy) -> Iterator[tuple[str, Any]]:
    for where in (*(segment.where for segment in policy.segments), *(waiver.where for waiver in policy.waivers)):
        yield from (where or {}).items()


def _has_bounds(condition: Any) -> bool:
    if isinstance(condition, dict):
        return bool(BOUNDS.keys() & condition) or _has_bounds(condition.get("not"))
    return isinstance(condition, list) and any(map(_has_bounds, condition))


def _needs_text(condition: Any) -> bool:
    if isinstance(condition, dict):
        return "contains" in condition or "words" in condition or _needs_text(condition.get("not"))
    if isinstance(condition, list):
        return any(map(_needs_text, condition))
    for parse in (float, datetime.fromisoformat):
        with suppress(ValueError):
            parse(str(condition))
            return False
    return condition is not None
