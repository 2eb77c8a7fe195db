"""utilsforecast's MASE, RMSSE and sMAPE of two models. usage: forecast_errors.py BACKTEST HISTORY"""

import sys
from functools import partial

import pandas as pd
from utilsforecast.evaluation import evaluate
from utilsforecast.losses import mase, rmsse, smape

backtest, history = map(pd.read_parquet, sys.argv[1:])
metrics = [partial(mase, seasonality=7), partial(rmsse, seasonality=7), smape]
print(evaluate(backtest, metrics, ["new", "old"], history, agg_fn="mean"))
