"""Times calls in a process that is already running, as a training script is. usage: in_python.py WORK TABLE CALLS

Spark runs two executors of one core each. Its start, and a small call that warms it, are not timed.
"""

import os
import sys
import time
from pathlib import Path

import gate


def check(frame):
    gate.check(frame, task="regression", mlflow=False)


def sum_of_every_column(frame):
    frame.selectExpr(*(f"sum({'length' if kind == 'string' else ''}({name}))" for name, kind in frame.dtypes)).collect()


def in_pandas(path):
    import pandas as pd

    frame = pd.read_parquet(path)
    return frame, frame.head(2000)


def on_spark(path):
    import pyspark
    from pyspark.sql import SparkSession

    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_HOME=str(Path(pyspark.__file__).parent))
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", SPARK_SCALA_VERSION="2.13")
    settings = {"spark.executor.memory": "2g", "spark.ui.enabled": False, "spark.ui.showConsoleProgress": False}
    frame = SparkSession.builder.master("local-cluster[2,1,2048]").config(map=settings).getOrCreate().read.parquet(path)
    return frame, frame.where("id < 10000").repartition(2)


WORK = {
    "pandas": (in_pandas, check),
    "spark-floor": (on_spark, sum_of_every_column),
    "spark-parquet": (on_spark, check),
    "spark-query": (on_spark, lambda frame: check(frame.where("id != -1"))),  # a filter, so Spark must read the rows
}

if __name__ == "__main__":
    load, call = WORK[sys.argv[1]]
    whole, small = load(sys.argv[2])
    call(small)
    for _ in range(int(sys.argv[3])):
        started = time.perf_counter()
        call(whole)
        print(f"took {time.perf_counter() - started}", flush=True)
