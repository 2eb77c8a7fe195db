"""How often the default policies of ranking, segmentation, attention and custom block an equally good model.

Each task's example writes two equally good models once. A trial draws objects from them, and a coin decides for
each object which model is the candidate. Run: python benchmarks/task_defaults.py
"""

import argparse
import runpy
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from gate.checks import RULES
from gate.core.request import Request
from gate.data.table import LocalTable
from gate.engine.findings import findings
from gate.engine.measuring import measure
from gate.engine.plan import make_plan
from gate.policy.load import load
from gate.tasks import prepare
from gate.tasks.base import Prepared

EXAMPLES = Path(__file__).parent.parent / "examples"
CASES = {
    "ranking": ("ranking", {}),
    "ranking, sparse": ("ranking", {"items": 200, "skill": 0.4}),
    "segmentation": ("segmentation", {}),
    "attention": ("attention", {}),
    "custom": ("custom", {}),
    "custom, 0 or 1": ("custom", {"longest": 1}),
}


def trial(prepared: Prepared, request: Request, objects: int, seed: int) -> set[str]:
    """The checks that blocked."""
    frame = prepared.table.collect(prepared.table.schema.names()).sample(objects, seed=seed)
    heads = pl.Series(np.random.default_rng(seed).random(objects) < 0.5)
    task = prepared.task
    new, old = ([*columns, *task.arrays[name].values()] for name, columns in task.models.items())
    partners = dict(zip(new + old, old + new, strict=True))
    frame = frame.with_columns(frame[name].zip_with(heads, frame[other]) for name, other in partners.items())
    plan = make_plan(prepared, request)
    result = findings(plan, measure(LocalTable.of("trial", frame), plan, request))
    return {check.check for check in result.checks if check.status in ("fail", "error")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=500)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    options = parser.parse_args()
    for case in options.cases:
        example, settings = CASES[case]
        with tempfile.TemporaryDirectory() as folder:
            keywords = runpy.run_path(EXAMPLES / f"{example}.py")["write"](
                Path(folder), 6000, changed=False, **settings
            )
            request = replace(Request(**keywords), out=None, report=False)
            prepared = prepare(request, load(request, RULES))
        for objects in (100, 5000):
            blocked = list(filter(None, (trial(prepared, request, objects, seed) for seed in range(options.trials))))
            causes = dict(Counter(check for checks in blocked for check in checks))
            print(f"{case}, {objects:,} objects: {len(blocked)} of {options.trials} blocked {causes or ''}", flush=True)


if __name__ == "__main__":
    main()
