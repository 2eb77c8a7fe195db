"""The parts of the policy that say what a classifier's outputs mean, and how they become decisions."""

from typing import Annotated, Any, Literal

from pydantic import Discriminator, Field, Tag

from gate.policy.values import Label, Names, Probability, Section


class Top(Section):
    top: Probability
    """The share of the rows that are predicted positive."""


class FalsePositiveRate(Section):
    fpr: Probability
    """The share of the negative rows that are predicted positive."""


def _form(value: Any) -> str:
    """The tags are in brackets, so that they read as no key in an error's path."""
    if isinstance(value, Section):
        value = value.model_dump()
    if not isinstance(value, dict):
        return "(number)"
    return "(top)" if "top" in value else "(fpr)" if "fpr" in value else "(by model)"


_Number = Annotated[Probability, Tag("(number)")]
_Top = Annotated[Top, Tag("(top)")]
_Rate = Annotated[FalsePositiveRate, Tag("(fpr)")]
_ByModel = Annotated[dict[str, Probability], Field(min_length=1), Tag("(by model)")]
Threshold = Annotated[_Number | _Top | _Rate | _ByModel, Discriminator(_form)]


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
