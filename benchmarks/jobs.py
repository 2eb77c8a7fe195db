"""What the benchmark times: for each table of its output, the rows."""

import json
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from zlib import crc32

import tables
import task_tables
from timing import Job, Made, python_with

HERE = Path(__file__).parent
RIVALS = HERE / "rivals"
SMALL, MILLION, LARGE = 10_000, 1_000_000, 10_000_000
NEW_AND_OLD = ("--prediction", "new_*", "--baseline", "old_*")


@dataclass(frozen=True)
class Row:
    """A job, maybe beside another, and the goals that it has."""

    work: str
    job: Job
    beside: str = ""
    other: Job | None = None
    faster: float = 0
    """At least so many times as fast as the other."""
    within: float = 0
    """At most so many times as long as the other."""
    seconds: float = 0
    cpu: float = 0
    megabytes: int = 0


def gate(*words, verb="check", mlflow=False, codes=(0, 1)):
    return Job((Path(sys.executable).with_name("gate"), verb, *words, *([] if mlflow else ["--no-mlflow"])), codes)


def blocked(*words, **options):
    """A run that must find the broken slice."""
    return gate(*words, codes=(1,), **options)


def in_python(work, table, calls):
    return Job((sys.executable, HERE / "in_python.py", work, table, calls))


def policy(**keys):
    text = json.dumps(keys)
    return "--policy", Made(f"policy-{crc32(text.encode())}.yaml", lambda path: path.write_text(text))


