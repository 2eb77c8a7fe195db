import operator
import threading

import polars as pl
import pytest

from gate.data.side_by_side import side_by_side
from gate.data.table import ROW, LocalTable

FRAME = pl.DataFrame({"a": range(10), "b": range(10, 20)})


def adding(column, times):
    def summarize(batch):
        assert set(batch.columns) == {column, ROW}
        return batch[column].sum()

    return lambda table: [table.fold([column], summarize, operator.add) for _ in range(times)]


def test_jobs_share_their_passes_although_they_need_different_numbers_of_them():
    reads = []
    table = LocalTable("t", FRAME.schema, 10, lambda columns: reads.append(columns) or [FRAME[columns]])
    jobs = [adding("a", 3), adding("b", 1), adding("b", 0), lambda _: 1 / 0, *[adding("a", 2)] * 20]
    outcomes = side_by_side(table, jobs)
    assert [outcome.result() for outcome in outcomes[:3]] == [[45] * 3, [145], []]
    assert isinstance(outcomes[3].exception(), ZeroDivisionError)
    assert reads == [["a", "b"], ["a"], ["a"]]


@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
def test_a_failed_pass_stops_every_job(error):
    def read(columns):
        raise error

    before = threading.active_count()
    with pytest.raises(error):
        side_by_side(LocalTable("t", FRAME.schema, 10, read), [adding("a", 2)] * 5)
    assert threading.active_count() <= before
