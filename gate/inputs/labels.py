"""The labels that a table holds, and matching them however they are spelt."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

import polars as pl

from gate.core import limits
from gate.core.problems import GateError
from gate.data.table import Table
from gate.data.values import is_plain, texts

Distinct = dict[str, set[str] | None]
"""Each column's values. None stands for fractions, or for more values than there may be classes."""


def label_texts(column: pl.Series) -> pl.Series:
    return texts(column.cast(pl.UInt8) if column.dtype == pl.Boolean else column)


def distinct(table: Table, columns: Sequence[str]) -> Distinct:
    def values(column: pl.Series) -> set[str] | None:
        if not is_plain(column.dtype):
            raise GateError(
                f"'{column.name}' holds {column.dtype.base_type()} values, but one value for each row is needed."
            )
        if column.dtype.is_float() and (column.fill_nan(None) != column.round()).any():
            return None
        found = column.unique()
        return set(label_texts(found).drop_nulls()) if len(found) <= limits.CLASSES + 1 else None

    def merge(left: Distinct, right: Distinct) -> Distinct:
        return {name: _union(found, right[name]) for name, found in left.items()}

    return table.fold(columns, lambda batch: {name: _union(values(batch[name]), set()) for name in columns}, merge)


def _union(left: set[str] | None, right: set[str] | None) -> set[str] | None:
    return None if left is None or right is None or len(left | right) > limits.CLASSES else left | right


def loosely(label: str) -> str:
    """The same for `Cat` and `cat `, and for `1`, `1.0` and `true`."""
    text = label.strip().casefold()
    text = {"true": "1", "false": "0"}.get(text, text)
    with suppress(ValueError):
        return repr(float(text))
    return text


class Matcher:
    """Finds a label among others: exactly, or else the only one that is loosely the same."""

    def __init__(self, labels: Iterable[str]) -> None:
        self._exact = {label: index for index, label in enumerate(labels)}
        self._loose: dict[str, int | None] = {}
        for label, index in self._exact.items():
            self._loose[loosely(label)] = None if loosely(label) in self._loose else index

    def index(self, label: str) -> int | None:
        return self._exact.get(label, self._loose.get(loosely(label)))


def in_order(labels: Iterable[str]) -> list[str]:
    return sorted(labels, key=lambda label: (len(label) if label.isdecimal() else 99, label))
