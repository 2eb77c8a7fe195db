"""Writes the tutorial's three tables of simulated deliveries into the current folder."""

import numpy as np
import pandas as pd


def deliveries(rows, seed):
    rng = np.random.default_rng(seed)
    depot = rng.choice(np.arange(1, 9), rows, p=[0.2, 0.16, 0.16, 0.14, 0.12, 0.1, 0.04, 0.08])
    distance, stops, hour = rng.uniform(1, 20, rows), rng.integers(0, 7, rows), rng.integers(6, 22, rows)
    minutes_per_km = (1.8 + 0.1 * (depot % 4)) * np.where(np.isin(hour, [8, 9, 17, 18]), 1.5, 1)
    minutes = 5 + minutes_per_km * distance + 3 * stops + rng.normal(0, 3, rows)
    return pd.DataFrame({"depot": depot, "distance": distance, "stops": stops, "hour": hour, "minutes": minutes})


last_year, this_year, evaluation = deliveries(500, 1), deliveries(20_000, 2), deliveries(4000, 3)
this_year.loc[this_year.depot == 7, "distance"] /= 1.609  # the fault: one depot's export is in miles
for name, table in {"last_year": last_year, "this_year": this_year, "evaluation": evaluation}.items():
    table.round(1).to_csv(f"{name}.csv", index=False)
