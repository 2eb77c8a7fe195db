"""Binary and multiclass models, from probabilities or from labels alone."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from gate.core.objects import Array, Errors
from gate.data.matrices import matrix
from gate.data.values import numbers
from gate.inputs.labels import Matcher, coded, is_among
from gate.tasks.base import MISSING_TARGET, Fault, Task, is_missing
from gate.tasks.classification.digest import Digest, digest_of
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

    def outputs(self, model: str, frame: pl.DataFrame) -> Array | None:
        return None if self.saved[model].form == "digest" else self.read(model, frame)

    def read(self, model: str, frame: pl.DataFrame) -> Array:
        """The probability of each class, or else the predicted class in a single column."""
        if (saved := self.saved[model]).form == "labels":
            return coded(frame[saved.columns[0]], self.codes)[:, None]
        if saved.form == "digest":
            return saved.digest(frame).label.astype(np.int16)[:, None]
        return saved.probabilities(frame, len(self.classes))

    def errors(self, model: str, frame: pl.DataFrame, shared: Mapping[str, Array]) -> Errors:
        saved, target = self.saved[model], shared["target"]
        if saved.form == "digest":
            return self._with_loss(target, self._of_top_class(target, saved.digest(frame)))
        errors = self.errors_of(model, self.read(model, frame), shared)
        return errors | {"confidence": np.clip(numbers(frame[saved.confidence]), 0, 1)} if saved.confidence else errors

    def errors_of(self, model: str, outputs: Array, shared: Mapping[str, Array]) -> Errors:
        target = shared["target"]
        if outputs.shape[1] == 1:
            return self._with_loss(target, {"label": outputs[:, 0]})
        if self.positive is not None:
            return self._with_loss(
                target, self._of_positive(target, outputs, self.positive, self.saved[model].threshold)
            )
        digest = digest_of(outputs, target, ranks=bool(self.top))
        whole = {"probabilities": outputs / digest.total[:, None]} if self.every_probability else {}
        return self._with_loss(target, self._of_top_class(target, digest) | whole)

    def _of_positive(self, target: Array, scores: Array, positive: int, threshold: float) -> Errors:
        """The prediction is the positive class's probability."""
        chances = normalised(scores)
        prediction, outcome = chances[:, positive], target == positive
        true = np.where(outcome, prediction, chances[:, 1 - positive])
        return {
            "label": ((prediction > threshold) == positive).astype(np.int16),
            "prediction": prediction,
            "error": outcome - prediction,
            "brier": (1 - true) ** 2,
            "log_loss": _log_loss(true),
            "probabilities": chances,
        }

    def _of_top_class(self, target: Array, digest: Digest) -> Errors:
        """The prediction is the confidence in the top class."""
        true, prediction = (np.clip(part / digest.total, 0, 1) for part in (digest.own, digest.highest))
        return {
            "label": digest.label.astype(np.int16),
            "prediction": prediction,
            "error": (digest.label == target) - prediction,
            "brier": np.abs(digest.squares / digest.total**2 - 2 * true + 1),
            "log_loss": _log_loss(true),
            **{f"top {k}": digest.ahead < k for k in self.top},
        }

    def _with_loss(self, target: Array, errors: Errors) -> Errors:
        label, chance = errors["label"], errors.get("prediction")
        right = label == target
        if self.kind == "labels":
            prediction = np.ones(len(target)) if self.positive is None else (label == self.positive) * 1.0
            outcome = right if self.positive is None else target == self.positive
            errors = {"label": label, "prediction": prediction, "error": outcome - prediction}
            if chance is not None:  # this model has probabilities, and another has none
                errors["confidence"] = np.where(prediction, chance, 1 - chance)
        loss = 1.0 - right if self.loss == "zero_one" else errors[self.loss]
        return errors | {"accuracy": right, "loss": loss, "residual": np.copysign(loss, errors["error"]) + 0.0}

    def shown(self, frame: pl.DataFrame, errors: Mapping[str, Errors]) -> list[pl.Series]:
        """A model with a score for each class is shown as its top class, and that class's probability."""
        shown = [frame[self.target]]
        for role, model in zip(("prediction", "baseline"), errors, strict=False):
            saved = self.saved[model]
            if len(saved.places) > 1:
                highest = saved.digest(frame).highest if saved.form == "digest" else self.read(model, frame).max(axis=1)
                shown.append(pl.Series(role, self.classes, pl.String).gather(errors[model]["label"]))
                shown.append(pl.Series(f"{role}_probability", highest))
            else:
                shown.append(
                    pl.Series(saved.columns[0], matrix(frame, saved.columns, 1)[:, 0])
                    if saved.width
                    else frame[saved.columns[0]]
                )
                shown += [frame[saved.confidence]] if saved.confidence else []
        return shown


def normalised(scores: Array) -> Array:
    """Two classes' probabilities, which may have been rounded."""
    chances: Array = np.clip(scores / np.add(scores[:, 0], scores[:, 1], dtype=float)[:, None], 0, 1)
    return chances


def _log_loss(true: Array) -> Array:
    loss: Array = 0.0 - np.log(np.maximum(true, _TINY))
    return loss
