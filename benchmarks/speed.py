"""Times the gate and its rivals in turn, as whole processes, and prints median ratios and peak memory."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import tables
from timing import GATE, python_with, row, timed

HERE = Path(__file__).parent
CLASSICAL = ["--policy", HERE.parent / "configs/classical.yaml"]
SIZES = (10_000, 1_000_000, 10_000_000)


def races(options):
    """By name: the work, the gate's flags, the rival, its command for a table, and its largest size."""
    python, rivals, work = sys.executable, HERE / "rivals", options.work
    return {
        "plain": ("Full run", ["--no-mlflow"], "Plain script", lambda t: [python, options.plain, t, "out"], SIZES[2]),
        "evidently": (
            "Full run",
            ["--no-mlflow"],
            "Evidently's regression report",
            lambda t: [
                python_with("evidently", "evidently", "pandas<3", folder=work),
                rivals / "evidently_report.py",
                t,
            ],
            SIZES[1],
        ),
        "mlflow": (
            "Full run, logged to SQLite",
            [],
            "MLflow's evaluate and validate",
            lambda t: [python, rivals / "mlflow_evaluate.py", t],
            SIZES[1],
        ),
        "classical": (
            "Five classical checks, no report",
            [*CLASSICAL, "--no-mlflow", "--no-report"],
            "Plain script, checks only",
            lambda t: [python, options.plain, t, "out", "--checks-only"],
            SIZES[2],
        ),
        "tree": (
            "Default policy, no report",
            ["--no-mlflow", "--no-report"],
            "erroranalysis' error tree",
            lambda t: [
                python_with("tree", "erroranalysis", "shap", "pandas<2", "numpy<2", "pyarrow<21", folder=work),
                rivals / "error_tree.py",
                t,
            ],
            SIZES[1],
        ),
    }


def race(work, flags, rival, command, largest, options):
    for rows in (size for size in options.rows if size <= largest):
        with tempfile.TemporaryDirectory() as folder:

            def pair(table, folder=folder):
                return timed([GATE, "check", table, *flags], (1,), folder), timed(command(table), (0, 3), folder)

            pair(tables.file(SIZES[0], options.work))  # warms the caches, and makes the MLflow store
            pairs = [
                pair(tables.file(rows, options.work)) for _ in range(options.repeats * (3 if rows == SIZES[0] else 1))
            ]
        ours, theirs = zip(*pairs, strict=True)
        figures = (
            f"{median(r.seconds for r in runs):.2f} s, {max(r.megabytes for r in runs):,} MB" for runs in (ours, theirs)
        )
        row(work, rival, f"{rows:,}", *figures, f"{median(b.seconds / a.seconds for a, b in pairs):.1f}x")


def limits(options):
    """Start-up, and a full run while another process holds a core."""
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as policy:
        print("checks: {bais: {max: 1}}", file=policy, flush=True)
        for name, arguments in (
            ("gate --help", ["--help"]),
            ("A policy error", ["check", "t.csv", "--policy", policy.name]),
        ):
            row(name, f"{median(timed([GATE, *arguments], (0, 2)).seconds for _ in range(9)):.2f} s")
    for rows in options.rows:
        command = [GATE, "check", tables.file(rows, options.work), "--no-mlflow"]
        idle = median(timed(command).seconds for _ in range(3))
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as hog:
            try:
                busy = median(timed(command).seconds for _ in range(3))
            finally:
                hog.kill()
        row(f"Full run of {rows:,} rows with a core taken", f"{busy / idle:.1f} times as long")


def stream(options):
    for rows in (10_000_000, 30_000_000, 100_000_000):
        run = timed([GATE, "check", tables.files(rows, options.work), "--no-mlflow"], (1,))
        found = next(line.partition("slices")[2].strip() for line in run.output.splitlines() if "  slices" in line)
        row(f"{rows:,}", f"{run.seconds:.1f} s", f"{run.megabytes:,} MB", found)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", help="plain, evidently, mlflow, classical, tree, limits; stream (20 GB of disk)"
    )
    parser.add_argument("--rows", type=int, nargs="+", default=SIZES)
    parser.add_argument("--repeats", type=int, default=3)
    tables.add_work_option(parser)
    parser.add_argument(
        "--plain", type=lambda p: Path(p).absolute(), default=HERE / "rivals/plain.py", help="the script to beat"
    )
    options = parser.parse_args()
    known = races(options)
    for part in options.parts or [*known, "limits"]:
        race(*known[part], options) if part in known else {"limits": limits, "stream": stream}[part](options)
