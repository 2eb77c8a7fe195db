"""Calling the user's models."""

from typing import Any

import numpy as np

from gate.objects import Array


def predict(model: Any, features: Any) -> Array:
    """One number for each row of a pandas DataFrame, from a fitted model or a function."""
    return np.asarray(model.predict(features) if hasattr(model, "predict") else model(features))
