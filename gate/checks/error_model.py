"""Error model: can the features tell the worst objects from the rest? If so, the error has a pattern."""

from dataclasses import replace
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from gate.checks.base import Check, Evidence, Measurement
from gate.policy.rule import ShareRule
from gate.policy.values import Names, Size

TOP = 0.1
FIELDS = {"worst": "error_model", "regressed": "regression_model"}
"""Where the result holds each."""


def _share_or_count(value: float) -> float:
    if value in (0, 1) or (value > 1 and not value.is_integer()):
        raise ValueError("expected a share below 100%, such as 10%, or a number of rows, such as 500")
    return value


ShareOrCount = Annotated[Size, AfterValidator(_share_or_count)]


class AdversarialRule(ShareRule):
    ignore: Names = Field(default_factory=list)
    """Features that the classifier must not use."""

    @property
    def columns(self) -> list[str]:
        return list(self.ignore)

    def features(self, evidence: Evidence) -> list[str]:
        ignored = {evidence.layout.named[name] for name in self.ignore}
        return [name for name in evidence.layout.features if name not in ignored]


class ErrorModelRule(AdversarialRule):
    of: Literal["worst", "regressed"] = "worst"
    """Whether objects are ranked by their loss, or by its rise over the baseline's."""
    top: ShareOrCount = TOP
    """How many of them are marked: a share, or a number."""


def _measure(evidence: Evidence, rule: ErrorModelRule) -> Measurement:
    from gate.checks.adversarial.classifier import fit
    from gate.checks.adversarial.errors import error_dataset

    classifier = fit(error_dataset(evidence.sample, evidence.layout, rule.features(evidence), rule.of, rule.top))
    return replace(classifier.measurement(attachment=classifier), result_fields={FIELDS[rule.of]: classifier.record()})


CHECKS = [Check("error_model", "The error model's ROC-AUC", ErrorModelRule, _measure, features=True, baseline="unused")]
