"""However a value is stored or handed over, the gate sees the same number, date or text."""

import uuid
from datetime import datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import sparse

from gate import GateError
from gate.data.arrays import as_array, series_of
from gate.data.read import open_table
from gate.data.table import BATCH_BYTES
from gate.data.values import hashes

PINNED = 0x841A71A26CF93525
KEY = uuid.UUID(int=7919)
VECTOR = {"type": pa.int8(), "size": pa.int32(), "indices": pa.list_(pa.int32()), "values": pa.list_(pa.float64())}


def rows(data, **options):
    table = open_table(data, **options)
    return table.collect(table.schema.names()).to_dict(as_series=False)


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        (pa.array([Decimal("0.1"), None], pa.decimal256(76, 38)), [0.1, None]),
        (pa.array([Decimal(10**17 + 1), None], pa.decimal128(38, 0)), [10**17 + 1, None]),
        (pa.array([Decimal(10**30 + 1), 2], pa.decimal128(38, 0)), [str(10**30 + 1), "2"]),
        (pa.array([[Decimal("1.25")], None], pa.list_(pa.decimal256(50, 2))), [[1.25], None]),
        (pa.array([KEY.bytes, None], pa.uuid()), [str(KEY), None]),
        (pa.array(["Größe".encode(), b"\xff\x01"]), ["Größe", "ff01"]),
        (pa.array([bytes(999), None]), [bytes(999), None]),
        (pa.array([time(13, 30), None]), ["13:30:00", None]),
        (pa.array([timedelta(minutes=2), None]), [120, None]),
        (pa.array(pd.Series(pd.PeriodIndex(["2024Q2", None], freq="Q"))), [datetime(2024, 4, 1), None]),
        (pa.array(pd.Series(pd.IntervalIndex.from_breaks([18, 25, 40]))), ["(18, 25]", "(25, 40]"]),
        (
            pa.array([(1, None, None, [1, 2, 3]), (0, 3, [1], [5])], pa.struct(VECTOR)),
            [[1, 2, 3], [0, 5, 0]],
        ),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_a_warehouse_type_is_read_from_parquet_arrow_and_memory(stored, expected):
    table = pa.table({"x": stored, "n": [1, 2]})
    pq.write_table(table, "t.parquet")
    with pa.ipc.new_file("t.arrow", table.schema) as file:
        file.write(table)
    assert [rows(source)["x"] for source in (table, "t.parquet", "t.arrow")] == [expected] * 3