def made(write, rows, suffix=".parquet", *, shrink, **options):
    rows = max(rows // shrink, min(rows // 10, 1000))
    name = "-".join(map(str, [write.__name__, rows, *options.values()]))
    return Made(name + suffix, partial(write, rows, **options))


def goals(data, plain):
    def script(*words):
        return Job((sys.executable, plain, *words), (0, 3))

    for rows, goal in ((SMALL, 2), (MILLION, 4), (LARGE, 15)):
        table = data(tables.parquet, rows)
        yield Row(f"Full run, {rows:,} rows", blocked(table), "Plain script", script(table, "out"), faster=goal)
    for rows, goal in ((SMALL, 2), (MILLION, 2.5), (LARGE, 6)):
        table = data(tables.parquet, rows)
        five = gate(table, "--policy", HERE.parent / "configs/classical.yaml", "--no-report")
        yield Row(f"Five checks, {rows:,} rows", five, "Its checks only", script(table, "out", "--checks-only"), goal)

    one = blocked(csv := data(tables.csv, MILLION, ".csv"))
    lines, parts = blocked(data(tables.json_lines, MILLION, ".jsonl")), blocked(data(tables.csv_parts, MILLION, ""))
    yield Row("CSV, 1,000,000 rows", one, "Plain script", script(csv, "out"), faster=3, megabytes=700)
    yield Row("CSV, 10,000,000 rows", blocked(data(tables.csv, LARGE, ".csv")), megabytes=700)
    yield Row("JSON Lines, 1,000,000 rows", lines, "The CSV file", one, within=1.5, megabytes=700)
    yield Row("500 CSV parts, 1,000,000 rows", parts, "The CSV file", one, within=1.5)
    yield Row("20 kB of text a row, 200,000 rows", blocked(data(tables.documents, 200_000)), megabytes=1500)

    segments = gate(data(tables.codes, 300_000, values=5000), *policy(segments=[{"by": "code"}]))
    classes = gate(data(task_tables.classes, 100_000), *NEW_AND_OLD)
    yield Row("5,000 segments, 300,000 rows", segments, seconds=2.7, megabytes=1000)
    yield Row("1,000 classes, 100,000 rows", classes, seconds=3.8, megabytes=1000)
    for rows, goal in ((20_000, 5.2), (160_000, 8)):
        yield Row(f"2,000 columns, {rows:,} rows", blocked(data(tables.wide, rows)), cpu=goal, megabytes=1000)

    names = [f"m{place}" for place in range(9)]
    for rows in (SMALL, MILLION):
        pair = blocked(data(tables.parquet, rows))
        ten = gate(data(tables.models, rows, count=9), "--prediction", "y_pred", *names, verb="compare")
        reruns = blocked(data(tables.models, rows, count=4), "--reruns", *names[:4])
        yield Row(f"Ten candidates, {rows:,} rows", ten, "One pair", pair, within=3)
        yield Row(f"Four reruns, {rows:,} rows", reruns, "One pair", pair, within=1.5)

    folder = data(tables.parquet_parts, LARGE, "")
    direct, floor = in_python("spark-parquet", folder, 3), in_python("spark-floor", folder, 3)
    yield Row("Spark on Parquet, 10,000,000 rows", direct, "Its SQL floor", floor, within=2.5)
    yield Row("Spark on any other table", in_python("spark-query", folder, 1), "Its SQL floor", floor)
    yield Row("One machine on Spark's files", gate(folder))


def peers(data, _):
    evidently = python_with("evidently", "evidently", "pandas<3"), RIVALS / "evidently_report.py"
    tree = python_with("tree", "erroranalysis", "shap", "pandas<2", "numpy<2", "pyarrow<21"), RIVALS / "error_tree.py"
    evaluate = sys.executable, RIVALS / "mlflow_evaluate.py"
    for work, ours, name, theirs in (
        ("Full run", blocked, "Evidently's regression report", evidently),
        ("Logged to SQLite", partial(blocked, mlflow=True), "MLflow's evaluate and validate", evaluate),
        ("No report", lambda table: blocked(table, "--no-report"), "erroranalysis' error tree", tree),
    ):
        for rows in (SMALL, MILLION):
            table = data(tables.parquet, rows)
            yield Row(f"{work}, {rows:,} rows", ours(table), name, Job((*theirs, table)))


def shapes(data, _):
    for rows in (SMALL, MILLION):
        yield Row(f"`gate.check` on pandas, {rows:,} rows", in_python("pandas", data(tables.parquet, rows), 3))
    grouped = data(tables.codes, 300_000, values=30_000), *policy(columns={"group": "code", "weight": "f1"})
    both = data(tables.two_files, 300_000, "")
    for work, words in {
        "Binary, 3,000,000 rows": [data(task_tables.binary, 3_000_000)],
        "3 quantiles, 3,000,000 rows": [data(task_tables.quantiles, 3_000_000), *NEW_AND_OLD],
        "1,000 labels, 300,000 rows": [data(task_tables.labels, 300_000), "--task", "multiclass"],
        "100,000 categories, 3,000,000 rows": [data(tables.codes, 3_000_000, values=100_000)],
        "Groups and weights, 300,000 rows": grouped,
        "Joined baseline, 300,000 rows": [both / "new.parquet", "--baseline-from", both / "old.parquet", "--id", "id"],
        "Texts of 4 to 20 words, 1,000,000 rows": [data(tables.sentences, MILLION)],
        "Embeddings of 384 numbers, 200,000 rows": [data(tables.embeddings, 200_000)],
    }.items():
        yield Row(work, gate(*words))


def tasks(data, _):
    python = python_with("tasks", "utilsforecast", "pyarrow", "pytrec-eval-terrier", "scipy")

    folder = data(task_tables.forecasts, 30_000, "")
    backtest, history = folder / "backtest.parquet", folder / "history.parquet"
    rules = dict.fromkeys(("mase", "rmsse", "smape"), {"max_increase": "2%", "min_p_value": 0.01})  # noqa: RUF024
    flags = "--prediction", "new", "--baseline", "old", "--no-report", *policy(season=7, checks=rules)
    theirs = Job((python, RIVALS / "forecast_errors.py", backtest, history))
    yield Row("30,000 series, 28 steps, 3 cutoffs", gate(backtest, "--train", history, *flags), "utilsforecast", theirs)

    qrels, new, old = (data(task_tables.rankings, 100_000, "") / name for name in ("qrels", "new.run", "old.run"))
    ours, theirs = gate(new, "--qrels", qrels, "--baseline-from", old), (python, RIVALS / "trec_eval.py")
    yield Row("100,000 queries of 100 items", ours, "pytrec_eval", Job((*theirs, qrels, new, old)))

    truth, new, old = (data(task_tables.masks, 1000, "") / name for name in ("truth", "new", "old"))
    ours = gate("--task", "segmentation", "--target", truth, "--prediction", new, "--baseline", old, "--no-report")
    theirs = Job((sys.executable, RIVALS / "jaccard.py", truth, new, old))
    yield Row("1,000 masks of 512 by 512 pixels", ours, "Pillow and scikit-learn", theirs)


TABLES = {  # the title, the rows, and whether short jobs are repeated
    "goals": ("Goals", goals, True),
    "peers": ("Beside other tools", peers, True),
    "shapes": ("Other shapes", shapes, False),
    "tasks": ("Other tasks", tasks, False),
}
