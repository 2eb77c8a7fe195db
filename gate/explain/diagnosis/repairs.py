"""Simple repairs. Each is fitted so that the candidate comes close to the baseline, and says what it undoes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from gate.core.objects import Array
from gate.core.result import CauseKind
from gate.core.wording import figure, percent, shorten
from gate.data.privacy import class_name
from gate.explain.diagnosis.features import Response
from gate.explain.diagnosis.rows import Change, Outputs, Rows
from gate.stats.calibration import best_power, prior_factors, reweighted, sharpened

_FEWEST_TIED = 5
_ABSURD, _MOST_ABSURD = 10, 0.02
_LOPSIDED = 4
_MOST_OUTPUTS = 10


@dataclass(frozen=True)
class Repair:
    """Its words read: "The candidate {finding}. {action} removes 96% of the rise: look for {suspects}."."""

    kind: CauseKind
    change: Change
    finding: str
    action: str
    suspects: str
    feature: str | None = None

    def __call__(self, rows: Rows) -> Array:
        return self.change(rows)


Fit = Callable[[Rows], Repair | None]


def median(values: Array, weight: Array) -> float:
    order = np.argsort(values)
    below = np.cumsum(weight[order])
    return float(values[order[np.searchsorted(below, below[-1] / 2)]])


def offset(rows: Rows) -> Repair:
    shift = median((rows.candidate - rows.baseline).mean(axis=1), rows.weight)
    return Repair(
        "offset",
        lambda new: new.candidate - shift,
        f"is {figure(abs(shift), 3)} {'above' if shift > 0 else 'below'} the baseline",
        "Subtracting that" if shift > 0 else "Adding that",
        "a changed intercept, a shift in the training target, or an amount that is added twice or not at all",
    )


def scale(rows: Rows) -> Repair | None:
    """The factor with the least absolute error, which is a weighted median of the ratios."""
    new, old = rows.candidate.mean(axis=1), rows.baseline.mean(axis=1)
    factor = median(new / np.where(old == 0, 1, old), rows.weight * np.abs(old))
    if factor == 0:
        return None
    finding = f"is {figure(factor, 3)} times the baseline"
    return Repair("scale", lambda new: new.candidate / factor, finding, "Dividing by that", "a unit or a transform")


def scale_and_offset(rows: Rows) -> Repair | None:
    """As between degrees Celsius and Fahrenheit, or for a target that was standardised."""
    new, old = rows.candidate.mean(axis=1), rows.baseline.mean(axis=1)
    new, deviation = new - median(new, rows.weight), old - median(old, rows.weight)
    factor = median(new / np.where(deviation == 0, 1, deviation), rows.weight * np.abs(deviation))
    shift = median(rows.candidate.mean(axis=1) - factor * old, rows.weight)
    if factor == 0:
        return None
    return Repair(
        "scale",
        lambda new: (new.candidate - shift) / factor,
        f"is {figure(factor, 3)} times the baseline, {'plus' if shift > 0 else 'minus'} {figure(abs(shift), 3)}",
        "Undoing that",
        "a unit, or a scaling of the target that is not inverted",
    )


_INVERSES: Mapping[str, Callable[[Array], Array]] = {
    "logarithm": np.exp,
    "logarithm (log1p)": np.expm1,
    "logarithm (log10)": lambda values: 10**values,
    "square root": np.square,
    "exponential": np.log,
}


def transform(rows: Rows) -> Repair | None:
    gaps = {name: rows.mean(rows.distance(undo(rows.candidate), rows.baseline)) for name, undo in _INVERSES.items()}
    name = min(gaps, key=lambda name: np.nan_to_num(gaps[name], nan=np.inf))
    return Repair(
        "scale",
        lambda new: _INVERSES[name](new.candidate),
        f"is the {name} of the baseline",
        "Inverting that",
        "a transform of the target that is not inverted, or is inverted twice",
    )


def prior(rows: Rows) -> Repair:
    factors = prior_factors(rows.candidate, rows.baseline, rows.weight)
    new, old = (rows.weight @ outputs / rows.weight.sum() for outputs in (rows.candidate, rows.baseline))
    favoured = int((new - old).argmax())
    return Repair(
        "prior",
        lambda new: reweighted(new.candidate, factors),
        f"leans to the class {class_name(rows.classes, favoured)}, with a mean probability of {percent(new[favoured])} "
        f"against the baseline's {percent(old[favoured])}",
        "Correcting the class prior",
        "class weights or downsampling that are not corrected for",
    )


def confidence(rows: Rows) -> Repair | None:
    power = best_power(rows.candidate, rows.baseline, rows.weight)
    if power < 0.02:  # that erases the candidate's scores, so they are wrong and not merely too sure
        return None
    return Repair(
        "confidence",
        lambda new: sharpened(new.candidate, power),
        f"is too {'sure' if power < 1 else 'unsure'}: its log-odds are {figure(1 / power, 2)} times the baseline's",
        "Temperature scaling",
        "overfitting, a lost calibration step or a changed temperature"
        if power < 1
        else "too much regularisation, label smoothing, or a softmax that is applied twice",
    )


def swapped(rows: Rows) -> Repair | None:
    """The probabilities of two classes, each in the other's column."""
    if len(rows.classes) != 2:
        return None
    finding, suspects = "gives each class the other's probability", "a changed order or coding of the classes"
    return Repair("scale", lambda new: new.candidate[:, ::-1], finding, "Swapping them", suspects)


