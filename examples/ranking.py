"""A recommender that got better on average, and much worse for new users. Run: python examples/ranking.py"""

from pathlib import Path

import numpy as np
import polars as pl

import gate


def write(folder: Path, users: int = 2000, *, changed: bool = True, items: int = 30, skill: float = 1.0) -> dict:
    """Each user bought one of the items. Returns the keywords of `gate.check`."""
    rng = np.random.default_rng(0)
    orders = np.repeat(rng.geometric(0.1, users) - 1, items)
    bought = np.tile(np.arange(items) == 0, users)
    new_skill = np.where(orders == 0, 0, 1.4 * skill) if changed else skill
    table = {
        "user_id": np.repeat(np.arange(users), items),
        "item_id": np.concatenate([rng.choice(5000, items, replace=False) for _ in range(users)]),
        "relevance": bought,
        "prediction": bought * new_skill + rng.normal(size=len(bought)),
        "baseline": bought * skill + rng.normal(size=len(bought)),
        "orders_so_far": orders,
        "country": np.repeat(rng.choice(["DE", "FR", "NO", "PL"], users), items),
    }
    folder.mkdir(exist_ok=True)
    pl.DataFrame(table).write_parquet(folder / "rankings.parquet")
    return {"data": folder / "rankings.parquet", "task": "ranking"}


if __name__ == "__main__":
    print(gate.check(**write(Path("ranking-example")), mlflow=False))
