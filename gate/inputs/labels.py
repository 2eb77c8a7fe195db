"""The labels that a table holds, and matching them however they are spelt."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

import numpy as np
import polars as pl

from gate.core import limits
from gate.core.objects import Array
from gate.core.problems import GateError
from gate.core.wording import counted, listing
from gate.data.table import Table
from gate.data.values import is_plain, texts

Distinct = dict[str, Counter[str] | None]
"""Each column's values, with their counts. None stands for fractions, or for more values than there may be classes."""

_PUBLIC_ROWS = 5


def label_texts(column: pl.Series) -> pl.Series:
    return texts(column.cast(pl.UInt8) if column.dtype == pl.Boolean else column)


def distinct(table: Table, columns: Sequence[str], target: str, ignore: Sequence[str]) -> Distinct:
    """Of the rows whose target is not to be ignored."""

    def values(column: pl.Series) -> Counter[str] | None:
        if not is_plain(column.dtype):
            raise GateError(
                f"'{column.name}' holds {column.dtype.base_type()} values, but one value for each row is needed."
                + " Of one-hot rows, give the argmax." * (column.name == target)
            )
        if column.dtype.is_float() and (column.fill_nan(None) != column.round()).any():
            return None
        found, counts = column.alias("").value_counts()
        if len(found) > limits.CLASSES + 1:
            return None
        total: Counter[str] = Counter()
        for label, count in zip(label_texts(found), counts, strict=True):
            if label is not None:
                total[label] += count
        return total

    def summarize(batch: pl.DataFrame) -> Distinct:
        kept = batch.filter(~is_among(batch[target], ignore)) if ignore else batch
        return {name: _sum(values(kept[name]), Counter()) for name in columns}

    def merge(left: Distinct, right: Distinct) -> Distinct:
        return {name: _sum(found, right[name]) for name, found in left.items()}

    read = list(dict.fromkeys([*columns, *[target] * bool(ignore)]))
    first = summarize(table.head(read))  # amounts show in the first rows, which spares a pass
    return first if all(found is None for found in first.values()) else table.fold(read, summarize, merge)


def _sum(left: Counter[str] | None, right: Counter[str] | None) -> Counter[str] | None:
    return None if left is None or right is None or len(both := left + right) > limits.CLASSES else both


def is_among(column: pl.Series, labels: Iterable[str]) -> Array:
    wanted = set(map(loosely, labels))
    return coded(column, {text: 1 for text in label_texts(column.unique()).drop_nulls() if loosely(text) in wanted}) > 0


def coded(column: pl.Series, codes: Mapping[str, int]) -> Array:
    """The code of each label, or -1 for one that has none."""
    values = column.unique()
    found = pl.Series([codes.get(label, -1) for label in label_texts(values)], dtype=pl.Int16)
    return column.replace_strict(values, found).to_numpy() if len(column) else np.zeros(0, np.int16)


def public(labels: Iterable[str], counts: Mapping[str, int], most: int = 8) -> tuple[str, list[str]]:
    """The labels for a message, and its `private` part. A value that few rows hold could be one person's."""
    ordered = in_order(labels)
    rare = [label for label in ordered if counts.get(label, 0) < _PUBLIC_ROWS and not _is_small_number(label)]
    if not rare:
        return listing(ordered, most), []
    common = in_order(set(ordered) - set(rare))
    return f"{listing(common, most)}{' and ' * bool(common)}{counted(len(rare), 'rare value')}", [listing(rare)]


def _is_small_number(label: str) -> bool:
    return len(label) <= 4 and label.removeprefix("-").isdecimal()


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
