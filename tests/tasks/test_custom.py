import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from tables import judge, measure

from gate import GateError
from gate.checks import RULES
from gate.core.request import Request
from gate.policy.load import load
from gate.tasks import prepare


def error_rates(rows=3000, seed=0, scale=1.0, broken=1.0):
    """Word error rates, mostly zero. The candidate's chance of an error is scaled, and again for one accent."""
    rng = np.random.default_rng(seed)
    words, accent = rng.integers(5, 25, rows), rng.choice(["scots", *"abcdefghijk"], rows)
    chance = rng.beta(1, 14, rows)
    new = rng.binomial(words, np.minimum(chance * scale * np.where(accent == "scots", broken, 1), 1))
    old = rng.binomial(words, chance)
    return pd.DataFrame({"id": range(rows), "prediction": new / words, "baseline": old / words, "accent": accent})


def test_an_equal_model_passes_and_the_assumed_direction_is_said(command):
    error_rates().rename(columns={"prediction": "new", "baseline": "old"}).to_csv("wer.csv", index=False)
    outcome = command("check", "wer.csv", "--task", "custom", "--prediction", "new", "--baseline", "old", "--no-mlflow")
    assert outcome.code == 0
    assert "lower is better" in outcome.out


@pytest.mark.parametrize("direction", ["lower_is_better", "higher_is_better"])
def test_a_better_model_with_a_broken_group_is_blocked(direction):
    table = error_rates(scale=0.7, broken=4)
    if direction == "higher_is_better":
        table[["prediction", "baseline"]] = 1 - table[["prediction", "baseline"]]
    result = judge(table, task="custom", direction=direction)
    assert result.mean_loss < result.baseline_mean_loss
    assert result.verdict == "fail"
    assert result.slices[0].where == {"accent": "scots"}


def test_few_rows_or_one_absurd_value_do_not_let_a_much_worse_model_pass():
    assert judge(error_rates(50, scale=2.5), task="custom").verdict == "fail"
    table = error_rates(500)
    assert judge(table.assign(prediction=table.prediction.mask(table.id == 7, 1e4)), task="custom").verdict == "fail"


def test_the_paired_test_is_scipys_in_the_scores_own_units():
    table = error_rates(300)
    table[["prediction", "baseline"]] = 5 - 4 * table[["prediction", "baseline"]]
    found = measure(table, "score", {"min_p_value": 0.05}, task="custom", direction="higher_is_better")
    assert found.value == pytest.approx(table.prediction.mean())
    assert found.p_value == pytest.approx(stats.ttest_rel(table.prediction, table.baseline).pvalue)


def test_negative_losses_are_measured_from_the_lowest():
    table = pd.DataFrame({"prediction": [-3.0, -1, 1], "baseline": [-2.0, -1, 0]})
    result = judge(table, {"loss": {"max": 9}}, task="custom", direction="lower_is_better")
    assert result.mean_loss == 2
    assert "distance from -3" in result.notes[0]


@pytest.mark.parametrize("name", ["judge_score", "newAccuracy", "BLEU", "f1", "scores2"])
def test_a_column_that_sounds_like_a_score_needs_its_direction(name):
    with pytest.raises(GateError, match="direction: higher_is_better"):
        judge(error_rates(50).rename(columns={"prediction": name}), task="custom", prediction=name)


@pytest.mark.parametrize(
    ("change", "policy", "message"),
    [
        (lambda t: t.assign(prediction=t.prediction.mask(t.id == 7)), {}, r"empty or NaN in 1 row: row 8 \(id 7\)"),
        (lambda t: t.assign(baseline=np.inf), {}, "'baseline' is infinite"),
        (lambda t: t.assign(prediction=6), {"direction": "higher_is_better", "best_score": 5}, "above the best"),
        (lambda t: t.drop(columns="baseline"), {}, "nothing would be judged"),
        (lambda t: t, {"checks": {"score": {"min": 0}}}, "'score' needs `direction"),
        (lambda t: t, {"loss": "squared"}, "does not apply"),
        (lambda t: t[:0], {}, "no rows"),
    ],
)
def test_what_cannot_be_judged_is_refused(change, policy, message):
    with pytest.raises(GateError, match=message):
        judge(change(error_rates(50)), task="custom", **policy)


def test_a_shuffled_baseline_file_gives_the_same_result():
    table = error_rates(400)
    apart = judge(table.drop(columns="baseline"), task="custom", id="id", baseline_from=table[["id", "baseline"]][::-1])
    assert apart.checks == judge(table, task="custom", id="id").checks


def test_the_task_can_be_sent_to_a_cluster():
    request = Request(data=error_rates(20), task="custom")
    task = prepare(request, load(request, RULES)).task
    assert pickle.loads(pickle.dumps(task)) == task
