"""The probability above which each binary model predicts the positive label."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from gate.core.objects import BASELINE, CANDIDATE, RERUN, Array
from gate.core.problems import GateError
from gate.core.wording import figure, listing, percent, suggestion
from gate.data.names import Finder
from gate.data.table import Table
from gate.data.values import numbers
from gate.inputs.roles import Roles
from gate.policy.classifier_options import FalsePositiveRate, Top
from gate.policy.load import Loaded
from gate.tasks.classification.task import Classification, normalised

_SHIFTS = (42, 21, 0)
"""The bits of a probability, read as an integer, are in its order. Each pass settles 21 more of the threshold's."""
_UNSPENT = 0.1

Tally = tuple[Array, Array]
"""Distinct values in rising order, and the weight of the rows that hold each."""


@dataclass(frozen=True)
class Cutoff:
    """The lowest threshold that leaves no more than a given share of the weight above it."""

    threshold: float
    above: float
    tied: float
    """The shares above the threshold, and on it."""


def with_thresholds(task: Classification, table: Table, roles: Roles, loaded: Loaded) -> Classification:
    """The policy's threshold, else a fitted model's own."""
    stated, notes = loaded.policy.threshold, list(task.notes)
    scored = [name for name, saved in task.saved.items() if saved.form != "labels"]
    if stated is None:
        return _with_own(task, roles.thresholds)
    if task.positive is None or not scored:
        if isinstance(stated, float) and (stated == 0.5 or task.name != "binary" or not scored):
            return task
        need = "a positive label: give --positive" if task.name == "binary" and scored else "a binary model's scores"
        raise GateError(f"{loaded.at('threshold')}this threshold needs {need}.")
    if isinstance(stated, float):
        found = dict.fromkeys(scored, stated)
    elif isinstance(stated, dict):
        found = _by_model(stated, scored, task, loaded)
    else:
        found = _by_share(stated, scored, task, table, loaded, notes)
    saved = {name: replace(output, threshold=found.get(name, 0.5)) for name, output in task.saved.items()}
    return replace(task, saved=saved, notes=notes)


def _with_own(task: Classification, own: Mapping[str, tuple[str, float]]) -> Classification:
    """A fitted model predicts its label at the threshold too, and the gate only above it."""
    if task.name != "binary" or not own:
        return task
    positive = task.class_index(next(iter(own.values()))[0]) if task.positive is None else task.positive
    saved, notes = dict(task.saved), list(task.notes)
    for name, (label, start) in own.items():
        threshold = float(np.nextafter(start, -1)) if task.class_index(label) == positive else 1 - start
        saved[name] = replace(saved[name], threshold=threshold)
        notes.append(f"The {name} is judged at its own threshold: it predicts '{label}' from {figure(start)}.")
    lacking = {check: need for check, need in task.lacking.items() if check not in ("cost", "bias")}
    return replace(task, positive=positive, saved=saved, notes=notes, lacking=lacking)


def _by_model(stated: Mapping[str, float], scored: list[str], task: Classification, loaded: Loaded) -> dict[str, float]:
    """Reruns share the baseline's, and `candidate` serves every candidate that has none under its own name."""
    valid = list(dict.fromkeys([CANDIDATE, BASELINE, *task.models]))
    for key in stated.keys() - valid:
        raise GateError(f"{loaded.at('threshold')}there is no model '{key}'. {suggestion(key, [*valid, 'top', 'fpr'])}")
    roles = {name: BASELINE if name == BASELINE or name.startswith(RERUN) else CANDIDATE for name in scored}
    if absent := [role for name, role in roles.items() if name not in stated and role not in stated]:
        raise GateError(f"{loaded.at('threshold')}the {absent[0]} has no threshold. Give one for each model.")
    return {name: stated[name if name in stated else role] for name, role in roles.items()}


