import re
from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from tables import judge, regression_table

from gate import GateError
from gate.data.select import Selector
from gate.policy.where import SCRIPTS, both, describe

TEXTS = ["Not bad", "nothing, knot", "NOT—really good", "I don't", "Cafe\u0301 не плохо", "", None, "好吃 😀", "a_b 42"]


def selected(values, condition, dtype=None):
    frame = pl.DataFrame([pl.Series("x", values, dtype)])
    return np.flatnonzero(Selector(frame, {}).rows({"x": condition})).tolist()


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        ({"contains": "not"}, [0, 2]),
        ({"contains": "Not really"}, [2]),
        ({"contains": "really not"}, []),
        ({"contains": ["don't", "CAFÉ", "42"]}, [3, 4, 8]),
        ({"contains": "a"}, []),
        ({"contains": "(not|.*)"}, [0, 2]),
        ({"not": {"contains": "not"}}, [1, 3, 4, 5, 6, 7, 8]),
        ({"words": {"min": "3"}}, [2, 3, 4]),
        ({"words": "0"}, [5, 6]),
        ({"contains": "not", "words": {"below": "3"}}, [0]),
        ({"script": "cyrillic"}, [4]),
        ({"script": ["emoji", "accented"]}, [4, 7]),
        ({"script": list(SCRIPTS)}, [0, 1, 2, 3, 4, 7, 8]),
    ],
)
def test_conditions_on_text(condition, rows, dtype):
    assert selected(TEXTS, condition, dtype) == rows


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ({"weekday": ["6", "7"]}, lambda t: t.day_of_week >= 5),
        ({"hour": {"min": "9", "below": "17"}, "month": "2"}, lambda t: t.hour.isin(range(9, 17)) & (t.month == 2)),
        ({"hour": {"not": "0"}, "min": "1970-01-01"}, lambda t: (t.hour != 0) & (t.year >= 1970)),
    ],
)
def test_parts_of_a_timestamp_are_those_of_pandas(condition, expected):
    times = pd.date_range("1969-06-01", periods=2000, freq="7h")
    assert selected(times.to_numpy("datetime64[us]"), condition) == np.flatnonzero(expected(times)).tolist()


@pytest.mark.parametrize("dtype", [pl.List(pl.Float32), pl.List(pl.Int8), pl.String])
def test_near_takes_a_cosine_or_a_distance(dtype):
    points = [[1, 0], [10, 1], [0, 1], [0, 0], None, [1, None], [1, 0, 0]]
    points = [point and str(point) for point in points] if dtype == pl.String else points
    assert selected(points, {"near": {"vector": ["2", "0"], "similarity": "0.9"}}, dtype) == [0, 1]
    assert selected(points, {"near": {"vector": ["0", "0"], "distance": "1"}}, dtype) == [0, 2, 3]


def test_numbered_columns_are_one_vector_in_the_order_of_their_numbers():
    frame = pl.DataFrame({"e10": [1.0, 0.0], "e2": [0.0, 1.0], "else": [5.0, 5.0]})
    assert Selector(frame, {}).rows({"e*": {"near": {"vector": [1, 0], "similarity": 0.9}}}).tolist() == [False, True]


@pytest.mark.parametrize(("first", "rows"), [({"not": None}, [1]), (["a b", "c"], [1]), ("a b", [])])
def test_two_conditions_on_a_column_join(first, rows):
    assert selected(["a b", "c", None], both(first, {"not": {"contains": "a"}})) == rows


@pytest.mark.parametrize(
    ("condition", "words"),
    [
        ({"contains": ["not", "no way"]}, "x contains 'not' or 'no way'"),
        ({"words": {"min": 80}}, "words in x >= 80"),
        ({"weekday": ["6", "7"], "hour": 8}, "weekday of x in (Sat, Sun) and hour of x = 8"),
        ({"month": 12}, "month of x = Dec"),
        ({"script": "han"}, "x has han characters"),
        ({"near": {"name": "tea, green", "vector": [1, 2], "similarity": 0.5}}, "x is near 'tea, green'"),
    ],
)
def test_rules_read_plainly(condition, words):
    assert describe({"x": condition}) == words


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"time": {"weekday": 0}}, "from 1 to 7, where Monday is 1"),
        ({"time": {"weekday": "Mon"}}, "whole numbers"),
        ({"time": {"hour": {"contains": "a"}}}, "unknown condition 'contains'"),
        ({"day": {"hour": 3}}, "needs a timestamp"),
        ({"region": {"month": 3}}, "needs a timestamp"),
        ({"size": {"words": 3}}, "needs text"),
        ({"region": {"contains": "?!"}}, "made of letters and digits"),
        ({"region": {"contains": []}}, "takes a word"),
        ({"region": {"script": "cyrilic"}}, "Did you mean 'cyrillic'"),
        ({"size": {"near": {"vector": [1, 2]}}}, "a similarity or a distance"),
        ({"size": {"near": {"vector": [0, 0], "similarity": 0.5}}}, "all zeros"),
        ({"size": {"near": {"vector": [1, 2], "similarity": 0.5}}}, "needs lists of numbers"),
    ],
)
def test_a_condition_that_does_not_suit_is_refused(where, message):
    table = regression_table(100).assign(time=datetime(2024, 1, 1, 8), day=date(2024, 1, 1))
    with pytest.raises(GateError, match=re.escape(message)):
        judge(table, segments=[{"where": where}])


def test_a_percentile_may_be_of_the_length():
    table = regression_table(200).assign(review=["word " * count for count in range(200)])
    segments = [{"where": {"review": {"words": {"min": "p90"}}, "id": {"min": "p0"}}, "checks": {"loss": {"min": 0}}}]
    assert judge(table, {}, segments=segments).checks[0].rows == 20
