"""Ranks several candidates, and picks the best of those that pass."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from gate.core.objects import Comparison
from gate.core.result import Candidate, Lead, Leaderboard, Result, candidate_folder, rounded
from gate.core.wording import p_figure, percent, shorten
from gate.data.table import Table
from gate.stats.moments import Moments, Sums, add_up
from gate.stats.selection import Gap, gap, pick, relative_change
from gate.tasks.layout import Layout

_BY_VERDICT = ("pass", "fail", "error")


def with_leaderboard(results: Mapping[str, Result], table: Table, layouts: Sequence[Layout]) -> tuple[str, Result]:
    """The name and result of the winner, or else of the best that failed."""
    names = list(results)
    losses, harms = _moments(table, layouts)
    passing = [model for model, name in enumerate(names) if results[name].passed]
    winner = pick(passing, losses, harms) if passing else None
    candidates = [_entry(name, results[name], model, losses, harms) for model, name in enumerate(names)]
    won = None if winner is None else names[winner]
    candidates.sort(key=lambda entry: (entry.name != won, _BY_VERDICT.index(entry.verdict), entry.mean_loss))
    first = results[candidates[0].name]
    lead, message = (None, "") if winner is None else _lead(winner, passing, names, losses)
    board = Leaderboard(
        winner=won, message=message, lead=lead, baseline_mean_loss=first.baseline_mean_loss, candidates=candidates
    )
    return candidates[0].name, first.model_copy(update={"leaderboard": board})


def _moments(table: Table, layouts: Sequence[Layout]) -> tuple[Moments, Moments | None]:
    """Of the candidates' losses followed by the baseline's, and of the candidates' harm."""
    # Dependence that was found for any candidate counts for the gaps between them all.
    design = next((layout for layout in layouts if layout.is_grouped), layouts[0])
    alone = [replace(layout, comparison=Comparison(layout.comparison.candidate)) for layout in layouts]
    columns = list(dict.fromkeys(name for layout in layouts for name in layout.core))
    sums: list[Sums] = table.fold(columns, partial(_sums, design, alone), _merged)
    return sums[0].moments(), sums[1].moments() if sums[1:] else None


def _sums(design: Layout, candidates: Sequence[Layout], batch: pl.DataFrame) -> list[Sums]:
    if (frame := design.judged(batch)).is_empty():
        return []
    objects, losses = design.objects(frame), [layout.objects(frame).candidate["loss"] for layout in candidates]
    if objects.baseline is None:
        return [add_up(losses, objects)]
    old = objects.baseline["loss"]
    return [add_up([*losses, old], objects), add_up([np.maximum(loss - old, 0) for loss in losses], objects)]


def _merged(left: list[Sums], right: list[Sums]) -> list[Sums]:
    return [ours + theirs for ours, theirs in zip(left, right, strict=True)] if left and right else left or right


def _entry(name: str, result: Result, model: int, losses: Moments, harms: Moments | None) -> Candidate:
    figures: dict[str, Any] = {"mean_loss": result.mean_loss}
    if harms and (baseline := result.baseline_mean_loss):
        change, interval = relative_change(losses, model, -1, len(harms.mean))
        figures |= {"change": change, "change_interval": interval, "harm": harms.mean[model] / baseline}
    return Candidate(
        name=name,
        verdict=result.verdict,
        blocked_by=list(dict.fromkeys(check.check for check in result.checks if check.status in ("fail", "error"))),
        folder=candidate_folder(name),
        result=result,
        **rounded(figures),
    )


def _lead(winner: int, passing: Sequence[int], names: Sequence[str], losses: Moments) -> tuple[Lead | None, str]:
    """The winner's lead over the passing candidate that comes closest, and in words how sure its win is."""
    count, lead, sentences = len(names), None, []
    if len(losses.mean) > count:
        sentences.append(_sentence(gap(losses, -1, winner, count), "the baseline's", losses.mean[-1]))
    if gaps := {model: gap(losses, model, winner, count) for model in passing if model != winner}:
        closest = min(gaps, key=lambda model: (gaps[model].size >= 0, -gaps[model].p_value, gaps[model].size))
        lead = Lead(over=names[closest], **rounded(asdict(gaps[closest])))
        sentences.append(_sentence(gaps[closest], f"that of '{shorten(lead.over)}'", losses.mean[closest]))
    elif count > 1:
        sentences.append("No other candidate passes.")
    if lead and lead.size < 0:
        sentences.append("It wins because it spreads its gain more evenly: it does less harm.")
    if count > 1 and (lead or len(losses.mean) > count):
        sentences.append(f"P-values and intervals allow for picking among {count}.")
    return lead, " ".join(sentences)


def _sentence(ahead: Gap, other: str, loss: float) -> str:
    if ahead.size == 0 or loss == 0:
        return f"Its loss is {'above' if ahead.size else 'the same as'} {other}."
    if ahead.size < 0:
        return f"Its loss is {percent(-ahead.size / loss)} above {other}."
    sureness = "beyond chance" if ahead.sure else "which could be chance"
    return f"Its loss is {percent(ahead.size / loss)} below {other}, {sureness} ({p_figure(ahead.p_value)})."
