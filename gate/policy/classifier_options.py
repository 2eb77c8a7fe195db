"""The parts of the policy that say what a classifier's outputs mean, and how they become decisions."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, TypeAdapter

from gate.policy.values import Label, Names, Probability, Section


class Top(Section):
    top: Probability
    """The share of the rows that are predicted positive."""


class FalsePositiveRate(Section):
    fpr: Probability
    """The share of the negative rows that are predicted positive."""


_Forms = Probability | Top | FalsePositiveRate | dict[str, Probability]


def _threshold(value: Any) -> Any:
    """Only the form that was meant is tried, so that a mistake gets one message and not four."""
    if not isinstance(value, dict) or not value:
        return TypeAdapter(Probability).validate_python(value)
    form: Any = Top if "top" in value else FalsePositiveRate if "fpr" in value else dict[str, Probability]
    return TypeAdapter(form).validate_python(value)


Threshold = Annotated[_Forms, BeforeValidator(_threshold)]


class ClassifierOptions(Section):
    positive: Label | None = None
    """The label that a binary model's one score column is the probability of."""
    threshold: Threshold | None = None
    """A binary model predicts the positive label above this probability: a number, {top: 1%}, {fpr: 1%}, or a number
    for each model, as {candidate: 0.3, baseline: 0.1}. Default: a fitted model's own, else 0.5."""
    outputs: Literal["probabilities", "logits"] | None = None
    """What the models' scores are. Default: probabilities."""
    classes: Names | None = None
    """The classes in the order of the models' outputs, or a JSON file with `id2label`."""
    ignore: Names | None = None
    """Rows whose target is one of these labels, such as -100 for padding, are left out."""
