"""Which columns of a forecast hold the series, the time and the cutoff."""

from dataclasses import dataclass

from gate.data.names import Finder
from gate.inputs.usual import TABULAR, place_of, usual_columns
from gate.policy.load import Loaded

SERIES = "unique_id"
HORIZON = "horizon"
_FURTHER_NAMES = {"target": ("y", "y_test"), "prediction": ("yhat",)}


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
