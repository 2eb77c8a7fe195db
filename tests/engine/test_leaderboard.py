import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from tables import classification_table, regression_table

import gate
from gate.core import limits
from gate.data.table import LocalTable

QUIET = {"mlflow": False, "report": False, "out": None}
LOSS_ONLY = {"checks": {"loss": {"max_increase": "2%"}}}


def candidates(rows=4000, **factors):
    """Each candidate has the baseline's errors times its factor."""
    table = regression_table(rows).drop(columns="prediction")
    error = table.baseline - table.target
    return table.assign(**{name: table.target + error * factor for name, factor in factors.items()})


def test_the_winner_is_the_best_that_passes_and_each_result_is_that_of_a_check():
    north = np.where(regression_table(4000).region == "north", 2.5, 0.5)
    table, names = candidates(good=0.8, fair=0.9, hurts_north=north, bad=1.3), ["bad", "fair", "good", "hurts_north"]
    found = gate.compare(table, prediction=names, **QUIET)
    ranking = [(one.name, one.verdict) for one in found.candidates]
    assert ranking == [("good", "pass"), ("fair", "pass"), ("hurts_north", "fail"), ("bad", "fail")]
    assert (found.winner, bool(found), found.leaderboard.lead.over) == ("good", True, "fair")
    assert found.candidates[2].mean_loss < found.mean_loss
    assert found.leaderboard.lead.size == pytest.approx(found.baseline_mean_loss / 10)
    for name in names:
        alone = gate.check(table.drop(columns=list(set(names) - {name})), prediction=name, **QUIET)
        assert found.results[name].model_dump(exclude={"policy"}) == alone.model_dump(exclude={"policy"})


@pytest.mark.slow
def test_ten_candidates_read_the_table_as_often_as_two(monkeypatch):
    reads, batches = [], LocalTable.batches
    monkeypatch.setattr(LocalTable, "batches", lambda table, columns: reads.append(1) or batches(table, columns))
    monkeypatch.setattr(limits, "SEARCH_OBJECTS", 1000)  # so that slices are measured in a pass of their own

    def passes(count):
        reads.clear()
        factors = {f"m{number}": 0.7 + number / 100 for number in range(count)}
        gate.compare(candidates(11_000, **factors), prediction=list(factors), **QUIET)
        return len(reads)

    assert passes(10) == passes(2)


def test_all_are_ranked_by_the_squared_error_if_one_needs_it():
    rng = np.random.default_rng(0)
    scale = rng.uniform(1, 3, 3000)
    table = {"target": scale * rng.exponential(size=3000), "baseline": scale, "median": scale * np.log(2)}
    found = gate.compare(table | {"mean": 1.01 * scale}, prediction=["mean", "median"], **QUIET)
    assert (found.winner, {result.loss for result in found.results.values()}) == ("mean", {"squared"})
    assert any("'median' needs it" in note for note in found.notes)


def test_of_two_equal_gains_the_even_one_wins_although_both_pass():
    table = candidates(even=0.8, uneven=np.resize([0.45, 1.1], 4000))
    error = table.uneven - table.target
    table["uneven"] = table.target + error * 0.999 * (table.even - table.target).abs().mean() / error.abs().mean()
    found = gate.compare(table, prediction=["uneven", "even"], policy=LOSS_ONLY, **QUIET)
    assert (found.winner, found.leaderboard.lead.size < 0) == ("even", True)
    assert "more evenly" in found.leaderboard.message


def test_a_lead_among_equals_is_called_chance():
    rng = np.random.default_rng(0)
    table = regression_table(1000).drop(columns=["prediction", "baseline"])
    runs = {f"seed {seed}": table.target + rng.normal(size=1000) for seed in range(9)}
    found = gate.compare(table, baseline=runs.pop("seed 0"), prediction=runs, policy=LOSS_ONLY, **QUIET)
    assert found.winner is not None
    assert "beyond chance" not in found.leaderboard.message