def _by_share(
    stated: Top | FalsePositiveRate,
    scored: list[str],
    task: Classification,
    table: Table,
    loaded: Loaded,
    notes: list[str],
) -> dict[str, float]:
    """Rows with equal scores are never split: where they would overrun the share, none of them is positive."""
    if len(scored) < len(task.models):
        raise GateError(f"{loaded.at('threshold')}a share needs every model's scores, and one gives only labels.")
    finder, positive = Finder(table.name, table.schema.names()), task.positive or 0
    weight = finder.find(name, loaded.at("columns", "weight")) if (name := loaded.policy.columns.weight) else None
    finder.done()
    share, of = (stated.top, "rows") if isinstance(stated, Top) else (stated.fpr, "negative rows")

    def read(batch: pl.DataFrame) -> tuple[list[Array], Array]:
        target = task.shared(batch)["target"]
        counts = (target >= 0) & (isinstance(stated, Top) | (target != positive))
        with np.errstate(all="ignore"):  # the scan refuses faulty rows later
            chances = [normalised(task.read(model, batch))[:, positive] for model in scored]
        return chances, np.nan_to_num(numbers(batch[weight]) * counts).clip(0) if weight else counts * 1.0

    found = dict(zip(scored, cutoffs(table, [*task.columns, *filter(None, [weight])], read, share), strict=True))
    # A baseline that cannot spend its share finds too few positives, and any candidate would beat it.
    if (old := found.get(BASELINE)) and old.above < (1 - _UNSPENT) * share and old.tied > _UNSPENT * share:
        raise GateError(
            f"{loaded.at('threshold')}the baseline cannot flag {percent(share)} of the {of}: its scores allow only "
            f"{percent(old.above)} or {percent(old.above + old.tied)}. "
            "Give a share that it can, or a number for each model."
        )
    each = [f"{figure(cut.threshold)} for the {name} ({percent(cut.above)})" for name, cut in found.items()]
    notes.append(f"To flag at most {percent(share)} of the {of}, the threshold is {listing(each)}.")
    return {name: cut.threshold for name, cut in found.items()}


def cutoffs(
    table: Table, columns: list[str], read: Callable[[pl.DataFrame], tuple[list[Array], Array]], share: float
) -> list[Cutoff]:
    """Exact weighted quantiles in three passes and bounded memory, by radix selection.

    `read` gives a batch's probabilities under each model, and its weights.
    """
    prefixes: dict[int, int] = {}
    above: dict[int, float] = {}
    tied: dict[int, float] = {}
    total: dict[int, float] = {}
    for shift in _SHIFTS:

        def tally(batch: pl.DataFrame, shift: int = shift, known: Mapping[int, int] = dict(prefixes)) -> list[Tally]:
            chances, weights = read(batch)
            found = []
            for model, chance in enumerate(chances):
                bits = (np.nan_to_num(chance) + 0.0).view(np.int64) >> shift
                rows = (weights > 0) & (bits >> 21 == known.get(model, 0))
                found.append(_tallied(bits[rows], weights[rows]))
            return found

        tallies = table.fold(
            columns, tally, lambda a, b: [_tallied(*map(np.append, x, y)) for x, y in zip(a, b, strict=True)]
        )
        for model, (values, weights) in enumerate(tallies):
            if not len(values):
                return [Cutoff(0.5, share, 0.0)] * len(tallies)
            whole = total.setdefault(model, weights.sum())
            higher = above.get(model, 0.0) + np.cumsum(weights[::-1])[::-1] - weights
            place = int(np.argmax(higher <= share * whole * (1 + 1e-12)))
            prefixes[model], above[model], tied[model] = int(values[place]), higher[place], weights[place]
    return [Cutoff(float(np.int64(prefixes[m]).view(float)), above[m] / total[m], tied[m] / total[m]) for m in prefixes]


def _tallied(values: Array, weights: Array) -> Tally:
    distinct, places = np.unique(values, return_inverse=True)
    return distinct, np.bincount(places, weights, len(distinct))
