"""A feature that is a number or a date but for its wrapping, such as `$1,200` or a stray `?`, is read as one."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from gate.data.seen import FEW_WORDS, Seen, survey
from gate.data.spellings import Spelling, like_values, present
from gate.data.table import HEAD_ROWS, Keys, S, Summarize, Table
from gate.data.text_types import is_settled
from gate.data.values import TEXT, texts

Reader = Callable[[pl.Series], pl.Series]
_WRITTEN = "__gate_written "
_HIDDEN = "__gate_hidden "
_CATEGORIES = 10  # so few values are searched as well as categories, where `5+` keeps its name
_CODES, _GROUP_ROWS = 25, 30  # ... and a few more, beside a word that is common enough to be a group of its own
_ODD_SHARE = 0.1


def unwrapped(
    table: Table, features: Collection[str], hidden: Collection[str] = (), ordered: Collection[str] = ()
) -> Table:
    """Batches also carry what `as_written` needs to undo this, and to leave out the `hidden` columns.

    Bare whole numbers may be codes, such as a shop's. They stay text, unless they are among the `ordered` columns.
    """
    names = [name for name in features if table.schema[name] in TEXT]
    likely = [column.name for column in (table.head(names) if names else ()) if _may_be_wrapped(column)]
    seen = survey(table, likely, wrapped=True)
    chosen = {name: _spelling(found) for name, found in seen.items() if name in ordered or not _are_bare(found)}
    readers = {name: seen[name].reader(spelling) for name, spelling in chosen.items() if spelling}
    odd = [name for name, spelling in chosen.items() if spelling and seen[name].fitting[spelling] < seen[name].cells]
    readers |= {name: _joined for name in features if _texts_within(table.schema[name])}
    return _Unwrapped(table, readers, hidden, odd) if readers or hidden else table


def with_odd_cells(table: Table) -> Sequence[str]:
    """The columns in which `unwrapped` took some cells for missing values."""
    return table.odd if isinstance(table, _Unwrapped) else ()


def as_written(frame: pl.DataFrame, *, hide: bool = True) -> pl.DataFrame:
    """Rows as the user should see them, or with `hide` off, as a model should."""
    written = {name.removeprefix(_WRITTEN): frame[name] for name in frame.columns if name.startswith(_WRITTEN)}
    written = {name: column for name, column in written.items() if not (hide and column.dtype.is_nested())}
    hidden = [name.removeprefix(_HIDDEN) for name in frame.columns if hide and name.startswith(_HIDDEN)]
    return frame.with_columns(**written).drop(hidden) if written or hidden else frame


def as_whole_numbers(column: pl.Series) -> pl.Series | None:
    """Text that is all whole numbers, with more values than are best searched one by one."""
    for cells in (column.head(100), column):
        text = texts(cells)
        if not (whole := text.cast(pl.Int64, strict=False)).cast(pl.String).equals(text):
            return None
    return whole if whole.n_unique() > _CATEGORIES and whole.abs().lt(2**53).all() else None


def _texts_within(dtype: pl.DataType) -> list[pl.Expr]:
    if not isinstance(dtype, pl.List):
        return []
    if isinstance(dtype.inner, pl.Struct):
        return [pl.element().struct[place] for place, field in enumerate(dtype.inner.fields) if field.dtype in TEXT]
    return [pl.element()] if dtype.inner in TEXT else []


def _joined(column: pl.Series) -> pl.Series:
    """A list of tags or messages as one text. Few combinations are searched as categories, and many by their words."""
    return column.list.eval(pl.concat_str(_texts_within(column.dtype), separator=" ", ignore_nulls=True)).list.join(
        ", "
    )


def _are_bare(seen: Seen) -> bool:
    return seen.fitting[Spelling("integer")] == seen.cells and not seen.padded


def _may_be_wrapped(first: pl.Series) -> bool:
    """If the first rows all hold one word, such as `unknown`, the values may come later."""
    distinct = present(first.unique()).drop_nulls()
    values = like_values(distinct).sum()
    return len(distinct) <= 1 or (values > 0 and len(distinct) - values <= max(FEW_WORDS, 3 * _ODD_SHARE * len(first)))


def _spelling(seen: Seen) -> Spelling | None:
    """Cells that it does not fit become missing values. So they must be rare, or be a few words that say as much."""
    if not (best := seen.best) or not is_settled(best) or best[0].kind == "boolean":
        return None
    odd = seen.cells - seen.fitting[best[0]]
    few_words = 0 < len(seen.odd) <= FEW_WORDS and odd == seen.odd_cells
    fewest = _CODES if odd >= _GROUP_ROWS else _CATEGORIES
    if odd and not (len(seen.distinct) > fewest and (few_words or odd <= _ODD_SHARE * seen.cells)):
        return None
    return next((spelling for spelling in best if spelling.form == "comma" and seen.dots_group), best[0])


def _converted(readers: Mapping[str, Reader], hidden: Collection[str], batch: pl.DataFrame) -> pl.DataFrame:
    names = [name for name in readers if name in batch]
    return batch.with_columns(
        *(readers[name](batch[name]).alias(name) for name in names),
        *(batch[name].alias(_WRITTEN + name) for name in names),
        *(pl.lit(None, pl.Boolean).alias(_HIDDEN + name) for name in hidden if name in batch),
    )


@dataclass
class _Unwrapped(Table):
    table: Table
    readers: Mapping[str, Reader]
    hidden: Collection[str]
    odd: Sequence[str]

    def __post_init__(self) -> None:
        types = {name: read(pl.Series(dtype=self.table.schema[name])).dtype for name, read in self.readers.items()}
        self.name, self.schema = self.table.name, pl.Schema({**self.table.schema, **types})

    def fold(self, columns: Sequence[str], summarize: Summarize[S], merge: Callable[[S, S], S]) -> S:
        readers, hidden = self.readers, self.hidden  # Spark pickles the function, which must not hold the table
        return self.table.fold(columns, lambda batch: summarize(_converted(readers, hidden, batch)), merge)

    def head(self, columns: Sequence[str], rows: int = HEAD_ROWS) -> pl.DataFrame:
        return _converted(self.readers, (), self.table.head(columns, rows))[list(columns)]

    def by_group(self, key: str, columns: Sequence[str], reduce: Summarize[pl.DataFrame]) -> Table:
        readers = self.readers
        return self.table.by_group(key, columns, lambda rows: reduce(_converted(readers, (), rows)[list(columns)]))

    def joined(self, other: Table, keys: Keys, names: dict[str, str]) -> Table:
        return _Unwrapped(self.table.joined(other, keys, names), self.readers, self.hidden, self.odd)