def test_groups_widen_the_lead_and_weights_enter_it():
    table = regression_table(200).assign(other=lambda t: t.target + 1.1 * (t.baseline - t.target))

    def lead(rows, **columns):
        policy = {"columns": columns, "checks": {"loss": {"max": 9}}}
        return gate.compare(rows, prediction=["prediction", "other"], policy=policy, **QUIET).leaderboard.lead

    repeated = table.loc[table.index.repeat(9)].rename(columns={"id": "user"})
    assert np.ptp(lead(repeated, group="user").interval) == pytest.approx(np.ptp(lead(table).interval), rel=0.05)
    rise = (table.other - table.target).abs() - (table.prediction - table.target).abs()
    assert lead(table, weight="size").size == pytest.approx(np.average(rise, weights=table["size"]))


def test_the_command_saves_the_leaderboard_and_each_result(command):
    candidates(**{"good": 0.8, "../b|ad": 1.3}).to_parquet("t.parquet")
    outcome = command("compare", "t.parquet", "--prediction", "../b|ad", "good", "--no-mlflow", "--no-report")
    board = json.loads(Path("gate-report/comparison.json").read_text())
    assert (outcome.code, board["winner"], outcome.result["leaderboard"]) == (0, "good", board)
    assert outcome.out.startswith("WINNER: good (1 of 2 candidates passed)")
    assert r"| ../b\|ad | fail |" in Path("gate-report/summary.md").read_text(encoding="utf-8")
    for one in board["candidates"]:
        own = gate.Result.load(Path("gate-report", one["folder"]))
        assert (own.verdict, own.mean_loss, own.columns["prediction"]) == (
            one["verdict"],
            one["mean_loss"],
            one["name"],
        )
        assert all((own.out / file).is_file() for file in own.files)

    outcome = command("compare", "t.parquet", "--prediction", "../b|ad", "--no-mlflow", "--no-report")
    assert (outcome.code, outcome.result["leaderboard"]["winner"]) == (1, None)
    assert not Path("gate-report/candidates/good/result.json").exists()


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([], "no candidate"),
        (["good", "god"], "'good'"),
        (["good", "baseline"], "cannot be called 'baseline'"),
        (["good", "holes"], "'holes' is empty"),
        (["go*"], "one candidate"),
        ([f"m{i}" for i in range(101)], "at most 100"),
    ],
)
def test_what_cannot_be_compared_is_exit_2(command, names, message):
    candidates(50, good=0.8, holes=np.resize([1, np.nan], 50)).to_parquet("t.parquet")
    outcome = command("compare", "t.parquet", *(["--prediction", *names] if names else []), "--no-mlflow")
    assert (outcome.code, message in outcome.err) == (2, True)
    assert not Path("gate-report/comparison.json").exists()


def test_fitted_models_without_a_baseline():
    table = regression_table(500)[["size", "target"]]
    models = [LinearRegression().fit(table[["size"]][:rows], table.target[:rows]) for rows in (3, 500)]
    found = gate.compare(table, model=models, policy={"checks": {"loss": {"max": 9}}}, **QUIET)
    assert (found.winner, found.candidates[0].change) == ("model 2", None)
    assert "Harm" not in str(found)
    assert "WINNER: model 2" in found._repr_html_()


def test_classifiers_are_patterns_and_no_winner_raises():
    table = classification_table(classes=3, sharpen=3).drop(columns=["label_new", "label_old"])
    sharper = classification_table(classes=3, sharpen=5).filter(regex="^new_").add_prefix("very_")
    found = gate.compare(table.join(sharper), prediction=["very_new_*", "new_*"], baseline="old_*", **QUIET)
    assert ([one.name for one in found.candidates], found.winner, found.exit_code) == (["new_*", "very_new_*"], None, 1)
    with pytest.raises(gate.BreachError, match="NO WINNER"):
        found.raise_on_breach()
