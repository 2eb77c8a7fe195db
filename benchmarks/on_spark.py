"""Times the gate on Spark beside one machine, and beside a plain Spark SQL aggregate over the same columns.

Spark runs two executor processes of one core each. Its start-up, and a small run that warms it, are not timed.
"""

import argparse
import os
import pickle
import re
import sys
import time
from pathlib import Path

import pyspark
import tables
from pyspark.sql import SparkSession
from timing import GATE, row, timed

import gate
from gate.engine.scan import Scan


def start():
    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_HOME=str(Path(pyspark.__file__).parent))
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", SPARK_SCALA_VERSION="2.13")
    builder = SparkSession.builder.master("local-cluster[2,1,2048]")
    builder.config(
        map={"spark.executor.memory": "2g", "spark.ui.enabled": False, "spark.ui.showConsoleProgress": False}
    )
    return builder.getOrCreate()


def floor(frame):
    started = time.perf_counter()
    frame.selectExpr(*(f"sum({'length' if kind == 'string' else ''}({name}))" for name, kind in frame.dtypes)).collect()
    return time.perf_counter() - started


def full_run(frame):
    started = time.perf_counter()
    assert gate.check(frame, task="regression", mlflow=False).verdict == "fail"
    return time.perf_counter() - started


def peak(process):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[1]) // 1024


def on_spark(path):
    """Runs in a process of its own, so that each size has its own peak memory."""
    spark = start()
    frame = spark.read.parquet(path)
    small = spark.read.parquet(str(tables.file(10_000, Path(path).parent)))
    floor(small), gate.check(small.repartition(2), task="regression", mlflow=False)
    plain = min(floor(frame) for _ in range(2))
    direct, general = (full_run(table) for table in (frame, frame.where("id != -1")))
    java = spark.sparkContext._jvm.java.lang.ProcessHandle.current().pid()
    memory = f"{peak('self'):,} MB + {peak(java):,} MB"
    ratios = (f"{seconds:.1f} s, {seconds / plain:.1f}x" for seconds in (direct, general))
    print("RESULT", " | ".join([f"{plain:.1f} s", *ratios, memory]))
    spark.stop()


def summary_sizes(path):
    """The pickled parts of the main pass's merged summary, which is all that reaches the driver."""
    run = Scan.run

    def measured(scan, table):
        summary = run(scan, table)
        row(*(f"{name}: {len(pickle.dumps(part)) / 1e3:,.0f} kB" for name, part in vars(summary).items()))
        return summary

    Scan.run = measured
    gate.check(path, mlflow=False, out=None)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000_000, 100_000_000])
    tables.add_work_option(parser)
    parser.add_argument("--only-spark", metavar="PATH", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.only_spark:
        sys.exit(on_spark(options.only_spark))
    row("Rows", "One machine", "The floor", "Plain Parquet", "Any other table", "Driver's peak: Python + JVM")
    for rows in options.rows:
        path = tables.files(rows, options.work)
        local = timed([GATE, "check", path, "--no-mlflow"], (1,))
        remote = timed([sys.executable, Path(__file__).absolute(), "--only-spark", path], (0,))
        row(f"{rows:,}", f"{local.seconds:.1f} s", re.search("RESULT (.*)", remote.output)[1])
    summary_sizes(tables.files(options.rows[0], options.work))