def leaning(rows: Rows) -> Repair | None:
    """For labels: far more rows moved to one class than away from it."""
    new, old = rows.candidate[:, 0].astype(int), rows.baseline[:, 0].astype(int)
    gained, lost = (np.bincount(labels, rows.weight * (new != old), len(rows.classes)) for labels in (new, old))
    favoured = int((gained - lost).argmax())
    if gained[favoured] < _LOPSIDED * lost[favoured]:
        return None
    return Repair(
        "prior",
        _baseline_where(lambda new: new.candidate[:, 0] == favoured),
        f"leans to the class {class_name(rows.classes, favoured)}, giving it to {percent(rows.mean(new == favoured))} "
        f"of the rows against the baseline's {percent(rows.mean(old == favoured))}",
        "Undoing the moves to that class",
        "a changed threshold, class weights or downsampling",
    )


def constant(rows: Rows) -> Repair | None:
    """The one output whose rows lost most, if the baseline tells those rows apart."""
    places, counts = np.unique(_identities(rows.candidate), return_inverse=True, return_counts=True)[1:]
    damage = np.bincount(places, rows.weight * rows.rise)
    tied = places == np.where(counts >= _FEWEST_TIED, damage, -np.inf).argmax()
    value, share = rows.candidate[tied][0], rows.mean(tied)
    alike = np.unique(_identities(rows.baseline[tied]), return_counts=True)[1].max() / tied.sum()
    if tied.sum() < _FEWEST_TIED or (share < 0.95 if rows.kind == "labels" else alike > 0.8):
        return None
    shown = f"the label {class_name(rows.classes, int(value[0]))}" if rows.kind == "labels" else "one value"
    shown += f", {figure(value[0])}," if rows.kind == "numbers" and len(value) == 1 else ""
    return Repair(
        "constant",
        _baseline_where(lambda new: (new.candidate == value).all(axis=1)),
        f"gives {shown} to {'every row' if tied.all() else f'{percent(share)} of the rows'}",
        "Using the baseline for those rows",
        "a fallback, a default for a failed lookup, or a cap",
    )


def _identities(outputs: Array) -> Array:
    """One number for each row, the same for equal rows."""
    found: Array = (outputs * np.sqrt(np.arange(2, outputs.shape[1] + 2))).sum(axis=1)
    return found


def outliers(rows: Rows) -> Repair | None:
    """A few rows whose loss is many times the baseline's on that row, and on an average row."""
    usual = rows.mean(rows.baseline_loss)

    def absurd(new: Rows) -> Array:
        return new.loss > _ABSURD * np.maximum(new.baseline_loss, usual)

    share = rows.mean(absurd(rows))
    if share > _MOST_ABSURD:
        return None
    return Repair(
        "outliers",
        _baseline_where(absurd),
        f"is absurd on {percent(share)} of the rows, with over {_ABSURD} times the baseline's loss",
        "Using the baseline for those rows",
        "extreme or missing inputs, an overflow or a lost limit in the most regressed rows",
    )


def shuffled(rows: Rows, table: Rows) -> Repair | None:
    """Outputs spread as the baseline's are, here or in the table, but no nearer their own row's than another's."""
    own, other = (rows.distance(rows.candidate, np.roll(rows.baseline, shift, axis=0)) for shift in (0, 1))
    count = rows.weight.sum() ** 2 / (rows.weight @ rows.weight)
    nearer = np.average(np.sign(other - own), weights=rows.weight * np.roll(rows.weight, 1))
    if abs(nearer) > 0.08 * rows.mean(other != own) + 2 / np.sqrt(count):
        return None
    if min(_kolmogorov(rows, source) for source in (rows, table)) > 0.12 + 1.1 / np.sqrt(count):
        return None
    return Repair(
        "shuffled",
        lambda new: new.baseline,
        "gives plausible values that are unrelated to the baseline's for the same rows",
        "Using the baseline for those rows",
        "a bad join, or rows that were sorted between the features and the predictions",
    )


def _kolmogorov(rows: Rows, source: Rows) -> float:
    """The largest gap between the distributions of the candidate here and the baseline there."""
    steps, gaps = np.append(rows.weight / rows.weight.sum(), -source.weight / source.weight.sum()), []
    for column in np.argsort(-source.baseline.std(axis=0))[:_MOST_OUTPUTS]:
        places = np.unique(np.append(rows.candidate[:, column], source.baseline[:, column]), return_inverse=True)[1]
        gaps.append(np.abs(np.bincount(places, steps).cumsum()).max())
    return float(np.mean(gaps))


def response(rows: Rows, ranked: Sequence[Response], outputs: Array) -> Repair:
    """`outputs` have the baseline's response to the first of these features."""
    first, names = ranked[0], [rows.features[one.feature].name for one in ranked]
    if first.strength < 0.2:
        finding, suspects = "no longer responds to {}", "that feature arriving empty, constant or out of range"
    else:
        times = f" ({figure(first.strength, 2)} times as strongly)" * (not 0.8 < first.strength < 1.25)
        finding, suspects = "responds differently to {}" + times, "a changed unit, coding or source of that feature"
    if len(set(names[:2])) > 1 and ranked[1].suspicion > first.suspicion / 3:
        suspects += f", or else {shorten(names[1])}"
    action = "Restoring the baseline's response"
    return Repair("feature", lambda _: outputs, finding.format(shorten(names[0])), action, suspects, names[0])


def _baseline_where(chosen: Callable[[Rows], Array]) -> Change:
    """Where the candidate's own answer is lost, the baseline's stands in for it."""
    return lambda rows: np.where(chosen(rows)[:, None], rows.baseline, rows.candidate)


CORRECTIONS: Mapping[Outputs, Sequence[Fit]] = {
    "numbers": (offset, scale, transform, scale_and_offset),
    "probabilities": (prior, confidence, swapped),
    "labels": (leaning,),
    "losses": (),
}
"""The repairs that change every row in the same way, simplest first."""
