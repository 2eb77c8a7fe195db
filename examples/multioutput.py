"""A model of parcels that got better at their mass, and worse at their depth. Run: python examples/multioutput.py"""

from pathlib import Path

import numpy as np
import polars as pl

import gate

rng, rows = np.random.default_rng(0), 3000
table = {"id": np.arange(rows), "carrier": rng.choice(["air", "rail", "road"], rows)}
for output, typical, change in (("mass", 2000, 0.6), ("width", 30, 0.9), ("depth", 10, 1.3)):
    true = typical * rng.lognormal(0, 0.3, rows)
    table[f"y_{output}"] = true
    table[f"new_{output}"] = true + 0.05 * typical * change * rng.normal(size=rows)
    table[f"old_{output}"] = true + 0.05 * typical * rng.normal(size=rows)

Path("multioutput-example").mkdir(exist_ok=True)
pl.DataFrame(table).write_csv("multioutput-example/parcels.csv")
print(gate.check("multioutput-example/parcels.csv", target="y_*", prediction="new_*", baseline="old_*", mlflow=False))
