"""Simulates the dip test's null distribution, on uniform samples, and writes gate/stats/dip_quantiles.csv."""

from pathlib import Path

import numpy as np

from gate.stats.dip import dip

SIZES = {8: 20000, 12: 20000, 20: 20000, 50: 20000, 150: 20000, 500: 20000, 2000: 10000, 10000: 5000}
P_VALUES = [0.999, 0.99, 0.95, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.15, 0.1, 0.05, 0.02, 0.01, 0.005, 0.002]

rng = np.random.default_rng(0)
rows = [[0, *P_VALUES]]
for size, draws in SIZES.items():
    dips = [dip(rng.random(size)) * np.sqrt(size) for _ in range(draws)]
    rows.append([size, *np.quantile(dips, 1 - np.array(P_VALUES))])
header = "Made by benchmarks/dip_quantiles.py. First row: p-values. Others: n, then quantiles of sqrt(n) * dip."
np.savetxt(Path(__file__).parents[1] / "gate/stats/dip_quantiles.csv", rows, "%.5g", ",", header=header)
