"""A backtest of weekly demand, and then the question that no backtest answers: does demand follow the price?

The new model has the lower error, but its prices were rounded to whole units, so it misses most changes of price.

Run: python examples/forecast.py
"""

from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd

import gate

FOLDER = Path("forecast-example")
STORES, BRANDS, WEEKS, HORIZON, CUTOFFS = 20, 6, 100, 8, 3
RESPONSE = {"response": {"feature": "price", "direction": "decreasing", "change": "5%", "max": "20%"}}


def sales():
    rng = np.random.default_rng(0)
    store, brand, week = (axis.ravel() for axis in np.indices((STORES, BRANDS, WEEKS)))
    size = rng.lognormal(4, 1, (STORES, BRANDS))[store, brand]
    promoted = (rng.random((BRANDS, WEEKS)) < 0.15)[brand, week]
    price = 5 * rng.lognormal(0, 0.1, len(week))
    demand = size * (1 + promoted) * (price / 5) ** -1.2 * (1 + 0.3 * np.sin(week / 13 * 2 * np.pi))
    shared_shock = rng.lognormal(0, 0.05, WEEKS)[week]
    return pd.DataFrame(
        {
            "unique_id": [f"{one}-{other}" for one, other in zip(store, brand, strict=True)],
            "ds": pd.Timestamp("2025-01-05") + pd.to_timedelta(7 * week, "D"),
            "brand": brand,
            "week_of_quarter": week % 13,
            "promoted": promoted.astype(int),
            "price": price,
            "y": rng.poisson(demand * shared_shock),
        }
    )


def old_features(table):
    return table[["promoted", "price"]]


def new_features(table):
    return table[["promoted", "price", "week_of_quarter"]].round()


def fit(history, features):
    """A function from rows to forecasts: each series' mean, times what one model of all series makes of the week."""
    means = history.groupby("unique_id").y.mean()
    settings = {"objective": "poisson", "monotone_constraints": [0, -1, 0][: features(history).shape[1]]}
    rows = lightgbm.Dataset(features(history), history.y / history.unique_id.map(means))
    model = lightgbm.train(settings | {"learning_rate": 0.2, "num_threads": 1, "verbosity": -1}, rows, 40)
    return lambda table: model.predict(features(table)) * table.unique_id.map(means).to_numpy()


def main():
    history, windows = sales(), []
    for left in range(CUTOFFS, 0, -1):
        cutoff = history.ds.max() - pd.Timedelta(weeks=left * HORIZON)
        window = history[(history.ds > cutoff) & (history.ds <= cutoff + pd.Timedelta(weeks=HORIZON))]
        old, new = (fit(history[history.ds <= cutoff], features) for features in (old_features, new_features))
        windows.append(window.assign(cutoff=cutoff, old=old(window), new=new(window)))
    backtest = pd.concat(windows)
    FOLDER.mkdir(exist_ok=True)
    backtest.to_parquet(FOLDER / "backtest.parquet", index=False)
    history.to_parquet(FOLDER / "history.parquet", index=False)

    accuracy = gate.check(backtest, prediction="new", baseline="old", train=history, mlflow=False)
    latest = windows[-1].drop(columns=["old", "new"])
    response = gate.check(latest, model=new, policy={"checks": RESPONSE}, out="gate-report-price", mlflow=False)
    print(f"The backtest:\n{accuracy}\n\nThe response to price:\n{response}")
    return accuracy, response


if __name__ == "__main__":
    main()
