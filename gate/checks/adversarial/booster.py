"""LightGBM, as the explanations use it: a few small trees on one thread, the same on every run."""

import math
import sys
from importlib import import_module
from typing import Any

from gate.core.objects import Array

_TREES = 24
_SETTINGS = {
    "objective": "binary",
    "learning_rate": 0.25,
    "num_leaves": 8,
    "lambda_l2": 5,
    "max_bin": 63,
    "min_data_in_bin": 1,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "feature_pre_filter": False,
    "verbosity": -1,
}
_OPTIONAL = ("sklearn", "pandas", "pyarrow", "dask", "matplotlib", "graphviz")


def import_lightgbm_alone() -> None:
    """Imports LightGBM without the libraries that it would look for, which take six times as long as it does.

    It then cannot run a user's scikit-learn or pandas model, and no other thread may import those libraries
    meanwhile. So this is only for a process that the gate owns, and that calls no model.
    """
    hidden = [name for name in _OPTIONAL if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        import_module("lightgbm")
    finally:
        for name in hidden:
            del sys.modules[name]


def train(matrix: Array, marked: Array, weight: Array | None) -> Any:
    """A split's gain is about a chi-square statistic, so the least gain keeps most noise out of the trees."""
    import lightgbm

    settings = _SETTINGS | {
        "min_data_in_leaf": min(max(len(marked) // 50, 5), 20),
        "min_gain_to_split": 2 * math.log(4 * matrix.shape[1]),
    }
    rows = lightgbm.Dataset(matrix, marked * 1.0, weight=None if weight is None else weight / weight.mean())
    return lightgbm.train(settings, rows, _TREES, keep_training_booster=True)
