"""Calling the user's models: fitted estimators, functions, and models that MLflow has loaded."""

import functools
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gate.core.objects import Array
from gate.core.problems import GateError
from gate.core.wording import listing, shorten
from gate.data.names import folded


@dataclass(frozen=True)
class Scorer:
    function: Callable[[Any], Any]
    features: Sequence[str] | None = None
    """The columns that the model was fitted on, if it knows their names."""
    width: int | None = None
    """How many there were, if it knows only that."""
    classes: Sequence[str] | None = None
    """The label of each column of probabilities that the function gives."""

    def reads(self, columns: Sequence[str]) -> list[str]:
        """The model's features as these columns spell them. LightGBM writes spaces as underscores."""
        if self.features is None:
            return list(columns)
        exact, loose = set(columns), {folded(name).replace(" ", "_"): name for name in columns}
        return [n if n in exact else loose.get(folded(n).replace(" ", "_"), n) for n in self.features]

    def outputs(self, frame: Any) -> Any:
        """What the model gives for a pandas DataFrame: a value, or a row of values, for each row."""
        labels = {str(label): label for label in frame.columns}
        wanted = self.reads(list(labels))
        if absent := [name for name in wanted if name not in labels]:
            raise GateError(f"The model was fitted on {listing(absent)}, which the table's features do not include.")
        if self.width not in (None, len(wanted)):
            raise GateError(
                f"The model was fitted on {self.width} unnamed columns, and the table's features are "
                f"{listing(wanted)}. List the model's own, in order, as columns.features in the policy."
            )
        frame = frame[[labels[name] for name in wanted]]
        try:
            found = self.function(frame if self.features is None else frame.set_axis(self.features, axis=1))
        except GateError:
            raise
        except Exception as error:
            cause = shorten(re.split(r"[\n{]| data '", str(error))[0], 200).rstrip(". ")  # the rest may quote rows
            raise GateError(f"The model failed on the table ({type(error).__name__}: {cause}).") from error
        if np.shape(found)[:1] != (len(frame),):
            raise GateError(
                f"The model gave the shape {np.shape(found)} for {len(frame):,} rows. Give one row for each."
            )
        return found


def predict(model: Any, features: Any, positive: object = None) -> Array:
    """One number for each row of a pandas DataFrame; from a classifier, the probability of the positive class."""
    from gate.inputs.labels import Matcher

    scorer = scorer_of(model)
    found = np.asarray(scorer.outputs(features)).reshape(len(features), -1)
    column = found.shape[1] - 1 if found.shape[1] <= 2 else None
    if scorer.classes and positive is not None:
        column = Matcher(scorer.classes).index(str(positive))
    if column is None:
        raise GateError(f"The model gives {found.shape[1]} numbers for each row. Pass a function that picks one.")
    try:
        return found[:, column].astype(float)
    except ValueError:
        raise GateError("The model gives labels, and numbers are needed. Pass a function that gives scores.") from None


def scorer_of(model: Any) -> Scorer:
    if isinstance(model, Scorer):
        return model
    if hasattr(model, "get_raw_model"):
        return _logged(model)
    classifies = hasattr(model, "predict_proba")
    function = model.predict_proba if classifies else getattr(model, "predict", model)
    if not callable(function):
        raise GateError(f"A {type(model).__name__} is no model. Give a fitted model, a function or an MLflow URI.")
    classes = [str(label) for label in model.classes_] if classifies and hasattr(model, "classes_") else None
    if getattr(getattr(model, "booster_", model), "pandas_categorical", None):
        function = functools.partial(_with_categories, function)
    if names := _feature_names(model):
        return Scorer(function, names, classes=classes)
    if width := getattr(model, "n_features_in_", None):
        return Scorer(lambda frame: function(frame.to_numpy()), width=width, classes=classes)
    return Scorer(function, classes=classes)


def _feature_names(model: Any) -> list[str] | None:
    """As scikit-learn and XGBoost, CatBoost, and LightGBM keep them. The last two make some up for an array."""
    for attribute in ("feature_names_in_", "feature_names_", "feature_name"):
        if (found := getattr(model, attribute, None)) is not None and not isinstance(found, str):
            names = [str(name) for name in (found() if callable(found) else found)]
            return None if all(name in (f"Column_{i}", str(i)) for i, name in enumerate(names)) else names
    return None


def _with_categories(function: Callable[[Any], Any], frame: Any) -> Any:
    """LightGBM refuses text, and most files cannot say that a column was categorical."""
    from pandas.api.types import is_string_dtype

    return function(frame.astype({name: "category" for name, kind in frame.dtypes.items() if is_string_dtype(kind)}))


def _logged(model: Any) -> Scorer:
    """MLflow's wrapper gives a classifier's labels, so an estimator inside it is called directly."""
    schema = model.metadata.get_input_schema()
    names = schema.input_names() if schema and schema.has_input_names() else None
    with suppress(NotImplementedError):
        if hasattr(raw := model.get_raw_model(), "fit") and hasattr(raw, "get_params"):
            inner = scorer_of(raw)
            return replace(inner, features=inner.features or names)
    if schema and schema.is_tensor_spec() and not names:
        return Scorer(lambda frame: model.predict(frame.to_numpy(schema.numpy_types()[0])))
    # A file may hold 3.0 as 3, which MLflow refuses for a column of floats.
    floats = {n: kind for n, kind in zip(names, schema.numpy_types(), strict=True) if kind.kind == "f"} if names else {}
    return Scorer(lambda frame: model.predict(frame.astype(floats)), names)
