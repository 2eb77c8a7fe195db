"""How the columns of quantiles are named and saved."""

import numpy as np
import pytest
from sklearn.metrics import mean_pinball_loss
from tables import judge, regression_table

from gate import GateError

TABLE = regression_table(200)
Y, LEVELS = TABLE["target"], [0.1, 0.5, 0.9]
QUANTILES = TABLE["prediction"].to_numpy()[:, None] + [-1.3, 0, 1.3]
LOSS = pytest.approx(np.mean([mean_pinball_loss(Y, q, alpha=a) for q, a in zip(QUANTILES.T, LEVELS, strict=True)]))
RULE = {"loss": {"max": 99}}


@pytest.mark.parametrize(
    ("names", "pattern", "stated"),
    [
        (["0.1", "0.5", "0.9"], "0.*", False),
        (["0.1", "0.5", "0.9"], "*", False),
        (["q0.1", "q0.5", "q0.9"], "q0.*", False),
        (["q_0_1", "q_0_5", "q_0_9"], "q_*", False),
        (["q_10", "q_50", "q_90"], "q_*", False),
        (["q_1", "q_5", "q_9"], "q_*", True),
        (["q_100", "q_500", "q_900"], "q_*", True),
    ],
)
def test_a_level_is_the_whole_number_in_the_name(names, pattern, stated):
    table = {"target": Y, "q_mean": Y + 1, **dict(zip(names, QUANTILES.T, strict=True))}
    policy = {"predicts": {"quantile": LEVELS}} if stated else {}
    assert judge(table, RULE, prediction=pattern, **policy).mean_loss == LOSS
    if stated:
        with pytest.raises(GateError, match="predicts"):
            judge(table, RULE, prediction=pattern)


def test_a_list_has_the_levels_in_the_policys_order():
    table = {"target": Y, "prediction": list(QUANTILES[:, [1, 0, 2]])}
    assert judge(table, RULE, predicts={"quantile": [0.5, 0.1, 0.9]}, out="out").mean_loss == LOSS
    with pytest.raises(GateError, match="3 columns"):
        judge(table, RULE)


def test_a_list_of_one_is_its_number():
    expected = judge(TABLE, RULE).mean_loss
    assert judge({"target": Y, "prediction": list(QUANTILES[:, 1:2])}, RULE).mean_loss == expected
