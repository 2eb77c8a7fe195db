"""Finds the causes of a regression: the simplest repairs that remove it on held-out rows."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from gate.core.objects import Array
from gate.core.result import Cause, rounded
from gate.core.wording import shorten
from gate.explain.diagnosis import repairs
from gate.explain.diagnosis.features import Response, responses, restored
from gate.explain.diagnosis.repairs import Fit, Repair
from gate.explain.diagnosis.rows import Rows, cross_fitted
from gate.stats.curves import roc_auc

_FEWEST_ROWS = 10
_LEAST_RISE, _LARGE_RISE = 0.02, 0.15  # of the baseline's loss
_WORKS = 0.6  # the share of the rise that a simple repair must remove ...
_HELPS = 0.4  # ... and a feature's, which cannot put back all that the candidate never saw
_COMPLETE = 0.9
_STANDS_OUT = 3.0  # how many times further from the baseline a broken slice is than the other rows
_CHANGED, _LOST = 0.05, 0.3  # of `Response.change` and `Response.strength`
_CLOSER, _CLOSER_IN_SLICE, _FAR_CLOSER = 0.9, 0.75, 0.55  # of the distance that a simpler repair leaves


@dataclass(frozen=True)
class Region:
    """A regressed slice, or the whole table."""

    where: Mapping[str, Any]
    description: str
    rows: Array
    parts: Sequence["Region"] = ()
    """One for each category of a slice that joins several, since each may have a cause of its own."""


@dataclass(frozen=True)
class Suspect:
    """A feature that the models themselves or the training table point to."""

    feature: str
    evidence: str
    """A sentence."""
    rows: Array | None = None
    """Where its values are wrong, unless that is everywhere."""


@dataclass(frozen=True)
class _Trial:
    """A repair, and what it did to rows that it was not fitted on."""

    repair: Repair
    outputs: Array
    explains: float
    distance: float
    """How far the candidate still is from the baseline."""


def find_causes(table: Rows, slices: Sequence[Region] = (), suspects: Sequence[Suspect] = ()) -> list[Cause]:
    """Each cause is undone before the next is sought, so that a symptom of one is not reported as another."""
    # A slice may be a single group, so the halves are of rows. No repair here is fitted to the targets.
    table = replace(table, shared=table.shared | {"fold": np.arange(len(table)) % 2 == 0})
    everywhere = Region({}, "", np.ones(len(table), bool))
    found: list[tuple[float, Cause]] = []

    def undo(region: Region, trial: _Trial | None) -> None:
        nonlocal table
        if trial and not any((cause.kind, cause.where) == (trial.repair.kind, region.where) for _, cause in found):
            outputs = table.candidate.copy()
            outputs[region.rows] = trial.outputs
            before, table = table, replace(table, candidate=outputs)
            cause = _cause(trial, region, before.take(region.rows), suspects)
            found.append((table.mean(before.loss - table.loss), cause))

    for suspect in suspects:
        undo(everywhere, _bad_inputs(table, suspect))
    general = _general(table, slices, {suspect.feature for suspect in suspects if suspect.rows is None})
    undo(everywhere, general)
    # A feature's repair is partial, and what it leaves would pass for other causes.
    if general is None or general.repair.kind != "feature":
        for region in slices:
            whole = _local(table, region.rows)
            # Where its categories have different causes, the column that holds them would pass for the one cause.
            is_mixed = region.parts and (whole is None or whole.repair.feature in region.where)
            for part in region.parts if is_mixed else [region]:
                undo(part, _local(table, part.rows) if is_mixed else whole)
        if general and has_regressed(table):
            undo(everywhere, _simple(table, table))
    if not found and table.mean(table.rise) > 0:  # a few absurd rows may fail every test of the mean
        undo(everywhere, _working(table, repairs.outliers))
    return [cause for _, cause in sorted(found, key=lambda item: -item[0])]


def has_regressed(rows: Rows, least: float = _LEAST_RISE) -> bool:
    """By more than the reruns differ. A large rise needs no test, which one absurd row would defeat."""
    if len(rows) < _FEWEST_ROWS:
        return False
    rise, usual = rows.mean(rows.rise), rows.mean(rows.baseline_loss)
    noise = max((abs(rows.mean(loss) - usual) for loss in rows.reruns), default=0.0)
    return rise > max(least * usual, noise) and (rise > _LARGE_RISE * usual or rise > 2 * rows.error(rows.rise))


def _stands_out(table: Rows, inside: Array, outside: Array | None = None) -> bool:
    gaps, outside = table.distance(table.candidate, table.baseline), ~inside if outside is None else outside
    return table.mean(gaps * inside) * table.mean(outside) > _STANDS_OUT * table.mean(gaps * outside) * table.mean(
        inside
    )


def _is_broken(table: Rows, inside: Array) -> bool:
    return has_regressed(table.take(inside), _LARGE_RISE) and (bool(inside.all()) or _stands_out(table, inside))


def _bad_inputs(table: Rows, suspect: Suspect) -> _Trial | None:
    if suspect.rows is None or table.mean(table.rise) <= 0 or not _is_broken(table, suspect.rows):
        return None
    outputs = np.where(suspect.rows[:, None], table.baseline, table.candidate)
    finding, suspects = f"fails on unusual values of {shorten(suspect.feature)}", "a change in that feature's source"
    repair = Repair(
        "feature", lambda _: outputs, finding, "Using the baseline for those rows", suspects, suspect.feature
    )
    trial = _tried(table, repair, outputs)
    return trial if trial.explains >= _HELPS else None


def _local(table: Rows, inside: Array) -> _Trial | None:
    """Almost any correction lowers the loss of a broken slice, so it must also bring the slice near the baseline."""
    rows = table.take(inside)
    if not _is_broken(table, inside):
        return None
    near, simple = _FAR_CLOSER * rows.gap, _simple(rows, table)
    if simple and simple.distance < near:
        if simple.explains > _COMPLETE:
            return simple
        near = _FAR_CLOSER * simple.distance
    else:
        simple = None
    feature = _feature(rows, _ranked(rows, ()), _CLOSER_IN_SLICE)
    return feature if feature and feature.distance < near else simple


def _general(table: Rows, slices: Sequence[Region], suspects: Collection[str]) -> _Trial | None:
    """The table's own cause. Slices that stand out may have theirs, so it must show in the other rows too."""
    if not has_regressed(table):
        return None
    outside = np.ones(len(table), bool)
    for region in slices:
        rest = outside & ~region.rows
        if table.mean(rest) >= 0.5 and _stands_out(table, outside & region.rows, rest):
            outside = rest
    others = table.take(outside)
    if outside.all() or _corrects_too(table, others):
        return _likeliest(table, suspects)
    if has_regressed(others):
        simple = _likeliest(others, suspects)
        if simple and simple.repair.kind != "feature":
            return replace(simple, outputs=simple.repair(table))
        if simple or table.mean(table.rise * outside) > 0.2 * table.mean(table.rise):
            return _likeliest(table, suspects)
    # A feature that is lost hurts only the rows with unusual values of it, and those make a slice.
    ranked = _ranked(table, suspects)
    lost = ranked and (ranked[0].strength < _LOST or table.features[ranked[0].feature].name in suspects)
    return _feature(table, ranked) if lost and not _working(table, repairs.constant) else None


