"""Seeded tables, and short ways to judge them."""

import numpy as np
import pandas as pd

import gate


def regression_table(rows=2000, seed=0, scale=1.0, broken=1.0):
    """Two equally good models, unless the candidate's errors are scaled: everywhere, or in the region `north`."""
    rng = np.random.default_rng(seed)
    size, region = rng.uniform(0, 10, rows), rng.choice(["north", *"abcdefghi"], rows)
    target = 50 + 3 * size + rng.normal(size=rows)
    shared = target - 50 - 3 * size
    old, new = (shared + 0.25 * rng.normal(size=rows) for _ in range(2))
    new = new * scale * np.where(region == "north", broken, 1)
    columns = {"id": np.arange(rows), "target": target, "prediction": target - new, "baseline": target - old}
    return pd.DataFrame(columns | {"size": size, "region": region, "noise": rng.normal(size=rows)})


def classification_table(rows=3000, seed=0, classes=2, sharpen=1.0):
    """Two calibrated models as `new_*` and `old_*`, and as labels; for two classes also as one score each."""
    rng = np.random.default_rng(seed)
    logits = rng.normal(0, 1.2, (rows, classes))
    table = pd.DataFrame(
        {"target": (logits + rng.gumbel(size=logits.shape)).argmax(axis=1), "x": rng.normal(size=rows)}
    )
    for name, role, factor in (("new", "prediction", sharpen), ("old", "baseline", 1.0)):
        odds = np.exp(factor * (logits + rng.normal(0, 0.1, logits.shape)))
        probabilities = odds / odds.sum(axis=1, keepdims=True)
        table[[f"{name}_{label}" for label in range(classes)]] = probabilities
        table[f"label_{name}"] = probabilities.argmax(axis=1)
        if classes == 2:
            table[role] = probabilities[:, 1]
    return table


def delta_table(path, **properties):
    """A real one, by delta-rs. Of the 300 rows that its files began with, 250 are left, and some were rewritten."""
    from deltalake import DeltaTable, write_deltalake

    write_deltalake(path, regression_table(300), partition_by=["region"], configuration=properties)
    table = DeltaTable(path)
    table.delete("id < 50")
    table.update({"size": "1"}, predicate="id > 250")
    return table


def judge(table, checks=None, /, **policy):
    """The result for a policy given as keywords, with no files written. Keywords of `gate.check` may be among them."""
    flags = ("target", "prediction", "baseline", "baseline_from", "allow_no_baseline", "id", "out")
    options = {"out": None} | {key: policy.pop(key) for key in flags if key in policy}
    policy |= {} if checks is None else {"checks": checks}
    return gate.check(table, policy=policy or None, mlflow=False, report=False, **options)


def measure(table, check, rule, /, **policy):
    """The outcome of one rule."""
    (outcome,) = judge(table, {check: rule}, **policy).checks
    return outcome


def pipeline(seed, rows=6000, runs=2, wander=0.5):
    """Each run's error has a smooth part of its own, as a network's has. The runs are equally good."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (rows, 4))
    truth = 10 * x.sum(axis=1)
    table = pd.DataFrame(x, columns=list("abcd")).assign(target=truth + 0.5 * rng.normal(size=rows))
    for name in ["prediction", "baseline", *(f"rerun_{i}" for i in range(runs - 2))]:
        waves = np.cos(x @ rng.normal(0, 2.5, (4, 12)) + rng.uniform(0, 7, 12)).sum(axis=1)
        table[name] = truth + wander * (waves - waves.mean()) / waves.std()
    return table
