"""Times the gate and utilsforecast on one backtest of 30,000 series, 28 steps and 3 cutoffs, both in pandas.

Run: python benchmarks/forecast_speed.py [PYTHON_WITH_UTILSFORECAST]
"""

import subprocess
import sys
import time
from functools import partial

import numpy as np
import pandas as pd

SERIES, STEPS, CUTOFFS, DAYS_BEFORE, SEASON = 30_000, 28, 3, 112, 7
METRICS = ("mase", "rmsse", "smape")


def tables():
    rng, days = np.random.default_rng(0), DAYS_BEFORE + STEPS * CUTOFFS
    series, day = np.indices((SERIES, days)).reshape(2, -1)
    mean = rng.lognormal(2, 1, SERIES)[series] * (1 + 0.3 * np.sin(day * 2 * np.pi / SEASON))
    names, dates = pd.Index([f"item_{one:05}" for one in range(SERIES)]), pd.date_range("2025-01-01", periods=days)
    history = pd.DataFrame({"unique_id": names[series], "ds": dates[day], "y": rng.poisson(mean).astype(float)})
    late = day >= DAYS_BEFORE
    cutoff = day[late] - (day[late] - DAYS_BEFORE) % STEPS - 1
    new, old = mean[late] * rng.lognormal(0, 0.1, (2, late.sum()))
    return history[late].assign(cutoff=dates[cutoff], new=new, old=old).reset_index(drop=True), history


def with_gate(rules):
    import gate

    def run(backtest, history):
        policy = {"season": SEASON} | ({"checks": dict.fromkeys(METRICS, rules)} if rules else {})
        result = gate.check(backtest, prediction="new", baseline="old", train=history, policy=policy, **quietly)
        return next((check.value for check in result.checks if check.check == "mase"), result.mean_loss)

    quietly = {"report": False, "mlflow": False, "out": "benchmarks/.work/forecast"}
    return run


def with_utilsforecast():
    from utilsforecast.evaluation import evaluate
    from utilsforecast.losses import mase, rmsse, smape

    def run(backtest, history):
        metrics = [partial(mase, seasonality=SEASON), partial(rmsse, seasonality=SEASON), smape]
        found = evaluate(backtest, metrics, ["new", "old"], history, agg_fn="mean")
        return found.query("metric == 'mase'").new.mean()

    return run


RUNS = {
    "gate, the three metrics": partial(with_gate, {"max_increase": "2%", "min_p_value": 0.01}),
    "gate, the default policy": partial(with_gate, None),
    "utilsforecast": with_utilsforecast,
}

if __name__ == "__main__" and sys.argv[1:2] == ["--one"]:
    data, run = tables(), RUNS[sys.argv[2]]()
    wall, cpu = time.perf_counter(), time.process_time()
    value = run(*data)
    print(f"| {sys.argv[2]} | {time.perf_counter() - wall:.1f} | {time.process_time() - cpu:.1f} | {value:.6f} |")
elif __name__ == "__main__":
    from timing import python_with

    theirs = sys.argv[1] if sys.argv[1:] else python_with("utilsforecast", "utilsforecast", "pyarrow")
    print("| Program | Seconds | CPU seconds | MASE |\n|---|---|---|---|", flush=True)
    for name in RUNS:
        subprocess.run([theirs if name == "utilsforecast" else sys.executable, __file__, "--one", name], check=True)
