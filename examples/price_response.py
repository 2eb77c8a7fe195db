"""Two demand models of almost equal accuracy, one of which cannot be used to set prices.

Boosted trees see each feature through bins. With few bins, a 10% change in price often stays inside one, and the
predicted demand does not move. The `response` check blocks that model, and passes the finely binned one.

Run: python examples/price_response.py
"""

import lightgbm
import numpy as np
import pandas as pd

import gate

FEATURES = ["price", "rival_price", "price_ratio", "weekend", "footfall"]
POLICY = {
    "columns": {"target": "units"},
    "checks": {
        "wape": {"max": "25%"},
        "response": {"feature": "price", "direction": "decreasing", "change": "10%", "max": "20%"},
    },
}


def derive(table):
    """The features that depend on price. The gate calls this again at every step of the sweep."""
    return table.assign(price_ratio=table["price"] / table["rival_price"])


def sales(rows, seed):
    rng = np.random.default_rng(seed)
    price = rng.lognormal(2.5, 0.4, rows)
    table = pd.DataFrame(
        {
            "price": price,
            "rival_price": price * rng.lognormal(0, 0.25, rows),
            "weekend": rng.integers(0, 2, rows),
            "footfall": rng.uniform(0.5, 1.5, rows),
        }
    ).pipe(derive)
    demand = 300 * table.footfall * (1 + 0.4 * table.weekend) * table.price**-0.6 * table.price_ratio**-0.4
    return table.assign(units=demand * rng.lognormal(0, 0.2, rows))


def train(table, bins):
    settings = {"objective": "poisson", "max_bin": bins, "learning_rate": 0.15, "num_threads": 1, "verbosity": -1}
    settings["monotone_constraints"] = [-1, 0, -1, 0, 0]
    return lightgbm.train(settings, lightgbm.Dataset(table[FEATURES], table["units"]), 120)


def main():
    history, held_out, results = sales(10_000, seed=0), sales(3_000, seed=1), {}
    for name, bins in (("coarse", 6), ("fine", 255)):
        model = train(history, bins)
        results[name] = gate.check(
            held_out, policy=POLICY, model=model, derive=derive, out=f"gate-report/{name}", mlflow=False
        )
        print(f"The {name} model, with {bins} bins:\n{results[name]}\n")
    return results


if __name__ == "__main__":
    main()
