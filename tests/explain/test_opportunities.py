import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from gate.explain.diagnosis.opportunities import find_opportunities
from gate.explain.diagnosis.rows import Rows
from gate.slices.columns import cut

ROWS = 3000
X, Y, NOISE, OTHER = np.random.default_rng(0).normal(size=(4, ROWS))


def found(target, candidate, baseline=None, group=None, **features):
    count, frame = len(target), pl.DataFrame(features)
    shared = {"target": target, "weight": np.ones(count), "fold": np.arange(count) % 2 == 0}
    if group is not None:
        shared |= {"group": group.astype(np.uint64), "fold": group % 2 == 0}
    models = [candidate, candidate if baseline is None else baseline]
    if target.dtype.kind == "f":
        kind, models = "numbers", [one[:, None] for one in models]
    else:
        kind, models = "probabilities", [np.column_stack([1 - one, one]) for one in models]

    def loss(outputs, shared):
        if kind == "numbers":
            return np.abs(outputs[:, 0] - shared["target"])
        return -np.log(outputs[np.arange(len(outputs)), shared["target"]])

    return {one.action: one for one in find_opportunities(Rows(kind, *models, shared, loss, cut(frame, frame.columns)))}


def test_an_offset_gains_what_theory_says():
    (offset,) = found(X + NOISE, X - 1, x=X).values()
    # The mean of |N(0, 1)| is 0.798, and that of |N(1, 1)| is 1.167.
    assert (offset.action, offset.interval[0] < 1 - 0.798 / 1.167 < offset.interval[1]) == ("offset", True)
    assert offset.message.startswith("Adding ")


@pytest.mark.slow
def test_the_interval_covers_the_true_gain():
    noises = (np.random.default_rng(seed).normal(size=500) for seed in range(100))
    intervals = [found(noise, np.full(500, -1.0) + X[:500] * 1e-6)["offset"].interval for noise in noises]
    assert 90 <= sum(low < 1 - 0.7979 / 1.1666 < high for low, high in intervals) < 100


def test_a_wrong_slope_needs_recalibrating():
    assert list(found(3 * X + NOISE, 2 * X, x=X)) == ["recalibrate"]


def test_recalibration_gains_as_much_as_scikit_learns():
    target, logits = (np.random.default_rng(1).random(ROWS) < expit(X - 2)) * 1, 2.5 * X + 1
    refitted = LogisticRegression(C=1e6).fit(logits[:, None], target).predict_proba(logits[:, None])
    gain = 1 - log_loss(target, refitted) / log_loss(target, expit(logits))
    assert found(target, expit(logits))["recalibrate"].gain == pytest.approx(gain, abs=0.005)


def test_a_model_of_the_residuals_names_its_features():
    assert found(X + Y**2 + NOISE, X + 1, x=X, y=Y, other=OTHER)["model_residuals"].features == ["y"]
    target = (np.random.default_rng(1).random(ROWS) < expit(X + 1.5 * Y)) * 1
    assert found(target, expit(0.7 * X), x=X, y=Y, other=OTHER)["model_residuals"].features == ["y"]


def test_a_blend_must_beat_both_models():
    assert found(X + 0.3 * NOISE, X + Y, X + OTHER)["blend"].message.startswith("Blending in 50% of the baseline")
    assert "blend" not in found(X + 0.3 * NOISE, X + Y, X)


def test_recognising_a_group_is_no_gain():
    group = np.arange(ROWS) // 50
    table = (Y[group] + 0.3 * NOISE, 0.001 * X)
    assert "model_residuals" in found(*table, height=OTHER[group])
    assert found(*table, group=group, height=OTHER[group]) == {}


@pytest.mark.parametrize("rows", [150, 2000])
def test_on_pure_noise_nothing_claims_a_gain(rows):
    for seed in range(25):
        rng = np.random.default_rng(seed)
        x, y = rng.normal(size=(2, rows))
        features = {"x": x, "y": y, "kind": rng.integers(0, 50, rows).astype(str)}
        assert found(x + rng.standard_t(3, rows), x, x + 0.1 * y, **features) == {}
        assert found((rng.random(rows) < expit(x - 1)) * 1, expit(x - 1), **features) == {}
