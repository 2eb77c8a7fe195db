"""Rows that are not independent: blocks of a stated time, and the column that nobody declared."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from gate.core.objects import Array, signed_error
from gate.core.problems import GateError
from gate.data.sample import Sample, bits, mixed_bits
from gate.data.table import Table
from gate.data.values import hashes, is_ordered, is_plain, numbers
from gate.stats.dependence import intraclass, rank_scores, standard_scores
from gate.tasks.layout import Layout

_ROWS = 30_000
_MOST_TIMES = 4096
_FEWEST_BLOCKS = 12
_FEWEST_GROUPS = 20  # a column with fewer values describes the population; it is no sample of units
_LEAST_CORRELATION = 0.03
_LEAST_DESIGN_EFFECT = 1.5
_SURE_Z = 4.0
_LEAST_BREADTH = 2.0  # one odd group gives at most 1


def with_time_blocks(table: Table, layout: Layout) -> Layout:
    """Cuts the stated time into blocks, which are long enough to be nearly independent of each other."""
    if (name := layout.time) is None:
        return layout
    if not is_ordered(table.schema[name]):
        raise GateError(f"columns.time: '{name}' holds neither dates nor numbers. Write dates as 2024-01-31.")
    times = table.fold([name], lambda batch: _some_times(numbers(batch[name])), lambda a, b: _some_times(np.r_[a, b]))
    return replace(layout, time_edges=_block_edges(times))


def _some_times(values: Array) -> Array:
    """The distinct ones in order; of very many, a sample that does not depend on the order of the rows."""
    times = np.unique(values[~np.isnan(values)])
    return np.sort(times[np.argsort(mixed_bits(bits(times)))[:_MOST_TIMES]])


def _block_edges(times: Array) -> list[float]:
    """The number of blocks and their length both grow as the root of the number of periods."""
    blocks = min(len(times), max(round(math.sqrt(len(times))), _FEWEST_BLOCKS))
    return [float(times[len(times) * block // blocks]) for block in range(1, blocks)]


def with_found_dependence(sample: Sample, layout: Layout) -> Layout | None:
    """The layout that allows for the column whose rows move together most; None if the rows seem independent.

    The baseline's residuals must move together within it too, and many of its values must show that, so that a fault
    of the candidate cannot make a column look like a unit and so excuse itself.
    """
    plain = sample.uniform(_ROWS)
    objects, options = plain.objects, []
    if objects.baseline is None or len(objects) < 2 * _FEWEST_GROUPS:
        return None
    values = signed_error(objects.baseline), objects.rise
    ranks, standardised = [*map(rank_scores, values)], [*map(standard_scores, values)]
    for option, group, has_trend in _groupings(plain.frame, layout):
        # Ranks tell surely whether rows are alike. The values themselves tell how much that matters.
        by_rank = [intraclass(scores, group) for scores in ranks]
        if not all(one.z > _SURE_Z and one.breadth > _LEAST_BREADTH for one in by_rank):
            continue
        own, change = (intraclass(scores, group) for scores in standardised)
        others_in_group = 2 * change.pairs / len(objects) / plain.rate
        design_effect = 1 + change.correlation * others_in_group
        alike = min(one.correlation - has_trend * max(one.of_neighbours, 0.0) for one in (own, by_rank[0]))
        if alike > _LEAST_CORRELATION and design_effect > _LEAST_DESIGN_EFFECT:
            is_name = not any(plain.frame[name].dtype.is_float() for name in option.crossed)
            options.append((design_effect, (round(by_rank[1].z, 6), is_name), option))
    # A user's age widens the intervals as much as the user does, but the user is the plainer to see, and the real unit.
    widest = max((effect for effect, _, _ in options), default=0.0)
    return max((one for one in options if one[0] > widest / 2), key=lambda one: one[1])[2] if options else None


def _groupings(frame: pl.DataFrame, layout: Layout) -> Iterator[tuple[Layout, Array, bool]]:
    """Each column whose values repeat, and each date's blocks.

    With the layout that allows for it, each row's group, and whether a trend along the values may make them alike.
    """
    for name in sorted({*layout.features, *layout.embedded, *filter(None, [layout.id])}):
        column = frame[name]
        column = pl.Series(hashes(column) >> 12) if name in layout.embeddings else column  # copies of one input
        if not is_plain(column.dtype) or (column.dtype.is_float() and _hardly_repeats(column)):
            continue
        if column.n_unique() >= _FEWEST_GROUPS:
            values = numbers(column) if is_ordered(column.dtype) else hashes(column)
            _, group, sizes = np.unique(values, return_inverse=True, return_counts=True)
            if len(group) ** 2 / (sizes @ sizes) >= 0.9 * _FEWEST_GROUPS:  # Kish's count, for uneven sizes
                yield replace(layout, crossed=[name]), group, is_ordered(frame[name].dtype)
        if column.dtype.is_temporal() and len(times := _some_times(numbers(column))) >= _FEWEST_GROUPS:
            edges = _block_edges(times)
            block = np.searchsorted(edges, numbers(column), "right")
            yield replace(layout, time=name, time_edges=edges), block, False


def _hardly_repeats(column: pl.Series) -> bool:
    first = np.sort(numbers(column)[:5_000])
    return bool(np.count_nonzero(first[1:] > first[:-1]) >= 0.9 * len(first) and (np.floor(first) < first).any())