def _corrects_too(table: Rows, others: Rows) -> bool:
    """Whether one correction of the whole table works, and brings these rows closer to the baseline as well."""
    trial = _correction(table) if table.kind != "labels" else None  # theirs copies the baseline, so it always would
    return bool(trial and others.mean(others.distance(trial.repair(others), others.baseline)) < _CLOSER * others.gap)


def _likeliest(rows: Rows, suspects: Collection[str]) -> _Trial | None:
    """A broken feature often looks much like an offset or a scale, but those then leave a part of the damage."""
    simple = _simple(rows, rows)
    if simple and simple.repair.kind in ("constant", "shuffled", "outliers") and not suspects:
        return simple
    ranked = _ranked(rows, suspects)
    feature = _feature(rows, ranked)
    if simple is None or feature is None:
        return simple or feature
    gain = (min(feature.explains, 1) - simple.explains) * rows.mean(rows.rise) / rows.mean(rows.baseline_loss)
    lost = ranked[0].strength < _LOST and simple.repair.kind in ("offset", "prior")  # those weaken no response
    is_better = gain > _LARGE_RISE or feature.distance < (_CLOSER if lost else _FAR_CLOSER) * simple.distance
    return feature if is_better or feature.repair.feature in suspects else simple


def _simple(rows: Rows, table: Rows) -> _Trial | None:
    """A fallback and a bad join leave marks of their own, which count for more than a correction that merely helps."""
    if rows.kind == "losses":
        return _working(rows, repairs.outliers)
    found = _working(rows, repairs.constant) or _working(rows, partial(repairs.shuffled, table=table))
    return found or _correction(rows) or _working(rows, repairs.outliers)


