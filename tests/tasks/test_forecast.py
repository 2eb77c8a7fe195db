"""A backtest's layouts, scales, horizons and metrics."""

import json
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from tables import judge, measure

import gate
from gate import GateError

REAL = Path(__file__).parent / "statsforecast"
MODELS = {"prediction": "AutoETS", "baseline": "SeasonalNaive"}
ANY = {"max": "10000%"}


def check(table, checks=None, train=None, out=None, flags=None, **policy):
    policy |= {"checks": checks} if checks else {}
    return gate.check(table, policy=policy or None, train=train, mlflow=False, report=False, out=out, **flags or {})


def backtest(series=6, steps=8, times=None):
    rng, times = np.random.default_rng(0), np.arange(steps + 1) if times is None else times
    rows = [(f"s{one}", time, times[0]) for one in range(series) for time in times[1:]]
    table = pd.DataFrame(rows, columns=["unique_id", "ds", "cutoff"])
    size = 3.0 ** table.unique_id.str[1:].astype(int)
    y, new, old = size.to_numpy() * (10 + rng.normal(size=(3, len(table))) * [[1], [0.2], [0.2]])
    return table.assign(y=y, prediction=new, baseline=old)


def rows_of(table, **options):
    """Every row with what was derived for it."""
    check(table, {"loss": ANY}, out="out", samples={"worst": 10_000}, **options)
    return pd.read_csv("out/samples/worst.csv").sort_values(["unique_id", "ds"], ignore_index=True)


def test_metrics_equal_utilsforecasts_on_statsforecasts_output():
    """Its sMAPE is half of M4's. The training table holds the whole history, as it does there."""
    expected = json.loads((REAL / "metrics.json").read_text())["metrics"]
    expected |= {"smape": np.multiply(expected["smape"], 2), "coverage": expected.pop("coverage_level80")}
    rules = dict.fromkeys(expected, ANY) | {"coverage": {"min": 0.1}}
    result = check(REAL / "backtest.parquet", rules, REAL / "history.parquet", flags=MODELS, season=7)
    assert (result.task, result.loss) == ("forecast", "pinball")
    assert {c.check: [c.value, c.baseline_value] for c in result.checks} == {
        name: pytest.approx(list(values), rel=1e-6) for name, values in expected.items()
    }


def test_nixtlas_table_needs_only_the_two_models_and_its_intervals_are_judged():
    table = pd.read_parquet(REAL / "backtest.parquet")
    assert judge(table, **MODELS).passed
    copy = {name.replace("AutoETS", "wide"): table[name] for name in table if name.startswith("AutoETS")}
    copy["wide-hi-80"] = 3 * copy["wide-hi-80"]
    result = judge(table.assign(**copy), prediction="wide", baseline="AutoETS")
    assert result.verdict == "fail"


def test_another_model_in_the_table_may_be_the_baseline():
    table = pd.read_parquet(REAL / "backtest.parquet").filter(regex="^(?!Seasonal)")
    assert judge(table, prediction="AutoETS").passed
    with pytest.raises(GateError, match="Is 'Theta' the baseline"):
        judge(table.assign(Theta=table.AutoETS * 1.1), prediction="AutoETS")


def test_neither_row_order_nor_the_units_of_a_series_change_the_result():
    table, rules = backtest(), {name: {"max_increase": "1%", "min_p_value": 0.5} for name in ("loss", "mase", "rmsse")}
    other = table.copy()
    other.loc[other.unique_id == "s0", ["y", "prediction", "baseline"]] *= 1e6
    first, second = (check(one, rules).checks for one in (table, other.sample(frac=1, random_state=0)))
    assert [(c.value, c.p_value) for c in first] == [pytest.approx((c.value, c.p_value)) for c in second]
    assert (first[0].value, first[0].interval) == (pytest.approx(first[1].value), pytest.approx(first[1].interval))


