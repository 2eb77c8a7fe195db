"""Figures and phrases that every output shares, in the task's own words."""

from gate.core.result import Result, SliceResult, Words
from gate.core.wording import counted, figure, listing, percent, shorten
from gate.policy.where import describe


def objects(count: int, words: Words) -> str:
    """`158 rows`, `1 query`."""
    return f"{count:,} {words.object if count == 1 else words.objects}"


def measure(words: Words) -> str:
    return words.score or "loss"


def score(loss: float, words: Words) -> float:
    return words.best - loss if words.higher_is_better else words.best + loss


def scored(loss: float, words: Words) -> str:
    return (percent if words.percent else figure)(round(score(loss, words), 12) if words.best else loss)


def change(new: float, old: float, words: Words) -> str:
    """From one loss to another, with its sign. What is best at zero changes by a share, and a score by an amount."""
    step = score(new, words) - score(old, words)
    if words.percent:
        amount = f"{figure(abs(step) * 100, 2)} points"
    else:
        amount = figure(abs(step), 3) if words.best or words.higher_is_better or not old else percent(abs(step / old))
    return ("+" if step > 0 else "-" if step < 0 else "") + amount


def setting(result: Result) -> str:
    """What was judged, and by which policy."""
    loss = (result.loss or "").replace("log_loss", "log")
    by = result.words.score or (f"{loss} loss" if loss.isidentifier() else f"loss {loss}")
    versions = {"prediction": result.models.get("candidate"), "baseline": result.models.get("baseline")}
    names = result.columns | {role: uri.removeprefix("models:/") for role, uri in versions.items() if uri}
    roles = {"prediction": "Judged", "baseline": "against", "target": "on"}
    read = " ".join(f"{word} '{shorten(names[role])}'" for role, word in roles.items() if role in names)
    what = f"{objects(result.rows, result.words)}, {result.task}, {by}"
    return f"{read + ': ' if read else ''}{what}. Policy: {result.policy_source}."


def noise(result: Result) -> str:
    """What the tests allowed for besides sampling."""
    found, sentences = result.noise, []
    if found and found.source and found.loss is not None:
        source = f"Measured on {counted(found.reruns, 'rerun')}" if found.reruns else "Estimated from this table"
        effect = f"may raise the mean loss by {percent(found.loss)}" if found.loss > 0 else "explains no rise in loss"
        sentences.append(f"{source}, retraining alone {effect}.")
    if found and found.dependence:
        sentences.append(f"The tests allow for {result.words.objects} that share their {listing(found.dependence)}.")
    return " ".join(sentences)


def slice_name(piece: SliceResult) -> str:
    """Fit for a public log. Results of the first release have no description."""
    return piece.description or describe(piece.where)


def slice_figures(piece: SliceResult, result: Result) -> str:
    """`loss 1,559 against the baseline's 584.1 (+167%), 158 rows`."""
    words, old = result.words, piece.baseline_loss
    against = [] if piece.kind == "regressed" else [f"{scored(result.mean_loss or 0.0, words)} overall"]
    if old is not None:
        against.append(f"the baseline's {scored(old, words)} ({change(piece.loss, old, words)})")
    shift = f"predictions {percent(piece.shift)} of a typical error further off, with " if piece.shift else ""
    figures = f"{measure(words)} {scored(piece.loss, words)} against {' and '.join(against)}"
    return f"{shift}{figures}, {objects(piece.rows, words)}"
