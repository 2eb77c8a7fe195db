import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_tweedie_deviance
from tables import judge

from gate import GateError

RULE = {"loss": {"max_increase": "2%"}}


def counts():
    rng = np.random.default_rng(0)
    mean = rng.gamma(2, 0.2, 500)
    return pd.DataFrame({"target": rng.poisson(mean), "prediction": mean, "baseline": mean * rng.lognormal(size=500)})


@pytest.mark.parametrize(("loss", "power"), [("poisson", 1), ("tweedie", 1.5), ("tweedie", 1.2)])
def test_the_loss_is_scikit_learns_deviance(loss, power):
    table = counts()
    result = judge(table, RULE, loss=loss, **{"tweedie_power": power} if power == 1.2 else {})
    expected = [mean_tweedie_deviance(table.target, table[name], power=power) for name in ("prediction", "baseline")]
    assert [result.mean_loss, result.baseline_mean_loss] == pytest.approx(expected)


def test_zeros_are_blocked_and_negative_values_refused():
    assert judge(counts().assign(prediction=0), RULE, loss="poisson").verdict == "fail"
    with pytest.raises(GateError, match="'baseline' is negative in 500 rows"):
        judge(counts().assign(baseline=-1), RULE, loss="tweedie")
