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


LOSS = {"task": "custom", "direction": "lower_is_better"}
SCORE = {"task": "custom", "direction": "higher_is_better"}


def test_an_equal_model_passes(command):
    error_rates().rename(columns={"prediction": "wer_new", "baseline": "wer_old"}).to_csv("wer.csv", index=False)
    models = "--prediction", "wer_new", "--baseline", "wer_old"
    assert command("check", "wer.csv", "--task", "custom", *models, "--no-mlflow", "--no-report").code == 0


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
    assert judge(error_rates(50, scale=2.5), **LOSS).verdict == "fail"
    table = error_rates(500)
    assert judge(table.assign(prediction=table.prediction.mask(table.id == 7, 1e4)), **LOSS).verdict == "fail"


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


@pytest.mark.parametrize(
    ("new", "old", "higher"),
    [
        ("wer_whisper", "wer_conformer", False),
        ("newLogLoss", "oldLogLoss", False),
        ("exact_match_v2", "exact_match_v1", True),
        ("F1 new", "F1 old", True),
        ("prediction", "baseline", None),
        ("outcome_new", "outcome_old", None),
        ("judge_score", "old_score", None),
        ("error_free_new", "error_free_old", None),
        ("neg_mse_new", "neg_mse_old", None),
        ("loss_new", "accuracy_old", None),
    ],
)
def test_only_a_name_without_doubt_gives_the_direction(new, old, higher):
    table = error_rates(50).rename(columns={"prediction": new, "baseline": old})
    if higher is None:
        with pytest.raises(GateError, match="direction: higher_is_better"):
            judge(table, task="custom", prediction=new, baseline=old)
    else:
        assert judge(table, task="custom", prediction=new, baseline=old).words.higher_is_better == higher


def test_one_wild_score_does_not_loosen_every_limit():
    rng = np.random.default_rng(0)
    old = rng.integers(1, 6, 1000) * 1.0
    new = np.where(rng.random(1000) < 0.2, 1, old)
    new[0] = 9999
    result = judge(pd.DataFrame({"prediction": new, "baseline": old}), **SCORE)
    assert (result.words.best, result.verdict) == (5, "fail")


def test_a_rare_success_that_halves_is_blocked():
    old = np.arange(3000) % 40 == 0
    assert (
        judge(pd.DataFrame({"prediction": old & (np.arange(3000) < 1500), "baseline": old}), **SCORE).verdict == "fail"
    )


def attempts(chances, samples, seed):
    question = np.repeat(np.arange(len(chances)), samples)
    passed = np.random.default_rng(seed).random(len(question)) < chances[question]
    return pd.DataFrame({"question_id": question, "sample": np.arange(len(question)) % samples, "passed": passed})


def test_samples_are_averaged_and_joined_by_question():
    chances = np.random.default_rng(0).beta(1, 0.4, 200)
    new, old = attempts(chances * 0.85, 8, 1), attempts(chances, 5, 2)
    means = [table.groupby("question_id").passed.mean() for table in (new, old)]
    worded = old.assign(passed=np.where(old.passed, "PASS", "fail"))[::-1]
    result = judge(new, {"score": {"min_p_value": 0.05}}, task="custom", prediction="passed", baseline_from=worded)
    (found,) = result.checks
    assert (result.verdict, result.rows, result.words.score) == ("fail", 200, "pass rate")
    assert (found.value, found.baseline_value) == pytest.approx([part.mean() for part in means])
    assert found.p_value == pytest.approx(stats.ttest_rel(*means).pvalue)


def test_a_sample_without_a_score_is_not_averaged_away():
    table = attempts(np.full(10, 0.5), 3, 0).astype({"passed": float})
    with pytest.raises(GateError, match=r"empty or NaN in 1 row \(5\)"):
        judge(table.assign(passed=table.passed.mask(table.index == 4)), task="custom", prediction="passed")


@pytest.mark.parametrize(
    ("change", "policy", "message"),
    [
        (lambda t: t.assign(prediction=t.prediction.mask(t.id == 7)), {}, "empty or NaN in 1 row"),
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
        judge(change(error_rates(50)), **LOSS | policy)


def test_a_shuffled_baseline_file_gives_the_same_result():
    table = error_rates(400)
    apart = judge(table.drop(columns="baseline"), **LOSS, id="id", baseline_from=table[["id", "baseline"]][::-1])
    assert apart.checks == judge(table, **LOSS, id="id").checks


def test_the_task_can_be_sent_to_a_cluster():
    request = Request(data=error_rates(20), policy=LOSS)
    task = prepare(request, load(request, RULES)).task
    assert pickle.loads(pickle.dumps(task)) == task
