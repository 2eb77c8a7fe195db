"""What drives the errors: the error models of the worst and the most regressed rows, and that of `shift`."""

from collections.abc import Mapping

from gate.checks.adversarial.classifier import Classifier, fit
from gate.checks.adversarial.errors import WHICH, error_dataset
from gate.checks.base import UndefinedError
from gate.checks.error_model import FIELDS, TOP
from gate.core.result import Result
from gate.engine.measuring import Measured
from gate.explain.aggregates import Driver, Drivers

_MOST_FEATURES = 6


def _ruled(measured: Measured) -> dict[str, Classifier]:
    """By `worst`, `regressed` and `shift`, from the first rule of each."""
    found = [(rule.of, classifier) for rule, classifier in measured.attachments("error_model")]
    return dict(reversed(found + [("shift", shift.classifier) for _, shift in measured.attachments("shift")]))


def fitted(measured: Measured) -> tuple[dict[str, Classifier], dict[str, str]]:
    """Also fits the error models that no rule did, and says why where one cannot be fitted."""
    assert measured.sample is not None
    classifiers, obstacles, layout = _ruled(measured), {}, measured.scan.layout
    for which in WHICH[: layout.models]:
        try:
            if which not in classifiers:
                classifiers[which] = fit(error_dataset(measured.sample, layout, layout.features, which, TOP))
        except UndefinedError as error:
            obstacles[str(which)] = str(error)
    return classifiers, obstacles


def recorded(result: Result, classifiers: Mapping[str, Classifier]) -> Result:
    models = {field: classifiers[key].record() for key, field in FIELDS.items() if key in classifiers}
    return result.model_copy(update=models)


def summarised(classifiers: Mapping[str, Classifier], obstacles: Mapping[str, str]) -> dict[str, Drivers]:
    found = {key: Drivers(obstacle) for key, obstacle in obstacles.items()}
    for key, classifier in classifiers.items():
        leading = [
            d for d in classifier.significant[:_MOST_FEATURES] if d.value * 20 >= classifier.importances[0].value
        ]
        found[key] = Drivers(
            strength="clear" if classifier.is_clear else "faint" if classifier.significant else "none",
            auc=float(classifier.auc.value),
            held_out=classifier.held_out,
            features=[Driver(d.name, d.value, d.direction, d.shares) for d in leading],
        )
    return found