def test_prophets_layout_with_the_baseline_in_a_file_of_its_own():
    table = backtest(1, 60).drop(columns="unique_id").rename(columns={"prediction": "yhat"})
    table = table.assign(yhat_lower=table.yhat - 1.3, yhat_upper=table.yhat + 1.3)
    table[["ds", "cutoff", "baseline"]].rename(columns={"baseline": "yhat"})[::-1].to_csv("old.csv", index=False)
    result = judge(new := table.drop(columns="baseline"), baseline_from="old.csv")
    scale = table.y.diff().abs().mean()
    assert (result.passed, result.baseline_mean_loss) == (
        True,
        pytest.approx((table.y - table.baseline).abs().mean() / scale),
    )
    assert any("yhat_lower, yhat_upper are not judged" in note for note in result.notes)
    covered = measure(new, "coverage", {"min": 0.1}, interval="80%").value
    assert covered == pytest.approx(table.y.between(table.yhat_lower, table.yhat_upper).mean())


def test_the_bounds_in_a_baselines_own_file_are_judged():
    old = pd.read_parquet(REAL / "backtest.parquet").filter(regex="^(?!SeasonalNaive)")
    old.to_parquet("old.parquet")
    result = judge(
        old.assign(**{"AutoETS-hi-80": 3 * old["AutoETS-hi-80"]}), prediction="AutoETS", baseline_from="old.parquet"
    )
    assert (result.verdict, result.loss) == ("fail", "pinball")


def test_other_layouts_need_only_their_names():
    table = backtest(times=pd.date_range("2025-01-01", periods=9, freq="MS"))
    named = pd.DataFrame(
        {"store": table.unique_id.str[1:].astype(int) // 2, "item": table.unique_id.str[1:].astype(int) % 2}
    )
    named = named.assign(month=table.ds.astype(str), origin=table.cutoff.astype(str), y_test=table.y)
    named = named.assign(y_pred=table.prediction, old=table.baseline)
    columns = {"series": ["store", "item"], "time": "month", "cutoff": "origin"}
    assert judge(named, columns=columns).mean_loss == judge(table).mean_loss
    periods = table.assign(ds=table.ds.dt.to_period("M"), cutoff=table.cutoff.dt.to_period("M"))
    assert judge(periods.set_index(["unique_id", "ds"])).mean_loss == judge(table).mean_loss


@pytest.mark.parametrize("frequency", ["h", "D", "B", "W", "MS", "ME", "QS", "YE"])
def test_the_horizon_counts_steps_even_past_a_missing_row(frequency):
    table = backtest(2, times=pd.date_range("2025-01-31", periods=31, freq=frequency)).drop(index=[0, 5])
    steps = [*(step for step in range(1, 31) if step not in (1, 6)), *range(1, 31)]
    assert rows_of(table).horizon.tolist() == steps


def test_a_time_under_several_cutoffs_counts_once_in_the_scale():
    table = backtest()
    again = pd.concat([table, table[table.ds > 3].assign(cutoff=3)])
    found = rows_of(again).query("cutoff == 0")
    assert found.loss.tolist() == rows_of(table).loss.tolist()
    assert rows_of(table.drop(columns="cutoff")).horizon.tolist() == found.horizon.tolist()


def test_odd_series_get_a_stated_scale():
    table = backtest(5)
    table.loc[table.unique_id == "s3", "y"], table.loc[table.unique_id == "s4", "y"] = 200.0, 0.0
    history = {"s0": [1, 2, 4, 8], "s1": [1, 6], "s3": [200] * 4, "s4": [0] * 4}
    train = pd.DataFrame(
        [(n, i - 4, y) for n, ys in history.items() for i, y in enumerate(ys)], columns=["unique_id", "ds", "y"]
    )
    rows = rows_of(table, train=train, season=2)
    scales = ((rows.y - rows.prediction).abs() / rows.loss).groupby(rows.unique_id).mean()
    new = table.y[table.unique_id == "s2"]
    known = np.array([4.5, 5, new.diff(2).abs().mean()])
    shares = known / [3.75, 3.5, new.mean()]
    assert scales.tolist() == pytest.approx([*known, 200 * np.median(shares), np.median(known)])
    assert rows.series_zeros.unique().tolist() == [0, 1]
    note = next(note for note in gate.Result.load("out").notes if note.startswith("Of 5 series"))
    assert all(words in note for words in ("1 too short", "1 new", "1 constant", "1 all zeros"))


def test_one_period_is_judged_and_has_no_mase_without_a_history():
    table = backtest(12, 1)
    result = judge(table.assign(prediction=table.baseline * 1.0001))
    assert (result.passed, any("3 more periods" in note for note in result.notes)) == (True, True)
    with pytest.raises(GateError, match="needs a history"):
        judge(table, {"mase": ANY})


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda t: pd.concat([t, t[:2]]), "Another row has the same unique_id, ds, cutoff in 2 rows"),
        (lambda t: t.assign(cutoff=2), "'ds' is before 'cutoff' in 6 rows"),
        (lambda t: t.assign(ds=t.ds.where(t.index != 4)), "is empty in 1 row: row 5"),
        (lambda t: t.assign(unique_id=t.unique_id.where(t.index != 4)), "is empty in 1 row: row 5"),
        (lambda t: t.assign(y=t.y.where(t.index != 4)), "'y' is empty or NaN in 1 row"),
        (lambda t: t.assign(ds="soon"), "neither dates nor numbers"),
        (lambda t: t.assign(cutoff=date(2025, 1, 1)), "one holds dates and one numbers"),
        (lambda t: t.drop(columns="ds"), "Which column holds the time"),
        (lambda t: t[:0], "no rows"),
    ],
)
def test_bad_tables_are_refused(change, said):
    with pytest.raises(GateError, match=said):
        judge(change(backtest()), task="forecast")


