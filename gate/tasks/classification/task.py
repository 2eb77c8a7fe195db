"""Binary and multiclass models, from probabilities or from labels alone."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from gate.core.objects import Array, Errors
from gate.data.values import numbers
from gate.inputs.labels import Matcher, coded, is_among
from gate.tasks.base import MISSING_TARGET, Fault, Task, is_missing
from gate.tasks.classification.outputs import Output

_TINY = float(np.finfo(float).eps)
"""scikit-learn's floor under a probability, so that an exact zero costs 36 and not infinity."""


@dataclass(frozen=True, kw_only=True)
class Classification(Task):
    target: str
    saved: Mapping[str, Output]
    """How each model's outputs are saved."""
    codes: Mapping[str, int]
    """The class of every label that the table holds."""
    ignore: Sequence[str] = ()
    every_probability: bool = True
    """Whether a rule needs the probabilities of all the classes, and not only of the true and the top one."""
    top: Sequence[int] = ()
    """Each k for which a rule asks whether the true class is among the k most probable."""

    @property
    def columns(self) -> list[str]:
        return [*super().columns, *dict.fromkeys(filter(None, (saved.confidence for saved in self.saved.values())))]

    def class_index(self, label: str) -> int | None:
        index = Matcher(self.classes).index(label)
        return self.codes.get(label) if index is None else index

    def ignored(self, frame: pl.DataFrame) -> Array | None:
        return is_among(frame[self.target], self.ignore) if self.ignore else None

    def faults(self, frame: pl.DataFrame) -> Iterator[Fault]:
        yield Fault(f"'{self.target}' is empty", MISSING_TARGET, is_missing(frame[self.target]))
        for saved in self.saved.values():
            yield from saved.faults(frame)

    def shared(self, frame: pl.DataFrame) -> dict[str, Array]:
        target = coded(frame[self.target], self.codes)
        return {"target": target} if self.positive is None else {"target": target, "positive": target == self.positive}

    def outputs(self, model: str, frame: pl.DataFrame) -> Array:
        if (saved := self.saved[model]).form == "labels":
            return coded(frame[saved.columns[0]], self.codes)[:, None]
        return saved.probabilities(frame, len(self.classes))

    def errors(self, model: str, frame: pl.DataFrame, shared: Mapping[str, Array]) -> Errors:
        errors = self.errors_of(model, self.outputs(model, frame), shared)
        column = self.saved[model].confidence
        return errors | {"confidence": np.clip(numbers(frame[column]), 0, 1)} if column else errors

    def errors_of(self, model: str, outputs: Array, shared: Mapping[str, Array]) -> Errors:
        target, saved = shared["target"], self.saved[model]
        errors = {"label": outputs[:, 0]} if outputs.shape[1] == 1 else self._from_scores(target, outputs, saved)
        right = errors["label"] == target
        if self.kind == "labels":
            prediction = np.ones(len(target)) if self.positive is None else (errors["label"] == self.positive) * 1.0
            outcome = right if self.positive is None else target == self.positive
            errors = {name: errors[name] for name in ("label", "confidence") if name in errors}
            errors |= {"prediction": prediction, "error": outcome - prediction}
        loss = 1.0 - right if self.loss == "zero_one" else errors[self.loss]
        return errors | {"accuracy": right, "loss": loss, "residual": np.copysign(loss, errors["error"]) + 0.0}

    def _from_scores(self, target: Array, scores: Array, saved: Output) -> Errors:
        """The prediction is the positive class's probability, or else the confidence in the top class.

        Rows that were rounded do not quite sum to 1. The matrix may be large, so only what is taken is rescaled.
        """
        total, own = row_sums(scores), scores[np.arange(len(scores)), target]
        true = np.clip(own / total, 0, 1)
        if self.positive is None:
            highest = scores.max(axis=1)
            label = (scores == highest[:, None]).argmax(axis=1)  # argmax across columns would copy them all
            prediction = confidence = np.clip(highest / total, 0, 1)
            squares = np.einsum("ij,ij->i", scores, scores, dtype=float) / total**2
            error, brier = (label == target) - prediction, squares - 2 * true + 1
        else:
            prediction = positive_chance(scores, self.positive)
            alert = prediction > saved.threshold
            label = np.where(alert, self.positive, 1 - self.positive)
            confidence = np.where(alert, prediction, 1 - prediction) if self.kind == "labels" else prediction
            error, brier = (target == self.positive) - prediction, (1 - true) ** 2
        errors = {"label": label.astype(np.int16), "prediction": prediction, "error": error, "brier": np.abs(brier)}
        errors["log_loss"] = 0.0 - np.log(np.maximum(true, _TINY))
        if self.kind == "labels":
            errors["confidence"] = confidence
        if self.top:  # of equal scores the first class wins, as it does for the label
            earlier = np.arange(scores.shape[1]) < target[:, None]
            ahead = ((scores > own[:, None]) | ((scores == own[:, None]) & earlier)).sum(axis=1)
            errors |= {f"top {k}": ahead < k for k in self.top}
        if self.every_probability:
            errors["probabilities"] = scores / total[:, None]
        return errors

    def shown(self, frame: pl.DataFrame, errors: Mapping[str, Errors]) -> list[pl.Series]:
        """A model with a score for each class is shown as its top class, and that class's probability."""
        shown = [frame[self.target]]
        for role, model in zip(("prediction", "baseline"), errors, strict=False):
            saved = self.saved[model]
            if len(saved.places) <= 1:
                shown += [frame[name] for name in (saved.columns[0], saved.confidence) if name]
            else:
                shown.append(pl.Series(role, self.classes, pl.String).gather(errors[model]["label"]))
                shown.append(pl.Series(f"{role}_probability", self.outputs(model, frame).max(axis=1)))
        return shown


def row_sums(scores: Array) -> Array:
    sums: Array = scores.sum(axis=1, dtype=float)
    return sums


def positive_chance(scores: Array, positive: int) -> Array:
    chance: Array = np.clip(scores[:, positive] / row_sums(scores), 0, 1)
    return chance
