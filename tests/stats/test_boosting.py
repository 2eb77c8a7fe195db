import lightgbm
import numpy as np
import pytest

from gate.stats.boosting import boost, predict, shap_values


def table(seed=0, signal=1.0):
    rng = np.random.default_rng(seed)
    bins = rng.integers(0, 20, (5, 3000))
    target = signal * (np.sin(bins[0] / 3) + (bins[1] > 12) * (bins[2] < 7) * 2) + rng.normal(size=3000)
    return bins, target - target.mean()


def fitted(bins, target):
    return boost(bins, lambda scores: (scores - target, np.ones(len(target))), 10)


def test_scores_and_shap_values_equal_lightgbm():
    bins, target = table()
    settings = {"learning_rate": 0.25, "num_leaves": 8, "lambda_l2": 5, "min_gain_to_split": 2 * np.log(20)}
    model = lightgbm.train(settings | {"verbosity": -1, "num_threads": 1}, lightgbm.Dataset(bins.T, target), 10)
    leaves = fitted(bins, target)
    assert predict(leaves, bins) == pytest.approx(model.predict(bins.T), abs=1e-6)
    assert pytest.approx(model.predict(bins.T, pred_contrib=True)[:, :-1], abs=1e-6) == shap_values(leaves, bins).T


def test_noise_grows_few_trees():
    assert np.mean([predict(fitted(bins, y), bins).var() for bins, y in (table(seed, 0) for seed in range(10))]) < 0.01
