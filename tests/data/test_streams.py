"""Text is read a piece at a time, and how it falls into pieces changes nothing."""

import json
from datetime import date, timedelta
from pathlib import Path

import polars as pl
import pytest

from gate import GateError
from gate.data import decoding, spool, table
from gate.data.names import Wanted
from gate.data.read import open_table
from gate.data.text_types import typed_table

ROWS = 4000


@pytest.fixture(autouse=True)
def _small_pieces(monkeypatch):
    monkeypatch.setattr(decoding, "_BLOCK_BYTES", 5000)
    monkeypatch.setattr(spool, "_MEMORY_BYTES", 0)
    monkeypatch.setattr(table, "_BATCH_ROWS", 1024)


def whole(path):
    found = open_table(path)
    return found.collect(found.schema.names()).to_dict(as_series=False)


FRACTIONS, DAYS = [row / 7 for row in range(ROWS)], [date(2024, 1, 1) + timedelta(row // 300) for row in range(ROWS)]
LATE = {  # what is written, and what is read
    "a word": ([f"{value:.4f}" for value in FRACTIONS[1:]] + ["?"], None),
    "a code": (["7"] * (ROWS - 1) + ["007"], None),
    "a version": (["1.1"] * (ROWS - 1) + ["1.10"], None),
    "a fraction": (["1"] * (ROWS - 1) + ["1.5"], [1] * (ROWS - 1) + [1.5]),
    "a gap": ([*map(str, FRACTIONS[1:]), "NA"], [*FRACTIONS[1:], None]),
    "a value": ([""] * (ROWS - 1) + ["2.5"], [None] * (ROWS - 1) + [2.5]),
    "thousands": (["950"] * (ROWS - 1) + ["1,200.5"], [950] * (ROWS - 1) + [1200.5]),
    "a thirteenth": ([f"{day:%d/%m/%Y}" for day in DAYS], DAYS),
    "an accent": (["a"] * (ROWS - 1) + ["é\nè"], None),
}


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_the_last_cells_of_a_csv_count_as_much_as_the_first(encoding):
    text = pl.DataFrame({name: cells for name, (cells, _) in LATE.items()}).write_csv(line_terminator="\r\n")
    Path("t.csv").write_bytes(text.encode(encoding))
    assert whole("t.csv") == {name: values or cells for name, (cells, values) in LATE.items()}


def test_plain_numbers_are_parsed_once():
    readings = [[pl.DataFrame({"n": ["1", "2"], "x": ["0.5", "NA"]})]]
    assert typed_table("t", readings.pop, Wanted(), point=True).collect(["n", "x"]).rows() == [(1, 0.5), (2, None)]


def test_a_key_of_json_lines_may_come_late_or_change_its_type():
    rows = [{"n": 1, "x": 2, "user": {"age": 30}, "none": None, "tags": [{"a": 1}]}] * ROWS
    last = {"n": 1.5, "x": "?", "user": {"age": "old", "town": "Rome"}, "late": [1], "none": None}
    last["tags"] = [{"b": "x", "a": 1.5}]
    Path("t.jsonl").write_text("\n".join(map(json.dumps, [*rows, last])))
    found = whole("t.jsonl")
    del found["user"]
    assert {name: (cells[0], cells[-1]) for name, cells in found.items()} == {
        "n": (1, 1.5),
        "x": ("2", "?"),
        "user.age": ("30", "old"),
        "user.town": (None, "Rome"),
        "none": (None, None),
        "tags": ([{"a": 1, "b": None}], [{"a": 1.5, "b": "x"}]),
        "late": (None, [1]),
    }


@pytest.mark.slow
def test_parts_keep_their_folders_values_and_a_fault_names_its_part():
    for day, count in ((1, 3), (2, 25_000)):
        Path(f"t/day={day}").mkdir(parents=True)
        Path(f"t/day={day}/part.csv").write_text("a,b\n" + "\n".join(["1,2"] * count))
    assert whole("t")["day"] == [1] * 3 + [2] * 25_000
    with Path("t/day=2/part.csv").open("a") as part:
        part.write("\n1,2,3")
    with pytest.raises(GateError, match=r"day=2/part\.csv.*line 25,002"):
        open_table("t")
