import numpy as np
import pytest
from scipy import stats

from gate.core.objects import Objects
from gate.stats.moments import moments_of
from gate.stats.selection import gap, pick, relative_change


def moments(terms):
    return moments_of(terms, Objects({"loss": terms[0]}, None, {}))


def picked(losses, baseline):
    harms = [np.maximum(loss - baseline, 0) for loss in losses]
    return pick(range(len(losses)), moments([*losses, baseline]), moments(harms))


def retrains(rng, scales, rows):
    shared = rng.normal(size=rows)
    return [scale * np.abs(shared + 0.3 * rng.normal(size=rows)) for scale in scales]


def test_a_gap_is_the_paired_t_test_with_bonferronis_correction():
    worse, better = retrains(np.random.default_rng(0), [1.1, 1], 300)
    found = gap(moments([worse, better]), 0, 1, picked_from=7)
    assert found.p_value == pytest.approx(7 * stats.ttest_rel(worse, better).pvalue)
    assert found.interval == pytest.approx(tuple(stats.ttest_rel(worse, better).confidence_interval(1 - 0.05 / 7)))


def test_the_intervals_of_ten_relative_changes_hold_together():
    def all_hold(seed):
        losses = moments(retrains(np.random.default_rng(seed), [0.7] * 10 + [1], 400))
        return all(low < -0.3 < high for _, (low, high) in (relative_change(losses, i, -1, 10) for i in range(10)))

    assert 0.93 <= np.mean([all_hold(seed) for seed in range(300)]) <= 0.99


def test_the_luckiest_of_equal_models_seldom_has_a_sure_gain_and_a_better_one_mostly_has():
    def sure(scales, seed):
        losses = moments(retrains(np.random.default_rng(seed), [*scales, 1], 400))
        return gap(losses, len(scales), int(losses.mean[:-1].argmin()), len(scales)).sure

    assert np.mean([sure([1] * 10, seed) for seed in range(300)]) <= 0.07
    assert np.mean([sure([1] * 9 + [0.88], seed) for seed in range(100)]) >= 0.9


@pytest.mark.parametrize("rows", [1000, 200_000])
def test_of_two_equal_gains_the_even_one_is_picked(rows):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        baseline = np.abs(rng.normal(size=rows))
        assert picked([baseline * rng.choice([0.49, 1.1], rows), baseline * 0.8], baseline) == 1


def test_a_larger_gain_beats_an_even_one():
    rng = np.random.default_rng(0)
    baseline = np.abs(rng.normal(size=5000))
    assert picked([baseline * 0.8, baseline * rng.choice([0.3, 1.1], 5000)], baseline) == 1


def test_a_copy_of_the_baseline_does_not_win_on_few_rows_by_doing_no_harm():
    baseline, better = retrains(np.random.default_rng(1), [1, 0.9], 40)
    assert better.mean() < 0.95 * baseline.mean()
    assert picked([baseline, better], baseline) == 1