def test_sparks_int96_times_keep_their_year():
    days = [datetime(9999, 12, 31), datetime(1500, 1, 1)]
    pq.write_table(pa.table({"x": days}), "t.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert rows("t.parquet")["x"] == days


def test_pandas_cut_gives_the_labels_that_pandas_prints():
    bands = pd.cut([1.0, 5.5, 99.0], [0, 2.5, 9])
    assert rows(pd.DataFrame({"x": bands}))["x"] == [*map(str, bands[:2]), None]


def test_the_fields_of_a_struct_are_columns_and_can_be_excluded():
    table = {"user": [{"age": 30, "home": {"mail": "a@x", "since": Decimal("1.5")}}, None], "n": [1, 2]}
    assert rows(table)["user.home.since"] == [1.5, None]
    assert list(rows(table, exclude=["*.mail"])) == ["user.age", "user.home.since", "n"]
    assert list(rows(table, exclude=["user.home"])) == ["user.age", "n"]
    assert list(rows(table, exclude=["USER"])) == ["n"]
    with pytest.raises(GateError, match=r"Did you mean 'user\.home\.mail'"):
        rows(table, exclude=["user.home.mial"])


def test_exclude_takes_patterns_and_a_misspelt_one_is_refused():
    table = {"PII_mail": ["a"], "pii_(x)": ["b"], "n": [1]}
    assert list(rows(table, exclude=["pii_*", "absent_*"])) == ["n"]
    with pytest.raises(GateError, match="Did you mean"):
        rows(table, exclude=["pii_mial*"])


def test_an_excluded_key_keeps_only_which_rows_are_alike():
    first, second, third, empty = rows({"u": ["a", "b", "a", None]}, exclude=["u"], hidden=["u"], text=["u"])["u"]
    assert (first == third != second, type(first), empty) == (True, int, None)


class Tensor:
    """Refuses NumPy, as a tensor of PyTorch does while it has a gradient or holds bfloat16."""

    def __init__(self, values, gradient=True, size=2):
        self.values, self.gradient, self.size = np.array(values), gradient, size

    def __array__(self, dtype=None, copy=None):
        if self.gradient or self.size == 2:
            raise RuntimeError("cannot be given to NumPy")
        return self.values

    def detach(self):
        return Tensor(self.values, False, self.size)

    def float(self):
        return Tensor(self.values, self.gradient, 4)

    def element_size(self):
        return self.size

    def is_floating_point(self):
        return True

    cpu = to_dense = lambda self: self


@pytest.mark.parametrize(
    "values",
    [
        Tensor([10, 2]),
        Tensor([[10], [2]]),
        [Tensor(10), Tensor(2)],
        pd.Series([Tensor([10]), Tensor([2])]),
        [np.array(10), np.array(2)],
        np.array([10, 2], ">f8"),
        sparse.csr_array([[10], [2]]),
        pd.Series([10, 2], dtype="Sparse[int]"),
        pd.DataFrame({"a": [10, 2]}),
    ],
)
def test_any_array_like_is_a_column_of_its_numbers(values):
    assert series_of("x", values).to_list() == [10, 2]


def test_matrices_keep_their_shape_and_ragged_ones_are_refused():
    assert as_array([Tensor([1, 2]), Tensor([3, 4])]).tolist() == [[1, 2], [3, 4]]
    assert series_of("x", np.ones((3, 2), np.float32)).dtype == pl.Array(pl.Float32, 2)
    assert series_of("x", np.ma.masked_equal([1, 2], 2)).to_list() == [1, None]
    with pytest.raises(GateError, match="Concatenate batches"):
        as_array([Tensor([1, 2]), Tensor([3])])


def test_hashes_are_pinned_and_the_same_for_every_way_to_store_a_value():
    assert hashes(pl.Series([None], dtype=pl.String))[0] == 0x2D06800538D394C2  # XXH3's published value for no bytes
    assert hashes(pl.Series([7]), as_text=True)[0] == PINNED
    for ids in (
        pl.Series([7.0, 8.0]),
        pl.Series(["7", "x"]),
        pl.Series([7, None]),
        pl.Series(["7"] * 9, dtype=pl.Categorical),
    ):
        assert hashes(ids, as_text=True)[0] == PINNED
    assert hashes(pl.Series(["007"]), as_text=True)[0] != PINNED
    few = pl.Series(["a", None, "b"] * 50)
    assert hashes(few)[:3].tolist() == hashes(few[:3]).tolist() == hashes(few.cast(pl.Categorical))[:3].tolist()
    assert len(set(hashes(pl.Series([None, np.nan, -np.nan])))) == 1


def test_long_rows_make_short_batches():
    table = open_table({"x": np.zeros((9000, 1000))})
    sizes = table.fold(["x"], lambda batch: [len(batch)], lambda left, right: left + right)
    assert (sum(sizes), max(sizes) * 8000 <= BATCH_BYTES) == (9000, True)


def test_a_join_by_several_columns_names_wrong_ids_only_in_private():
    ours = open_table({"a": ["x|y", "x", "x"], "b": ["z", "y|z", "7"]})
    theirs = {"c": ["x", "x", "x|y"], "d": ["7", "y|z", "z"], "v": [3, 2, 1]}
    keys = [("a", "c"), ("b", "d")]
    assert ours.joined(open_table(theirs), keys, {"v": "v"}).collect(["v"])["v"].to_list() == [1, 2, 3]
    with pytest.raises(GateError, match="1 id is absent") as caught:
        ours.joined(open_table(theirs | {"d": ["8", "y|z", "z"]}), keys, {"v": "v"})
    assert ("x|7" in str(caught.value), caught.value.private) == (False, ["The first absent ids: x|7"])


def test_a_rows_size_counts_its_text_and_lists():
    table = open_table({"n": [1] * 9, "text": ["a" * 1000] * 9, "list": [[0.5] * 375] * 9})
    assert [table.row_bytes(columns) for columns in (["n"], ["text"], ["n", "text", "list"])] == [1, 1024, 4096]