def _correction(rows: Rows) -> _Trial | None:
    """It must bring the candidate closer to the baseline, or it only mends a flaw that the two models share."""
    best = None
    for fit in repairs.CORRECTIONS[rows.kind]:
        margin = _FAR_CLOSER if fit is repairs.scale_and_offset else _CLOSER
        if (trial := _working(rows, fit)) and trial.distance < (margin * best.distance if best else _CLOSER * rows.gap):
            best = trial
    return best


def _working(rows: Rows, fit: Fit) -> _Trial | None:
    repair = fit(rows)
    if repair is None or not (trial := _tried(rows, repair, repair(rows))).explains >= _WORKS:
        return None
    if repair.kind not in ("shuffled", "outliers"):  # those fit nothing
        trial = _tried(rows, repair, cross_fitted(rows, fit))
    return trial if trial.explains >= _WORKS else None


def _tried(rows: Rows, repair: Repair, outputs: Array) -> _Trial:
    removed = rows.mean(rows.loss - rows.loss_of(outputs, rows.shared))
    return _Trial(repair, outputs, removed / rows.mean(rows.rise), rows.mean(rows.distance(outputs, rows.baseline)))


def _ranked(rows: Rows, suspects: Collection[str]) -> list[Response]:
    found = responses(rows, suspects) if rows.kind in ("numbers", "probabilities") else []
    return sorted(found, key=lambda one: rows.features[one.feature].name not in suspects or one.change < _CHANGED)


def _feature(rows: Rows, ranked: Sequence[Response], closer: float = _CLOSER) -> _Trial | None:
    """It must do better than the same repair without the feature, which also smooths away plain noise."""
    if not ranked or min(ranked[0].change, ranked[0].share) < _CHANGED:
        return None
    outputs = restored(rows, ranked[0].feature)
    trial = _tried(rows, repairs.response(rows, ranked, outputs), outputs)
    without = rows.mean(rows.distance(restored(rows, None), rows.baseline))
    return trial if trial.explains >= _HELPS and trial.distance < closer * without else None


def _cause(trial: _Trial, region: Region, rows: Rows, suspects: Sequence[Suspect]) -> Cause:
    repair, explains = trial.repair, min(trial.explains, 1.0)
    sentences = [
        f"Where {region.description}, the candidate {repair.finding}."
        if region.where
        else f"The candidate {repair.finding}.",
        *(suspect.evidence for suspect in suspects if suspect.feature == repair.feature),
        *(_ranking(rows) if repair.kind in ("prior", "confidence") and rows.kind == "probabilities" else []),
        f"{repair.action} removes {explains:.0%} of the rise: look for {repair.suspects}.",
    ]
    message = " ".join(sentences)
    return Cause(
        kind=repair.kind, feature=repair.feature, where=dict(region.where), explains=rounded(explains), message=message
    )


def _ranking(rows: Rows) -> list[str]:
    """By the ROC-AUC of the commonest classes, each against the rest."""
    target = rows.shared["target"]
    counts = np.bincount(target)
    classes = [label for label in np.argsort(-counts)[:5] if 0 < counts[label] < len(rows)]
    if not classes:
        return []
    new, old = (
        np.mean([roc_auc(outputs[:, label], target == label, rows.weight)[0] for label in classes])
        for outputs in (rows.candidate, rows.baseline)
    )
    return [f"Its ranking is {'intact' if new > old - 0.02 else 'worse too'} (ROC-AUC {new:.3f} against {old:.3f})."]
