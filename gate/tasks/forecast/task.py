"""A forecast is a regression whose errors are in units of each series' own scale."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from gate.core.objects import Array, Errors
from gate.core.wording import listing
from gate.data.values import numbers
from gate.inputs.series import Axes
from gate.tasks.base import Fault
from gate.tasks.forecast.columns import BASIS, FLAW, PAST, REPEATED, SCALE, SIZE, SQUARED_SCALE, UNPLACED, WINDOW
from gate.tasks.forecast.scales import Basis
from gate.tasks.regression.task import Regression

_DIVISORS = {"absolute": "scale", "pinball": "scale", "squared": "squared_scale"}
"""A percentage and a deviance allow for a series' size by themselves."""


@dataclass(frozen=True, kw_only=True)
class Forecast(Regression):
    axes: Axes
    series: str | None
    """The one column that names a series. A table of one series has none."""
    horizon: str
    usual_scale: float
    """The median series' scale, which a series of zeros takes ..."""
    usual_share: float
    """... and its scale as a share of its level, which a constant series takes. Zero if no series has a scale."""
    of_quantiles: bool
    """Whether the user asked for quantiles, which have a default policy of their own. Intervals have not."""

    @property
    def default_policy(self) -> str:
        return "quantile" if self.of_quantiles else "forecast"

    @property
    def columns(self) -> list[str]:
        return [*super().columns, SCALE, SQUARED_SCALE, SIZE, BASIS, WINDOW, FLAW]

    def faults(self, frame: pl.DataFrame) -> Iterator[Fault]:
        yield from super().faults(frame)
        axes, flaw = self.axes, frame[FLAW].to_numpy()
        yield Fault(f"One of {listing(axes.key)} is empty", "Give every forecast its place.", flaw == UNPLACED)
        yield Fault(
            f"Another row has the same {listing(axes.key)}",
            "Remove the copies, or name all that tells forecasts apart in columns.series and columns.cutoff. "
            "If this is no backtest, say --task regression.",
            flaw == REPEATED,
        )
        yield Fault(
            f"'{axes.time}' is before '{axes.cutoff}'",
            "The model had seen those targets. Keep only the rows after each cutoff.",
            flaw == PAST,
        )

    def shared(self, frame: pl.DataFrame) -> dict[str, Array]:
        scale, squared, basis = numbers(frame[SCALE]), numbers(frame[SQUARED_SCALE]), frame[BASIS].to_numpy()
        if (flat := basis >= Basis.LEVEL).any():
            stand_in = scale * self.usual_share
            scale = np.where(flat, np.where(stand_in > 0, stand_in, self.usual_scale), scale)
            squared = np.where(flat, scale**2, squared)
        if not (size := numbers(frame[SIZE])).all():
            size = np.where(size > 0, size, scale / (self.usual_share or 1))
        scales = {"scale": scale, "squared_scale": squared, "size": size}
        return super().shared(frame) | scales | {"window": frame[WINDOW].to_numpy()}

    def errors_of(self, model: str, outputs: Array, shared: Mapping[str, Array]) -> Errors:
        """The signed error is a share of the series' size. A spike in the table raises the scale far more than that,
        so over the scale a centred forecast would seem too high.
        """
        errors = super().errors_of(model, outputs, shared)
        if self.loss != "percentage":
            errors["error"] = errors["error"] / shared["size"]
        if divisor := _DIVISORS.get(self.loss):
            errors |= {name: errors[name] / shared[divisor] for name in ("loss", "residual")}
        return errors
