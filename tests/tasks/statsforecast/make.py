"""Made the files beside it: a real backtest by statsforecast of simulated sales, and utilsforecast's metrics of it.

Those libraries pin an older pandas, so run it in an environment of their own. metrics.json names their versions.
"""

import json
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
from statsforecast import StatsForecast
from statsforecast.models import AutoETS, SeasonalNaive
from utilsforecast import losses
from utilsforecast.data import generate_series
from utilsforecast.evaluation import evaluate

FOLDER, MODELS = Path(__file__).parent, ["AutoETS", "SeasonalNaive"]

history = generate_series(8, min_length=40, max_length=60, equal_ends=True, seed=1)
history["unique_id"] = "item " + history.unique_id.astype(str)
rng = np.random.default_rng(1)
history["y"] = rng.poisson((1 + history.y) * 2.0 ** history.unique_id.str[-1].astype(int)).astype(float)
library = StatsForecast([AutoETS(season_length=7), SeasonalNaive(season_length=7)], freq="D")
backtest = library.cross_validation(df=history, h=5, step_size=3, n_windows=3, level=[80])
backtest = backtest.drop(index=backtest.index[[3, 4, 20, 47]])  # so that the windows differ in length
metrics = [partial(losses.mase, seasonality=7), partial(losses.rmsse, seasonality=7), losses.smape]
by_window = evaluate(backtest, metrics, MODELS, history).groupby("metric")[MODELS].mean()
pooled = backtest.drop(columns="cutoff").assign(unique_id="all")
overall = evaluate(pooled, [losses.mae, losses.wape, losses.coverage], MODELS, level=[80]).set_index("metric")[MODELS]
saved = {name: row.tolist() for table in (by_window, overall) for name, row in table.iterrows()}
versions = {name: version(name) for name in ("statsforecast", "utilsforecast")}
(FOLDER / "metrics.json").write_text(json.dumps({"versions": versions, "metrics": saved}, indent=1) + "\n")
backtest.to_parquet(FOLDER / "backtest.parquet", index=False)
history.to_parquet(FOLDER / "history.parquet", index=False)
