"""Times ranking and segmentation from file to verdict, beside the tools that a team would use instead.

    python -m venv rivals && rivals/bin/pip install ranx pytrec-eval-terrier pillow scikit-learn
    python benchmarks/tasks.py --rivals rivals/bin/python

Each contestant is a new process that reads two models' files and prints the candidate's mean. They run in turn.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image, ImageDraw

PYTREC_EVAL = """
import pytrec_eval
from scipy.stats import ttest_rel
judge = pytrec_eval.RelevanceEvaluator(pytrec_eval.parse_qrel(open("qrels")), {"ndcg_cut.10", "map", "recip_rank"})
new, old = (judge.evaluate(pytrec_eval.parse_run(open(name))) for name in ("new.run", "old.run"))
new, old = ([run[query]["ndcg_cut_10"] for query in sorted(run)] for run in (new, old))
ttest_rel(new, old)
print(sum(new) / len(new))
"""
RANX = """
from ranx import Qrels, Run, evaluate
from scipy.stats import ttest_rel
qrels, metrics = Qrels.from_file("qrels", kind="trec"), ["ndcg@10", "map", "mrr"]
new, old = (
    evaluate(qrels, Run.from_file(name, kind="trec"), metrics, return_mean=False, make_comparable=True)["ndcg@10"]
    for name in ("new.run", "old.run")
)
ttest_rel(new, old)
print(new.mean())
"""
SCIKIT_LEARN = """
import os
import numpy as np
from PIL import Image
from scipy.stats import ttest_rel
from sklearn.metrics import jaccard_score
scores = []
for name in sorted(os.listdir("truth")):
    truth, *models = (np.asarray(Image.open(f"{folder}/{name}")).ravel() > 128 for folder in ("truth", "new", "old"))
    scores.append([jaccard_score(truth, model) for model in models])
ttest_rel(*np.transpose(scores))
print(np.mean(scores, axis=0)[0])
"""


def write_runs(folder: Path, queries: int, items: int = 100) -> None:
    """Two equally good runs, in the order of their ranks. One item in ten is judged relevant."""
    rng = np.random.default_rng(0)
    query = np.repeat(np.arange(queries), items)
    item = rng.integers(0, 10_000, len(query)) * items + np.tile(np.arange(items), queries)
    relevance = rng.choice(3, len(query), p=[0.9, 0.07, 0.03])
    rows = pl.DataFrame({"query": query, "item": item, "relevance": relevance})
    rows = rows.with_columns(item="d" + pl.col("item").cast(pl.String), zero=0, q0=pl.lit("Q0"), tag=pl.lit("run"))
    judged = rows.filter(pl.col("relevance") > 0).select("query", "zero", "item", "relevance")
    judged.write_csv(folder / "qrels", separator=" ", include_header=False)
    for name in ("new.run", "old.run"):
        run = rows.with_columns(score=relevance + rng.normal(size=len(query))).sort("query", -pl.col("score"))
        run = run.select("query", "q0", "item", pl.int_range(pl.len()) % items + 1, "score", "tag")
        run.write_csv(folder / name, separator=" ", include_header=False, float_precision=6)


def write_masks(folder: Path, images: int, side: int = 512) -> None:
    """A few ellipses on each image, which two equally good models find roughly."""
    rng = np.random.default_rng(0)
    for index in range(images):
        corners = rng.uniform(0, side * 0.7, (rng.integers(1, 5), 2))
        boxes = np.hstack([corners, corners + rng.uniform(50, side * 0.3, corners.shape)])
        for name, spread in (("truth", 0), ("new", 4), ("old", 4)):
            image = Image.new("L", (side, side))
            for box in boxes + rng.normal(0, spread, boxes.shape):
                ImageDraw.Draw(image).ellipse(box.tolist(), 255)
            (folder / name).mkdir(exist_ok=True)
            image.save(folder / name / f"{index:05}.png")


def timed(command: list[str], folder: Path) -> tuple[float, float, float, str]:
    """Seconds on the clock and on the CPU, peak megabytes, and the last line of the output."""
    start = time.perf_counter()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command[0]} failed:\n{output}")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output.split()[-1]


def race(title: str, folder: Path, arguments: list[str], rivals: dict[str, str], options: argparse.Namespace) -> None:
    gate = [sys.executable, "-m", "gate", "check", *arguments, "--no-mlflow"]
    commands = {"gate --no-report": [*gate, "--no-report"], "gate": gate}
    commands |= {name: [options.rivals, "-c", script] for name, script in rivals.items() if options.rivals}
    runs = {name: [] for name in commands}
    for _ in range(options.repeats):
        for name, command in commands.items():
            runs[name].append(timed(command, folder))
    ours = 1 - json.loads((folder / "gate-report/result.json").read_text())["mean_loss"]
    print(f"\n| {title} | Seconds | CPU seconds | Peak MB | Mean |\n|---|---|---|---|---|")
    for name, found in runs.items():
        wall, cpu, memory = (statistics.median(run[index] for run in found) for index in range(3))
        mean = float(found[0][3]) if name in rivals else ours
        print(f"| {name} | {wall:.1f} | {cpu:.1f} | {memory:,.0f} | {mean:.5f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rivals", metavar="PYTHON", help="the interpreter of the rivals' environment")
    parser.add_argument("--queries", type=int, default=100_000, help="0 leaves ranking out")
    parser.add_argument("--images", type=int, default=2_000, help="0 leaves segmentation out")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    # Another process writes the files, since a child's peak memory starts from its parent's.
    with tempfile.TemporaryDirectory() as name, ProcessPoolExecutor(1, max_tasks_per_child=1) as writer:
        folder = Path(name)
        if options.queries:
            writer.submit(write_runs, folder, options.queries).result()
            arguments = ["new.run", "--qrels", "qrels", "--baseline-from", "old.run"]
            race(f"{options.queries:,} queries", folder, arguments, {"pytrec_eval": PYTREC_EVAL, "ranx": RANX}, options)
        if options.images:
            writer.submit(write_masks, folder, options.images).result()
            arguments = ["--task", "segmentation", "--target", "truth", "--prediction", "new", "--baseline", "old"]
            race(f"{options.images:,} images", folder, arguments, {"Pillow and scikit-learn": SCIKIT_LEARN}, options)


if __name__ == "__main__":
    main()
