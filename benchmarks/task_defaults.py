"""How often the default policies of ranking, masks, attention, text and scores block an equal and a worse model.

Each task's example writes two equally good models once. A trial draws objects from them, and a coin decides for
each object which model is the candidate. A worse candidate gets the worse of the two on 65% of the objects.
Run: python benchmarks/task_defaults.py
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
from gate.core.result import Result
from gate.data.table import LocalTable
from gate.engine.findings import findings
from gate.engine.measuring import measure
from gate.engine.plan import make_plan
from gate.policy.load import load
from gate.tasks import prepare
from gate.tasks.base import Prepared, Task
from gate.tasks.scored import Scored

EXAMPLES = Path(__file__).parent.parent / "examples"
CASES = {
    "ranking": ("ranking", {}),
    "ranking, sparse": ("ranking", {"items": 200, "skill": 0.4}),
    "segmentation": ("segmentation", {}),
    "attention": ("attention", {}),
    "text": ("text", {}),
    "custom": ("custom", {}),
    "custom, 0 or 1": ("custom", {"longest": 1}),
}


def trial(prepared: Prepared, request: Request, objects: int, seed: int, worse: float) -> Result:
    """`worse` is the chance that the candidate gets an object's worse value."""
    frame, task = prepared.table.collect(prepared.table.schema.names()).sample(objects, seed=seed), prepared.task
    plan = make_plan(prepared, request)
    heads = pl.Series((np.random.default_rng(seed).random(objects) < worse) == (plan.layout.objects(frame).rise > 0))
    new, old = (
        [*task.models[model], *task.arrays[model].values()] if isinstance(task, Scored) else _of_text(task, model)
        for model in task.models
    )
    partners = dict(zip(new + old, old + new, strict=True))
    frame = frame.with_columns(frame[name].zip_with(heads, frame[other]) for name, other in partners.items())
    return findings(plan, measure(LocalTable.of("trial", frame), plan, request))


def _of_text(task: Task, model: str) -> list[str]:
    return replace(task, models={model: task.models[model]}).columns


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    options = parser.parse_args()
    for case in options.cases:
        example, settings = CASES[case]
        with tempfile.TemporaryDirectory() as folder:
            keywords = runpy.run_path(EXAMPLES / f"{example}.py")["write"](
                Path(folder), 2400, changed=False, **settings
            )
            request = replace(Request(**keywords), out=None, report=False)
            prepared = prepare(request, load(request, RULES))
        for objects in (100, 2000):
            for worse, trials in ((0.5, options.trials), (0.65, options.trials // 5)):
                results = [trial(prepared, request, objects, seed, worse) for seed in range(1000, 1000 + trials)]
                rise = np.mean([result.mean_loss / result.baseline_mean_loss - 1 for result in results])
                causes = Counter(c.check for result in results for c in result.checks if c.status in ("fail", "error"))
                blocked = sum(not result.passed for result in results)
                print(
                    f"{case}, {objects:,} objects, loss {rise:+.0%}: {blocked} of {trials} blocked",
                    dict(causes),
                    flush=True,
                )


if __name__ == "__main__":
    main()
