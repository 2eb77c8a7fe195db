"""Forecasts: a backtest of many series, with one row for each series, cutoff and time."""