def test_a_history_of_other_series_is_refused_and_ids_match_across_formats():
    table = backtest().assign(unique_id=lambda t: t.unique_id.str[1:].astype(int))
    train = table.assign(ds=table.ds - 9)[["unique_id", "ds", "y"]]
    train.to_csv("train.csv", index=False)
    assert check(table, train="train.csv").mean_loss == pytest.approx(check(table).mean_loss)
    with pytest.raises(GateError, match="gives no scale"):
        check(table, train=train.assign(unique_id=train.unique_id + 10))


def test_series_of_labels_and_a_stated_regression_are_no_forecasts():
    table = backtest()
    labels = table.assign(y=table.index % 2, prediction=0.2 + table.index % 2 * 0.5, baseline=0.5)
    assert judge(labels, {"loss": ANY}).task == "binary"
    with pytest.raises(GateError, match="task: forecast"):
        judge(table, {"mase": ANY}, task="regression", target="y")


def test_total_bias_at_each_level():
    table = backtest().assign(brand=lambda t: t.unique_id < "s3", prediction=lambda t: t.prediction * 0.9)
    for by in ([], ["brand"], ["unique_id"], ["brand", "ds"]):
        totals = table.groupby(by or np.zeros(len(table)))[["y", "prediction", "baseline"]].sum()
        found = measure(table, "total_bias", {"by": by, "max": "5%", "min_p_value": 0.2})
        expected = [(totals[name] / totals.y - 1).abs().max() for name in ("prediction", "baseline")]
        assert [found.value, found.baseline_value] == pytest.approx(expected)
        assert "s0" not in found.message
    assert "% of the targets where brand = " in measure(table, "total_bias", {"by": "brand", "max": "5%"}).message


def test_the_starter_policy_works(command):
    pl.from_pandas(backtest()).write_parquet("t.parquet")
    assert command("init", "t.parquet").code == 0
    assert all(text in Path("gate.yaml").read_text() for text in ("task: forecast", "target: y", "total_bias"))
    assert command("check", "t.parquet", "--no-mlflow", "--no-report").code == 0
