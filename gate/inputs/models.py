"""Calling the user's models: fitted estimators, functions, and models that MLflow has loaded."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gate.core.objects import Array
from gate.core.problems import GateError
from gate.core.wording import listing, shorten
from gate.data.names import folded
from gate.inputs import frameworks
from gate.inputs.signature import as_declared, declared_types


@dataclass(frozen=True)
class Scorer:
    function: Callable[[Any], Any]
    features: Sequence[str] | None = None
    """The columns that the model was fitted on, if it knows their names."""
    width: int | None = None
    """How many there were, if it knows only that."""
    classes: Sequence[str] | None = None
    """The label of each column of probabilities that the function gives."""
    decide: Callable[[Any], Any] | None = None
    """A binary classifier's own labels, which need not be those of the higher probability."""
    name: str = "model"
    optional: Sequence[str] = ()
    """The features that it can do without."""
    text: Sequence[str] = ()
    """The features that it takes as text, however much they look like numbers or dates."""

    def reads(self, columns: Sequence[str]) -> list[str]:
        return list(self._spellings(columns).values())

    def _spellings(self, columns: Sequence[str]) -> dict[str, str]:
        """Each feature as these columns spell it. LightGBM writes spaces as underscores."""
        exact, loose = set(columns), {folded(name).replace(" ", "_"): name for name in columns}
        wanted = columns if self.features is None else self.features
        spelt = {n: n if n in exact else loose.get(folded(n).replace(" ", "_"), n) for n in wanted}
        return {own: name for own, name in spelt.items() if name in exact or own not in self.optional}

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
        if self.features is not None:
            frame = frame.set_axis(list(self._spellings(wanted)), axis=1)
        found = called(self.function, frame)
        if np.shape(found)[:1] != (len(frame),):
            raise GateError(
                f"The model gave the shape {np.shape(found)} for {len(frame):,} rows. Give one row for each."
            )
        return found


def called(function: Callable[[Any], Any], frame: Any) -> Any:
    try:
        return function(frame)
    except GateError:
        raise
    except (Exception, SystemExit) as error:
        cause = shorten(str(error).rpartition("Error: ")[2], 500)  # MLflow quotes the rows first, and then says why
        raise GateError(f"The model failed on the table ({type(error).__name__}).", private=[cause]) from error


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
    if not callable(function := frameworks.scoring_function(model)):
        raise GateError(f"A {type(model).__name__} is no model. Give a fitted model, a function or an MLflow URI.")
    scorer = Scorer(function, frameworks.feature_names(model))
    if hasattr(model, "predict_proba") and hasattr(model, "classes_"):
        decides = len(model.classes_) == 2 and hasattr(model, "predict")
        decide = frameworks.with_categories(model, model.predict) if decides else None
        scorer = replace(scorer, classes=[str(label) for label in model.classes_], decide=decide)
    if not scorer.features and (width := frameworks.feature_count(model)):
        return replace(_fed(scorer, lambda frame: frame.to_numpy()), width=width)
    return scorer


def _fed(scorer: Scorer, convert: Callable[[Any], Any]) -> Scorer:
    decide = scorer.decide
    return replace(
        scorer,
        function=lambda frame: scorer.function(convert(frame)),
        decide=(lambda frame: decide(convert(frame))) if decide else None,
    )


def _logged(model: Any) -> Scorer:
    """MLflow's wrapper gives a classifier's labels, so an estimator inside it is called directly."""
    schema = model.metadata.get_input_schema()
    names = [str(name) for name in schema.input_names()] if schema and schema.has_input_names() else None
    scorer = Scorer(model.predict, names, optional=schema.optional_input_names() if names else ())
    if schema and schema.is_tensor_spec() and not names:
        scorer = _fed(scorer, lambda frame: frame.to_numpy(schema.numpy_types()[0]))
    with suppress(NotImplementedError):
        raw = model.get_raw_model()
        if hasattr(raw, "get_params") or frameworks.feature_names(raw):
            inner = scorer_of(raw)
            scorer = replace(inner, features=inner.features or names)
    types = declared_types(schema)
    text = [name for name, kind in types.items() if kind == "string"]
    return replace(_fed(scorer, lambda frame: as_declared(frame, types)), text=text)
