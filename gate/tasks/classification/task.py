"""Binary and multiclass models, from probabilities or from labels alone."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from gate.core.objects import Array, Errors
from gate.core.wording import listing
from gate.data.values import numbers
from gate.inputs.labels import Matcher, label_texts
from gate.tasks.base import MISSING_PREDICTION, MISSING_TARGET, Fault, Task, is_missing, number_faults

_TINY = float(
    np.finfo(float).eps
)  # scikit-learn's floor under a probability, so an exact zero costs 36 and not infinity
_RANGE_SLACK = 1e-3
_SUM_SLACK = 0.02  # probabilities saved with two decimals


@dataclass(frozen=True, kw_only=True)
class Classification(Task):
    target: str
    scored: Collection[str]
    """The models that give probabilities: one column for the positive class, or one for each class in order."""
    codes: Mapping[str, int]
    """The class of every label that the table holds."""
    threshold: float
    every_probability: bool
    """Whether a rule needs the probabilities of all the classes, and not only of the true and the top one."""

    def class_index(self, label: str) -> int | None:
        return Matcher(self.classes).index(label)

    def faults(self, frame: pl.DataFrame) -> Iterator[Fault]:
        yield Fault(f"'{self.target}' is empty", MISSING_TARGET, is_missing(frame[self.target]))
        for model, columns in self.models.items():
            if model in self.scored:
                yield from _probability_faults(frame, columns)
            else:
                yield Fault(f"'{columns[0]}' is empty", MISSING_PREDICTION, is_missing(frame[columns[0]]))

    def shared(self, frame: pl.DataFrame) -> dict[str, Array]:
        return {"target": self._coded(frame[self.target])}

    def errors(self, model: str, frame: pl.DataFrame, shared: Mapping[str, Array]) -> Errors:
        target, columns = shared["target"], self.models[model]
        if model in self.scored:
            return self._with_loss(target, self._from_scores(target, _matrix(frame, columns)))
        return self._with_loss(target, {"label": self._coded(frame[columns[0]])})

    def _coded(self, column: pl.Series) -> Array:
        values = column.unique()
        codes = pl.Series([self.codes[label] for label in label_texts(values)], dtype=pl.Int16)
        return column.replace_strict(values, codes).to_numpy() if len(column) else codes.to_numpy()

    def _from_scores(self, target: Array, scores: Array) -> Errors:
        """The prediction is the positive class's probability, or else the confidence in the top class."""
        np.clip(scores, 0, 1, out=scores)
        if scores.shape[1] == 1:
            scores = np.column_stack([1 - scores, scores] if self.positive else [scores, 1 - scores])
        else:
            scores /= scores.sum(axis=1, keepdims=True)
        true = np.take_along_axis(scores, target[:, None], axis=1)[:, 0]
        if self.positive is None:
            prediction = scores.max(axis=1)
            label = (scores == prediction[:, None]).argmax(axis=1)  # argmax across columns would copy them all
            error, brier = (label == target) - prediction, np.einsum("ij,ij->i", scores, scores) - 2 * true + 1
        else:
            prediction = scores[:, self.positive]
            label = np.where(prediction > self.threshold, self.positive, 1 - self.positive)
            error, brier = (target == self.positive) - prediction, (1 - true) ** 2
        errors = {"label": label.astype(np.int16), "prediction": prediction, "error": error, "brier": np.abs(brier)}
        errors["log_loss"] = 0.0 - np.log(np.maximum(true, _TINY))
        return errors | {"probabilities": scores} if self.every_probability else errors

    def _with_loss(self, target: Array, errors: Errors) -> Errors:
        right = errors["label"] == target
        if self.kind == "labels":
            prediction = np.ones(len(target)) if self.positive is None else (errors["label"] == self.positive) * 1.0
            outcome = right if self.positive is None else target == self.positive
            errors = {"label": errors["label"], "prediction": prediction, "error": outcome - prediction}
        loss = 1.0 - right if self.loss == "zero_one" else errors[self.loss]
        return errors | {"accuracy": right, "loss": loss, "residual": np.copysign(loss, errors["error"]) + 0.0}

    def shown(self, frame: pl.DataFrame, errors: Mapping[str, Errors]) -> list[pl.Series]:
        """A model with a column for each class is shown as its top class, and that class's probability."""
        shown = [frame[self.target]]
        for role, model in zip(("prediction", "baseline"), errors, strict=False):
            columns = self.models[model]
            if len(columns) == 1:
                shown.append(frame[columns[0]])
            else:
                shown.append(pl.Series(role, self.classes, pl.String).gather(errors[model]["label"]))
                shown.append(pl.Series(f"{role}_probability", _matrix(frame, columns).max(axis=1, initial=0)))
        return shown


def _matrix(frame: pl.DataFrame, columns: Sequence[str]) -> Array:
    matrix = np.empty((len(columns), len(frame)))
    for row, column in zip(matrix, frame[list(columns)], strict=True):
        row[:] = numbers(column)
    return matrix.T


def _probability_faults(frame: pl.DataFrame, columns: Sequence[str]) -> Iterator[Fault]:
    numeric = all(dtype.is_numeric() for dtype in frame[list(columns)].dtypes)
    scores, name = _matrix(frame, columns) if numeric else None, f"'{listing(columns, 3)}'"
    if scores is None or not np.isfinite(scores.sum()):
        for column in columns:
            yield from number_faults(frame[column], MISSING_PREDICTION)
    scores = _matrix(frame, columns) if scores is None else scores
    outside = (scores.min(axis=1) < -_RANGE_SLACK) | (scores.max(axis=1) > 1 + _RANGE_SLACK)
    yield Fault(
        f"{name} should hold probabilities, but is outside 0 to 1",
        "Logits need a sigmoid or softmax first, and percentages a division by 100.",
        outside,
    )
    if len(columns) > 1:
        yield Fault(
            f"The probabilities in {name} do not sum to 1",
            "See that the pattern matches one column for each class and no other, and that these are not logits.",
            (np.abs(scores.sum(axis=1) - 1) > _SUM_SLACK) & ~outside,
        )
