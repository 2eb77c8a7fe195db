"""Which columns of a forecast hold the series, the time and the cutoff."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from gate.data.names import Finder
from gate.inputs.usual import TABULAR, place_of, usual_columns
from gate.policy.load import Loaded

SERIES = "unique_id"
HORIZON = "horizon"
_FURTHER_NAMES = {"target": ("y", "y_test"), "prediction": ("yhat",)}
_BOUND = r"(?:-(lo|hi)-(\d{1,2}(?:\.\d+)?)|_(lower|upper))"


@dataclass(frozen=True)
class Axes:
    series: tuple[str, ...]
    """The columns that together name a series. A table of one series needs none."""
    time: str
    cutoff: str | None
    """The last time that the model had seen."""
    horizon: str | None = None
    """The table's own column of horizons."""

    @property
    def key(self) -> list[str]:
        """What tells one forecast from another."""
        return [*self.series, self.time, *filter(None, [self.cutoff or self.horizon])]


def find_axes(loaded: Loaded, finder: Finder) -> Axes | None:
    """None unless the policy asks for a forecast, or names no task and the columns have Nixtla's or Prophet's names."""
    task, columns = loaded.policy.task, loaded.policy.columns
    if task not in (None, "forecast"):
        return None

    def column(role: str, stated: str | None, usual: str) -> str | None:
        return finder.find(stated, place_of(role, loaded)) if stated else finder.first([usual])

    series = tuple(filter(None, (column("series", name, SERIES) for name in columns.series or [""])))
    cutoff = column("cutoff", columns.cutoff, "cutoff")
    if not is_asked_for(loaded) and not (finder.first(["ds"]) and (series or cutoff)):
        return None
    if (time := column("time", columns.time, "ds")) is None:
        finder.problems.append(
            "Which column holds the time that each forecast is for? Name it in the policy, as in "
            "`columns: {series: sku, time: date, cutoff: origin}`."
        )
    finder.done()
    return Axes(series, str(time), cutoff, finder.first([HORIZON]))


def is_asked_for(loaded: Loaded) -> bool:
    policy = loaded.policy
    return policy.task == "forecast" or bool(policy.columns.series or policy.columns.cutoff or policy.season)


def with_forecast_names(loaded: Loaded, finder: Finder) -> Loaded:
    """Forecasting libraries have names of their own for the target and the prediction."""
    found = {
        role: finder.first(names)
        for role, names in _FURTHER_NAMES.items()
        if not getattr(loaded.policy.columns, role) and not usual_columns(role, TABULAR, loaded, finder)
    }
    return loaded.with_columns(**found)


def bounds_of(point: str, columns: Iterable[str], interval: float | None) -> dict[str, float | None]:
    """The bounds beside a point forecast, each with its level as a quantile, or None where nothing gives one."""
    pattern, found = re.compile(re.escape(point.removesuffix("-median")) + _BOUND), dict[str, float | None]()
    for match in filter(None, map(pattern.fullmatch, columns)):
        covered = float(match[2]) / 100 if match[2] else interval
        side = -1 if (match[1] or match[3]).startswith("lo") else 1
        found[match[0]] = round(0.5 + side * covered / 2, 10) if covered else None
    return found
