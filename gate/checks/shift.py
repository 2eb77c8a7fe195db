"""Shift: can the features tell the training rows from the evaluation rows?"""

from typing import Annotated

from pydantic import PlainSerializer

from gate.checks.base import Check, Evidence, Measurement, UndefinedError
from gate.checks.error_model import AdversarialRule, ShareOrCount
from gate.core.problems import without_secrets


class ShiftRule(AdversarialRule):
    train: Annotated[str, PlainSerializer(without_secrets, return_type=str)] | None = None
    """The training table. --train overrides it."""
    export: ShareOrCount = 0.1
    """How many of the training rows that are most like the evaluation rows to write out: a share, or a number."""


def _measure(evidence: Evidence, rule: ShiftRule) -> Measurement:
    from gate.checks.adversarial.training import compare

    train = rule.train if evidence.inputs["train"] is None else evidence.inputs["train"]
    if train is None:
        raise UndefinedError("it needs the training table. Name it with --train, or with `train:` in the rule")
    sample = evidence.sample.uniform()
    shift = compare(train, evidence.inputs["engine"], sample, evidence.layout, rule.features(evidence), rule.export)
    found = shift.classifier.measurement(attachment=shift)
    found.details["not_in_training"] = shift.absent
    return found


CHECKS = [
    Check(
        "shift",
        "ROC-AUC of training against evaluation rows",
        ShiftRule,
        _measure,
        features=True,
        inputs=["train", "engine"],
        advice="Retrain on fresher data, or validate on the exported training rows that are most like these.",
        baseline="unused",
    )
]
