"""What the report and the samples show of a forecast."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from statsmodels.tsa.stattools import acf

import gate
from gate.explain.forecast_plots import autocorrelation


def test_the_autocorrelation_is_statsmodels_and_stays_within_a_series():
    errors = np.random.default_rng(0).normal(size=60).cumsum()
    assert autocorrelation(errors, np.zeros(60), 5) == pytest.approx(acf(errors, nlags=5)[1:])
    assert autocorrelation(np.tile(errors, 2), np.repeat([0, 1], 60), 5) == pytest.approx(acf(errors, nlags=5)[1:])


@pytest.mark.slow
@pytest.mark.parametrize("series", [1, 8])
def test_the_plots_and_the_series_hold_the_tables_figures(series):
    rng, (name, cutoff, step) = np.random.default_rng(0), np.indices((series, 3, 10)).reshape(3, -1)
    day, start = cutoff * 5 + step + 1, pd.Timestamp("2025-01-01")
    y = 10.0 * (name + 1) + day % 2
    table = pd.DataFrame({"unique_id": [f"<shop {one}>" for one in name], "y": y})
    table = table.assign(ds=start + pd.to_timedelta(day, "D"), cutoff=start + pd.to_timedelta(cutoff * 5, "D"))
    table = table.assign(baseline=y + rng.normal(size=len(y)), prediction=y + (step + 1) * (name == series - 1))
    result = gate.check(table if series > 1 else table.drop(columns="unique_id"), mlflow=False)
    plots = {plot["name"]: plot for plot in json.loads(Path("gate-report/aggregates.json").read_text())["plots"]}
    assert {"loss-by-horizon", "loss-by-cutoff", "autocorrelation", "series-1"} <= plots.keys()
    assert plots["loss-by-horizon"]["panels"][0]["marks"][0]["y"] == pytest.approx(np.arange(1, 11) / series)
    actual, candidate, _ = plots["series-1"]["panels"][0]["marks"]
    assert np.subtract(candidate["y"], actual["y"]).tolist() == [*range(1, 6), *range(1, 6), *range(1, 11)]
    if series > 1:
        regressed = pd.read_csv(Path("gate-report", result.samples["regressed-series"]))
        assert regressed[["unique_id", "rows", "loss"]].to_numpy().tolist() == [["<shop 7>", 30, 5.5]]
        assert "<shop 7>" not in Path("gate-report/report.html").read_text(encoding="utf-8")
        assert "shop 7" not in Path("gate-report/summary.md").read_text(encoding="utf-8")
