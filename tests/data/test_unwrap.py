"""A feature that is a number or a date but for its wrapping is searched as one."""

from datetime import date, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tables import judge, regression_table

import gate
from gate.data.read import open_table
from gate.data.unwrap import unwrapped

MANY = list(range(1, 41))


def read(cells):
    return unwrapped(open_table({"x": cells}), ["x"]).collect(["x"])["x"].to_list()


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.5", " 2", "NA", None], [1.5, 2, None, None]),
        ([*map(str, MANY), "?"], [*MANY, None]),
        (["unknown"] * 3000 + [*map(str, MANY)], [None] * 3000 + MANY),
        (["$1,200.50", "-$3", "($4)", "0"], [1200.5, -3, -4, 0]),
        (["1.200 €", "950 €"], [1200, 950]),
        (["EUR 1,5", "EUR 2"], [1.5, 2]),
        (["12.5%", "7 %"], [0.125, 0.07]),
        ([" 36 months", " 60 months"], [36, 60]),
        (["2024-01-31", "2024-02-01T01:00:00+01:00"], [datetime(2024, 1, 31), datetime(2024, 2, 1)]),
        (["31/01/2024", "01/02/2024"], [date(2024, 1, 31), date(2024, 2, 1)]),
        (["2024-01", "2024-12"], [date(2024, 1, 1), date(2024, 12, 1)]),
        (["13:30:00", "06:15:00"], [13.5, 6.25]),
        (["0 days 00:02:00", "1 days 00:00:01"], [120, 86_401]),
    ],
)
def test_wrapped_values_are_read(cells, values):
    assert read(cells) == values


@pytest.mark.parametrize(
    "cells",
    [
        ["01067", "10115"],
        [*map(str, MANY)],
        ["1.1", "1.10"],
        ["1", "2", "5+"] * 20,
        [*map(str, range(20)), "online"] * 50,
        ["01/02/2024", "03/04/2024"],
        [f"A{n}" for n in MANY],
        [f"{n} kg" for n in MANY] + [f"{n} g" for n in MANY],
        [f"${n}" for n in MANY] + [f"€{n}" for n in MANY],
        [*map(str, MANY), *(f"{n}k" for n in MANY)],
        [*map(str, MANY), *(f"PC {n}" for n in MANY)],
    ],
)
def test_text_stays_where_a_number_would_lose_something(cells):
    assert read(cells) == cells


@pytest.fixture(scope="module")
def table():
    """The candidate is worse for the largest sizes, which are written as prices. The worst row's is a question mark."""
    table = regression_table(3000)
    errors = (table.prediction - table.target) * np.where(table["size"] > 9, 2.5, 0.85) + 15 * (table.id == 5)
    prices = table["size"].map(lambda size: f"${1000 * size:,.2f}").mask(table.id == 5, "?")
    return table.assign(prediction=table.target + errors, size=prices)


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.jsonl"])
def test_the_slice_is_found_and_samples_show_the_cells_as_written(table, name):
    (
        table.to_csv("t.csv", index=False),
        table.to_parquet("t.parquet"),
        table.to_json("t.jsonl", orient="records", lines=True),
    )
    where = (result := judge(name, out="out")).slices[0].where
    assert any(note.startswith("In size, cells that are no number") for note in result.notes)
    assert where["size"]["min"] == pytest.approx(9000, abs=100)
    worst = pd.read_csv("out/samples/worst.csv")
    assert worst["size"].tolist() == table["size"][worst.id].tolist()
    assert worst["size"][0] == "?"
    assert judge(name, {"mae": {"max": 9}}, segments=[{"where": where}]).checks[1].value > 1.5


def test_whole_numbers_held_as_text_stay_categories_and_are_searched_in_their_order_too():
    table = regression_table(3000).assign(age=lambda t: 18 + t.id % 70)
    errors = (table.prediction - table.target) * np.where(table.age >= 80, 2, 0.85)
    table = table.assign(prediction=table.target + errors, age=table.age.astype(str))
    assert (where := judge(table, out="out").slices[0].where) == {"age": {"min": 80}}
    assert judge(table, {"mae": {"max": 9}}, segments=[{"where": where}]).checks[1].rows == 8 * 42


def test_a_segment_may_still_name_an_odd_cell(table):
    assert judge(table, {"mae": {"max": 99}}, segments=[{"where": {"size": "?"}}]).checks[1].rows == 1


@pytest.mark.parametrize("role", ["target", "prediction", "baseline"])
def test_what_is_judged_is_never_unwrapped(table, role):
    with pytest.raises(gate.GateError, match=f"'{role}' is not a number in 1 row"):
        judge(table.assign(**{role: table[role].astype(str).mask(table.id == 7, "?")}), task="regression")


def test_an_excluded_id_group_or_weight_counts_but_is_not_shown(table):
    table = table.assign(pii_user=[f"user{n // 30}@x.org" for n in table.id], pii_spend=1.2345 + table.id % 2)
    table["prediction"] += np.sin(table.id // 30)  # which makes the interval several times as wide
    table = table.assign(id=[f"order{n}@x.org" for n in table.id])
    columns = {"id": "id", "group": "pii_user", "weight": "pii_spend"}
    hidden = judge(table, {"bias": {"max": 1}}, columns=columns | {"exclude": ["pii_*", "id"]}, out="out")
    shown = judge(table, {"bias": {"max": 1}}, columns=columns).checks[0]
    assert hidden.checks[0].value == shown.value
    assert hidden.checks[0].interval == pytest.approx(shown.interval, rel=0.1)  # other groups share a hash bucket
    assert not any(b"@x.org" in path.read_bytes() for path in Path("out").rglob("*.*"))
    assert list(pd.read_csv("out/samples/worst.csv").filter(regex="^(row|id|pii)")) == ["row"]


def test_a_model_never_gets_the_hashes_of_an_excluded_group():
    class Model:
        feature_names_in_ = ("size", "region")

        def predict(self, rows):
            return 50 + 3 * rows["size"]

    policy = {"columns": {"group": "region", "exclude": ["region"]}}
    with pytest.raises(gate.GateError, match=r"'region' is in columns\.exclude"):
        gate.check(regression_table(), model=Model(), policy=policy, mlflow=False, out=None)


def test_a_list_of_tags_is_searched_by_its_tags():
    rng, table = np.random.default_rng(0), regression_table(3000)
    tags = [list(rng.choice([*"abcdefghijklmnopqrs", "sale"], rng.integers(5), replace=False)) for _ in table.index]
    factor = np.where(["sale" in own for own in tags], 2, 0.85)
    table = table.assign(tags=tags, prediction=table.target + factor * (table.prediction - table.target))
    result = gate.check(table, train=table, mlflow=False)
    assert pd.read_csv("gate-report/samples/slices/1.csv").tags.str.contains("sale").all()
    assert (result.verdict, result.slices[0].where) == ("fail", {"tags": {"contains": "sale"}})


def test_the_messages_of_a_chat_are_one_text():
    chat = [{"role": "user", "turn": 1, "content": "hello"}, {"role": "tool", "turn": 2, "content": None}]
    assert read([chat, [], None]) == ["user hello, tool", "", None]


def test_a_column_named_like_a_pattern_is_refused_by_name():
    with pytest.raises(gate.GateError, match="for a pattern"):
        judge(regression_table(50).rename(columns={"region": "^r$"}))
