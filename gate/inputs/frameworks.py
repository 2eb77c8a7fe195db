"""What particular libraries' models need before they score a pandas DataFrame. None of the libraries is required."""

import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from gate.core.objects import Array

_NETWORK_BATCH = 4096


def scoring_function(model: Any) -> Any:
    """A classifier gives its probabilities."""
    if _is(model, "torch.nn", "Module") and not hasattr(model, "predict") and not hasattr(model, "predict_proba"):
        return functools.partial(_forward, model)
    if _is(model, "xgboost", "Booster"):
        matrix = functools.partial(sys.modules["xgboost"].DMatrix, enable_categorical=True)
        return with_categories(model, lambda rows: model.predict(matrix(rows)))
    method = model.predict_proba if hasattr(model, "predict_proba") else getattr(model, "predict", model)
    return with_categories(model, method)


def with_categories(model: Any, function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """LightGBM and XGBoost refuse text, and most files cannot say that a column was categorical."""
    lightgbm = getattr(getattr(model, "booster_", model), "pandas_categorical", None)
    booster = model.get_booster() if _is(model, "xgboost", "XGBModel") and model.__sklearn_is_fitted__() else model
    # Before 3.1 XGBoost kept only the categories' codes, which cannot be told from text.
    xgboost = hasattr(booster, "get_categories") and "c" in (booster.feature_types or ())
    return (lambda frame: function(_categorical(frame))) if lightgbm or xgboost else function


def feature_names(model: Any) -> list[str] | None:
    """As scikit-learn, CatBoost, LightGBM and XGBoost keep them. Some make names up for an array."""
    for attribute in ("feature_names_in_", "feature_names_", "feature_name", "feature_names"):
        if (found := getattr(model, attribute, None)) is not None and not isinstance(found, str):
            names = [str(name) for name in (found() if callable(found) else found)]
            return None if all(name in (f"Column_{i}", str(i)) for i, name in enumerate(names)) else names
    return None


def feature_count(model: Any) -> int | None:
    count: int | None = model.num_features() if _is(model, "xgboost", "Booster") else None
    return getattr(model, "n_features_in_", count)


def _is(model: Any, module: str, name: str) -> bool:
    return isinstance(model, getattr(sys.modules.get(module), name, ()))


def _categorical(frame: Any) -> Any:
    from pandas.api.types import is_string_dtype

    return frame.astype({name: "category" for name, kind in frame.dtypes.items() if is_string_dtype(kind)})


def _forward(network: Any, frame: Any) -> Array:
    """Without dropout or gradients. A column of lists, such as an embedding, gives an input for each entry."""
    torch = sys.modules["torch"]
    matrix = np.column_stack([np.stack(cells.array) if cells.dtype == object else cells for _, cells in frame.items()])
    like = next((weights for weights in network.parameters() if weights.is_floating_point()), torch.zeros(0))
    modes = {layer: layer.training for layer in network.modules()}
    network.eval()
    try:
        with torch.no_grad():
            outputs = [network(rows.to(like)).cpu() for rows in torch.tensor(matrix).split(_NETWORK_BATCH)]
    finally:
        for layer, training in modes.items():
            layer.training = training
    found = torch.cat(outputs)
    return np.asarray((found.float() if found.dtype == torch.bfloat16 else found).numpy())
