import numpy as np
import pandas as pd
import pytest
from tables import judge, regression_table

from gate.core import limits


@pytest.fixture(scope="module")
def table():
    rng, rows = np.random.default_rng(5), 20_000
    return regression_table(rows, scale=0.9).assign(
        shop=rng.integers(0, 300, rows),
        sku=rng.integers(0, 2000, rows).astype(str),
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 365, rows), "D"),
        income=np.where(rng.random(rows) < 0.03, np.nan, rng.lognormal(size=rows)).astype(np.float32),
        flag=rng.random(rows) < 0.5,
        side=rng.choice(["left", "right"], rows),
    )


def damaged(table, rows, factor=3):
    return table.assign(prediction=table.target - (table.target - table.prediction) * np.where(rows, factor, 1))


def regressed(result):
    return [piece for piece in result.slices if piece.kind == "regressed"]


@pytest.mark.parametrize(
    ("rows", "where"),
    [
        (lambda t: t.region == "north", {"region": "north"}),
        (lambda t: t.region.isin(["a", "c"]), {"region": ["a", "c"]}),
        (lambda t: t.shop == 123, {"shop": 123}),
        (lambda t: t.income.isna(), {"income": None}),
        (lambda t: t.flag & (t.region == "b"), {"flag": True, "region": "b"}),
    ],
)
def test_the_damaged_group_is_named_exactly(table, rows, where):
    result = judge(damaged(table, rows(table), 4))
    assert result.verdict == "fail"
    assert [(piece.where, piece.rows) for piece in regressed(result)] == [(where, rows(table).sum())]


@pytest.mark.parametrize(
    "rows",
    [
        lambda t: t.day.dt.month == 3,
        lambda t: t.income > 5,
        lambda t: t["size"].between(2, 5) & (t.region == "a"),
        lambda t: (t["size"] > 8) & (t.noise < -1),
    ],
)
def test_a_range_is_found_and_can_be_pasted_in_as_a_segment(table, rows):
    broken = damaged(table, rows(table))
    top = regressed(judge(broken))[0]
    rules = {"loss": {"min": 0}}
    segments = [{"where": top.where, "checks": rules}, {"where": top.where | {"truth": True}, "checks": rules}]
    pasted, shared = judge(broken.assign(truth=rows(table)), {}, segments=segments).checks
    assert (pasted.rows, pasted.value) == (top.rows, pytest.approx(top.loss))
    assert shared.rows / (top.rows + rows(table).sum() - shared.rows) > 0.85


def test_one_of_thousands_of_categories_is_found():
    table = regression_table(100_000).assign(sku=np.resize(np.arange(2000), 100_000).astype(str))
    assert regressed(judge(damaged(table, table.sku == "77", 6)))[0].where == {"sku": "77"}


def test_a_pair_that_neither_feature_shows_alone_is_found(table):
    crossed = table.flag == (table.side == "left")
    found = regressed(judge(damaged(damaged(table, crossed, 1.6), ~crossed, 0.4)))
    assert sorted((piece.where["flag"], piece.where["side"]) for piece in found) == [(False, "right"), (True, "left")]


def test_two_faults_give_two_distinct_slices(table):
    found = regressed(judge(damaged(table, (table.region == "a") | table.income.isna())))
    assert [piece.where for piece in found] == [{"region": "a"}, {"income": None}]


def test_a_model_that_is_worse_everywhere_has_no_slice_but_fails_the_rule():
    result = judge(regression_table(5000, scale=1.5), {"slices": {"max_increase": "20%", "min_p_value": 0.01}})
    assert (result.verdict, regressed(result)) == ("fail", [])
    assert "across the table" in result.checks[0].message


def test_weak_and_strong_slices(table):
    hard = np.where(table.region == "a", 3, 1)
    both = table.assign(**{m: table.target - (table.target - table[m]) * hard for m in ("prediction", "baseline")})
    result = judge(damaged(both, table.region == "b", 0.3))
    assert result.passed
    assert [(piece.kind, piece.where) for piece in result.slices] == [
        ("weak", {"region": "a"}),
        ("strong", {"region": "b"}),
    ]


def test_copies_of_the_target_or_of_an_error_are_not_sliced_on(table):
    error = table.target - table.prediction
    assert (
        judge(
            table.assign(price=table.target, residual=error, miss=error.abs(), old=table.baseline), baseline="baseline"
        ).slices
        == []
    )


def test_a_rise_of_a_negligible_loss_does_not_block(table):
    tiny = np.where(table.region == "a", 0.001, 1)
    both = table.assign(**{m: table.target - (table.target - table[m]) * tiny for m in ("prediction", "baseline")})
    assert judge(damaged(both, table.region == "a", 2)).passed


def test_a_tiny_slice_is_found_from_a_sample_and_measured_on_all_rows(monkeypatch):
    monkeypatch.setattr(limits, "SEARCH_OBJECTS", 5000)
    table = regression_table(200_000).assign(shop=np.resize(np.arange(1000), 200_000).astype(str))
    (top,) = regressed(judge(damaged(table, table.shop == "7")))
    assert (top.where, top.rows) == ({"shop": "7"}, 200)


def test_column_order_does_not_matter(table):
    broken = damaged(table, table["size"].between(2, 3))
    assert judge(broken[broken.columns[::-1]]).slices == judge(broken).slices


def test_a_rule_with_only_a_high_limit_sees_a_slice_that_is_past_it():
    table = regression_table(1500, broken=2)
    assert [judge(table, {"slices": {"max": limit}}).verdict for limit in ("80%", "200%")] == ["fail", "pass"]


@pytest.mark.parametrize("stores", [1, 10])
def test_gross_damage_to_a_few_groups_blocks(stores):
    table = regression_table(20_000).assign(store=lambda t: t.id % 200, chain=lambda t: (t.store // stores).astype(str))
    result = judge(damaged(table, table.chain == "3", 2), columns={"group": "store"})
    assert (result.verdict, regressed(result)[0].where) == ("fail", {"chain": "3"})


@pytest.mark.slow
def test_noise_that_whole_groups_share_is_no_slice():
    def blocked(seed):
        rng, table = np.random.default_rng(seed), regression_table(3000, seed).assign(store=lambda t: t.id % 60)
        table = table.assign(**{m: table[m] + rng.normal(size=60)[table.store] for m in ("prediction", "baseline")})
        rules = {"slices": {"max": "15%", "min_p_value": 0.01}}
        return not judge(table.assign(town=table.store.astype(str)), rules, columns={"group": "store"}).passed

    assert sum(map(blocked, range(40))) <= 1


def test_uneven_weights_do_not_hide_a_slice(table):
    weighted = table.assign(w=np.random.default_rng(0).lognormal(0, 2, len(table)))
    result = judge(damaged(weighted, table.shop < 3, 4), columns={"weight": "w"})
    assert (result.verdict, list(regressed(result)[0].where)) == ("fail", ["shop"])


@pytest.mark.parametrize(
    "values",
    [
        lambda i: np.where(i % 20 == 3, np.inf, i % 500),
        lambda i: 2**60 + i % 20,
        lambda i: np.where(i % 20 == 3, "", "a"),
        lambda i: np.where(i % 20 == 3, np.datetime64("9999-12-31T23:59:59.999999"), np.datetime64("2024-01-01", "us")),
    ],
)
def test_odd_values_can_be_a_slice(values):
    table = regression_table(4000).drop(columns=["size", "region", "noise"]).assign(odd=lambda t: values(t.id))
    assert [piece.rows for piece in regressed(judge(damaged(table, table.id % 20 == 3)))] == [200]
