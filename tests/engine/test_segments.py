import numpy as np
import pandas as pd
import pytest
from tables import judge, regression_table

import gate
from gate.core import limits

MAE = {"mae": {"max": 99}}


@pytest.fixture(scope="module")
def table():
    table = regression_table(600)
    return table.assign(
        level=np.resize([1.0, 2.0, np.nan], 600),
        shop=np.resize(["a", None, "b", "c"], 600),
        day=pd.date_range("2024-01-01", periods=600),
        new_user=table["size"] < 2,
    )


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ({"region": "north"}, lambda t: t.region == "north"),
        ({"region": ["a", "b"], "level": 1}, lambda t: t.region.isin(["a", "b"]) & (t.level == 1)),
        ({"level": "1.0", "region": ["a", "b"]}, lambda t: t.region.isin(["a", "b"]) & (t.level == 1)),
        ({"level": None}, lambda t: t.level.isna()),
        ({"shop": [None, "a"]}, lambda t: t.shop.isna() | (t.shop == "a")),
        ({"shop": {"not": "a"}}, lambda t: t.shop != "a"),
        ({"level": {"not": None}}, lambda t: t.level.notna()),
        ({"level": {"min": 1, "below": 2}}, lambda t: t.level == 1),
        ({"level": {"above": 1, "max": 2}}, lambda t: t.level == 2),
        ({"target": {"max": "p10"}}, lambda t: t.target <= t.target.quantile(0.1)),
        (
            {"size": [{"below": 1}, {"above": "p95"}]},
            lambda t: (t["size"] < 1) | (t["size"] > t["size"].quantile(0.95)),
        ),
        ({"day": {"min": "2024-02-01", "below": "2024-03-01"}}, lambda t: t.day.dt.strftime("%y%m") == "2402"),
        ({"new_user": True}, lambda t: t.new_user),
        ({"id": [3, 5]}, lambda t: t.id.isin([3, 5])),
    ],
)
def test_where_selects_the_rows_that_pandas_does(table, where, rows):
    (found,) = judge(table, {}, segments=[{"where": where, "checks": MAE}]).checks
    inside = table[rows(table)]
    assert (found.rows, found.value) == (len(inside), pytest.approx((inside.target - inside.prediction).abs().mean()))


def test_by_gives_a_segment_for_each_value_and_one_for_the_missing(table):
    checks = judge(
        table, {}, segments=[{"by": ["shop", "level"], "where": {"size": {"min": 1}}, "name": "big", "checks": MAE}]
    ).checks
    inside = table[table["size"] >= 1]
    expected = (inside.target - inside.prediction).abs().groupby([inside.shop, inside.level], dropna=False).mean()
    assert [check.value for check in checks] == pytest.approx(expected.tolist())
    assert (checks[0].segment, checks[-1].segment) == ("big, shop=a, level=1", "big, shop=(missing), level=(missing)")


@pytest.mark.parametrize("columns", [{}, {"group": "day"}, {"weight": "size"}])
def test_any_check_inside_a_segment_equals_that_check_on_its_rows(table, columns):
    names = ("loss", "rmse", "r2", "bias", "gini", "worse_share", "normality", "heteroscedasticity", "unimodality")
    rules = {name: {"min_p_value": 0.05} for name in names}
    alone = judge(table[table.shop == "a"], rules, columns=columns).checks
    for segment in ({"where": {"shop": "a"}}, {"by": "shop"}):
        inside = judge(table, {}, segments=[segment | {"checks": rules}], columns=columns).checks[: len(names)]
        assert [(c.value, c.p_value) for c in inside] == [pytest.approx((c.value, c.p_value)) for c in alone]


def test_the_slice_search_runs_inside_a_segment():
    table = regression_table(6000, broken=3)
    rules = {"slices": {"max_increase": "20%", "min_p_value": 0.01}}
    segments = [
        {"where": {"region": {"not": "north"}}, "checks": rules},
        {"where": {"size": {"below": 5}}, "checks": rules},
    ]
    clean, damaged = judge(table, {}, segments=segments).checks
    assert (clean.status, damaged.status, damaged.details["where"]) == ("pass", "fail", {"region": "north"})
    assert damaged.details["rows"] == ((table.region == "north") & (table["size"] < 5)).sum()


def test_a_segment_without_checks_gets_the_tables(table):
    assert [check.label for check in judge(table, MAE, segments=[{"where": {"shop": "a"}}]).checks] == [
        "mae",
        "mae [shop = a]",
    ]


def test_small_by_segments_are_listed_as_skipped(table):
    result = judge(table.assign(tiny=["x"] * 5 + ["y"] * 595), {}, segments=[{"by": "tiny", "checks": MAE}])
    assert [(check.segment, check.status) for check in result.checks] == [("tiny=x", "skipped"), ("tiny=y", "pass")]


def test_a_segment_that_matches_no_row_lists_the_values_present(table):
    with pytest.raises(gate.GateError, match=r"no row has shop = z.*shop holds a, b, c, null"):
        judge(table, segments=[{"where": {"shop": "z"}}])


def test_awkward_names_give_distinct_files_inside_the_folder(table, tmp_path):
    names = ["region=EU", "(18, 25]", "C++", "C##", "../x", "worst", "A", "a", "a b", "a-b", "日本", "x" * 400]
    segments = [{"name": name, "where": {"id": {"min": 50 * i}}} for i, name in enumerate(names)]
    result = judge(table, MAE, segments=segments, out="out")
    files = [tmp_path / "out" / result.samples[f"segment {name}"] for name in names]
    assert (
        len({str(file).lower() for file in files} | {str(tmp_path / "out/samples/worst.csv").lower()}) == len(names) + 1
    )
    assert {file.parent for file in files} == {tmp_path / "out/samples"}
    assert pd.read_csv(files[-1]).id.min() == 550


def test_too_many_segments_are_refused():
    with pytest.raises(gate.GateError, match="limit of 20,000"):
        judge(regression_table(limits.SEGMENTS + 10), segments=[{"by": "id"}])


@pytest.mark.parametrize("columns", [{}, {"weight": "size", "group": "user"}])
def test_order_statistics_of_many_segments_equal_those_of_each_alone(columns):
    """The segments differ in size and in scale, and some are degenerate."""
    table = regression_table(6000)
    part = np.minimum(table.id % 211, 139)
    table = table.assign(part=part, user=table.id // 500)
    table[["target", "prediction", "baseline"]] = table[["target", "prediction", "baseline"]].mul(
        10.0 ** (part % 9), axis=0
    )
    table.loc[part == 1, "prediction"] = table.target
    table.loc[part == 2, ["prediction", "baseline"]] = 3.0
    table = table[(part != 3) | (table.id < 1000)]
    checks = {name: {"min_p_value": 0.05} for name in ("gini", "normality", "heteroscedasticity")}

    def figures(found):
        rows = [(c.value, c.baseline_value, *(c.interval or (None, None)), c.statistic, c.p_value) for c in found]
        return np.array(rows, float)

    together = judge(table, checks, columns=columns, segments=[{"by": "part", "min_rows": 1}]).checks
    for value in (0, 1, 2, 3, 4, 127, 128, 139):
        alone = judge(table[table.part == value], checks, columns=columns).checks
        own = figures(check for check in together if check.segment == f"part={value}")
        assert own == pytest.approx(figures(alone), rel=1e-6, abs=1e-9, nan_ok=True)
