"""The bounds that lie beside a point forecast: Nixtla's `Model-lo-80`, and Prophet's `yhat_lower`."""

from collections.abc import Collection
from dataclasses import replace

from gate.core.problems import GateError
from gate.core.wording import listing
from gate.inputs.series import bounds_of
from gate.policy.load import Loaded
from gate.tasks.base import chosen_loss
from gate.tasks.regression.task import Regression


def with_intervals(task: Regression, columns: Collection[str], loaded: Loaded) -> Regression:
    """The bounds that every model has become quantiles, with the point forecast as the median. None is a feature."""
    policy = loaded.policy
    bounds = {model: bounds_of(own[0], columns, policy.interval) for model, own in task.models.items() if len(own) == 1}
    written = sorted({column for own in bounds.values() for column in own} - set(task.columns))
    by_level = {model: {level: column for column, level in own.items() if level} for model, own in bounds.items()}
    levels = sorted(set.intersection(*map(set, by_level.values()))) if len(bounds) == len(task.models) else []
    if policy.interval and not levels:
        raise GateError(
            f"{loaded.at('interval')}'interval' is the level of each model's bounds, but not every model has them. "
            "Beside a forecast called yhat, they are called yhat_lower and yhat_upper."
        )
    notes = []
    if levels and task.levels in ([], [0.5]) and not task.lists:
        levels = sorted([*levels, 0.5])
        models = {m: [own.get(level, task.models[m][0]) for level in levels] for m, own in by_level.items()}
        loss = task.loss if policy.loss == task.loss else chosen_loss(loaded, ["pinball"])
        task = replace(task, kind="quantile", levels=levels, models=models, loss=loss)
        notes.append(
            f"The intervals are judged as the quantiles {listing(levels, 9)}, with the forecast as the median."
        )
    if unjudged := [column for column in written if column not in task.columns]:
        unknown = any(own.get(column, 1) is None for own in bounds.values() for column in unjudged)
        reason = "give their level as `interval: 80%`" if unknown else "not every model has those levels"
        notes.append(f"The bounds {listing(unjudged)} are not judged: {reason}.")
    return replace(task, other_outputs=[*task.other_outputs, *unjudged], notes=[*task.notes, *notes])
