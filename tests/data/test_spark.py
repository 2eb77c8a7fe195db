"""Real PySpark with separate executor processes gives the result of one machine."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from tables import classification_table, delta_table, judge, regression_table

import gate
from gate.data.files import File
from gate.data.read import open_table
from gate.data.unwrap import unwrapped

pytestmark = [pytest.mark.spark, pytest.mark.slow]

CLASSES = {"prediction": "new_*", "baseline": "old_*"}
MAE = {"mae": {"max": 9}}


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    if not shutil.which("java") and not os.environ.get("CI"):
        pytest.skip("Spark needs Java")
    import pyspark
    from pyspark.sql import SparkSession

    scratch = tmp_path_factory.mktemp("spark")
    environment = {
        "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",  # short runs spend half their time compiling
        "PYSPARK_PYTHON": sys.executable,
        "SPARK_HOME": str(Path(pyspark.__file__).parent),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_SCALA_VERSION": "2.13",
        "SPARK_WORKER_DIR": str(scratch / "work"),
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in environment.items():
            patch.setenv(name, value)
        builder = SparkSession.builder.master("local-cluster[2,1,1024]")
        builder.config(map={"spark.ui.enabled": False, "spark.ui.showConsoleProgress": False})
        builder.config(map={"spark.sql.shuffle.partitions": 2, "spark.sql.warehouse.dir": str(scratch / "tables")})
        builder.config(map={"spark.sql.session.timeZone": "UTC", "spark.sql.execution.arrow.maxRecordsPerBatch": 700})
        session = builder.getOrCreate()
        yield session
        session.stop()


def distributed(spark, table, name="t.parquet"):
    table.to_parquet(name, coerce_timestamps="us")
    return spark.read.parquet(str(Path(name).absolute()))


def assert_same(table, frame, **policy):
    """Sums are added in another order, so the last of a figure's ten digits may differ."""
    local, remote = judge(table, out="local", **policy), judge(frame, out="remote", **policy)
    assert (remote.verdict, remote.rows, remote.fingerprint) == (local.verdict, local.rows, local.fingerprint)
    assert [(c.label, c.status, c.message) for c in remote.checks] == [
        (c.label, c.status, c.message) for c in local.checks
    ]
    assert [(c.value, c.p_value) for c in remote.checks] == [pytest.approx((c.value, c.p_value)) for c in local.checks]
    assert [(s.kind, s.where, s.rows) for s in remote.slices] == [(s.kind, s.where, s.rows) for s in local.slices]
    for path in local.samples.values():
        assert Path("remote", path).read_text() == Path("local", path).read_text()
    return remote


def test_a_plugin_beside_the_policy_reaches_the_executors(spark, own_registry):
    code = ["import gate", "def gap(y, p): return abs(y - p)", "gate.loss(lambda y, p: gap(y, p) ** 1.5, name='steep')"]
    Path("steep_loss.py").write_text("\n".join(code))
    table, policy = regression_table(), {"plugins": ["steep_loss"], "loss": "steep", "checks": {"loss": {"max": 9}}}
    assert assert_same(table, distributed(spark, table), **policy).loss == "steep"


@pytest.mark.parametrize("road", ["files", "shuffled"])
def test_regression_with_segments_groups_and_weights(spark, road):
    table = regression_table(6000, broken=3)
    table = table.assign(user=table.id // 3, day=pd.Timestamp("2024-01-01") + pd.to_timedelta(table.id % 90, "D"))
    table = table.rename(columns={"noise": "a.b `c`"})
    policy = {"columns": {"group": "user", "weight": "size"}}
    policy["segments"] = [{"by": "region"}, {"where": {"day": {"below": "p10"}}}]
    table.to_parquet("t", partition_cols=["region"], coerce_timestamps="us", row_group_size=200)
    frame = spark.read.parquet(str(Path("t").absolute())).select(*(f"`{name.replace('`', '``')}`" for name in table))
    frame = frame if road == "files" else frame.repartition(5)
    assert (open_table(frame).parts is not None) == (road == "files")
    result = assert_same(table, frame, **policy)
    assert result.slices[0].where == {"region": "north"}


def test_a_backtest_with_its_history_on_the_cluster(spark):
    table = runpy.run_path(ROOT / "benchmarks/backtests.py")["backtest"](0).to_pandas()
    table = table.assign(unique_id="s" + table.unique_id.astype(str))
    table.loc[table.unique_id == "s7", "prediction"] *= 3
    assert assert_same(table, distributed(spark, table).repartition(3)).slices[0].where == {"unique_id": "s7"}
    history = table[["unique_id", "ds", "y"]].assign(ds=table.ds - 16)
    options = {"policy": {"checks": {"rmsse": {"max": 9}}}, "mlflow": False, "out": "remote"}
    local = gate.check(table, train=history, **options | {"out": None})
    remote = gate.check(distributed(spark, table), train=distributed(spark, history, "h.parquet"), **options)
    assert remote.checks[0].value == pytest.approx(local.checks[0].value)
    assert "plots/series-1.svg" in remote.files


def test_words_clusters_and_calendars_are_found_and_selected(spark):
    rng, table = np.random.default_rng(0), regression_table(3000, scale=0.9).drop(columns=["size", "region", "noise"])
    topic, word = rng.integers(0, 10, (2, len(table)))
    table["embedding"] = list(rng.normal(size=(10, 16))[topic] + rng.normal(0, 0.3, (len(table), 16)))
    table["review"] = [f"item {place} was kind{kind}" for place, kind in enumerate(word)]
    table["time"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 2000, len(table)), "h")
    broken = (topic == 0) | (word == 0) | (table.time.dt.hour == 3)
    table["prediction"] = table.target - (table.target - table.prediction) * np.where(broken, 4, 1)
    found = [piece for piece in judge(table).slices if piece.kind == "regressed"]
    segments = [{"where": piece.where, "checks": MAE} for piece in found]
    result = assert_same(table, distributed(spark, table).repartition(3), segments=segments)
    assert [check.rows for check in result.checks if check.segment] == [piece.rows for piece in found]
    conditions = [condition for piece in found for condition in piece.where.values()]
    assert {"near", "contains", "hour"} <= {key for condition in conditions for key in condition}


def test_executors_read_files_themselves_only_where_spark_would_give_the_same_rows(spark):
    frame = distributed(spark, regression_table(50))
    for changed in (frame.where("id > 3"), frame.limit(9), frame.withColumn("size", frame.noise)):
        assert open_table(changed).parts is None
    table = open_table(spark.read.schema("id long, added double").parquet(str(Path("t.parquet").absolute())))
    assert table.parts is not None
    assert (table.collect(["id", "added"]).null_count().row(0), table.parts) == ((0, 50), None)


def test_csv_parts_are_read_by_the_executors(spark, monkeypatch):
    table = regression_table(3000, broken=3).round(4).assign(day=pd.Timestamp("2024-01-31"), code="7")
    table.loc[2999, "code"] = "007"
    Path("parts").mkdir()
    for part, rows in enumerate((table[:0], table[:2000], table[2000:])):
        rows.to_csv(f"parts/{part}.csv", index=False, sep=";", decimal=",")
    local = open_table("parts", exclude=["region"], hidden=["region"], text=["region"])
    monkeypatch.setattr(File, "open", None)  # the driver's alone
    remote = open_table("parts", exclude=["region"], hidden=["region"], text=["region"], engine="spark")
    assert remote.collect(list(table)).sort("id").equals(local.collect(list(table)))


def test_structs_vectors_and_wrapped_features(spark):
    from pyspark.ml.functions import array_to_vector
    from pyspark.sql.functions import expr

    frame = spark.range(40).selectExpr("decimal(id) as id", "named_struct('price', concat('$', id)) as item")
    table = unwrapped(open_table(frame.withColumn("v", array_to_vector(expr("array(0.5d, 2d)")))), ["item.price"])
    assert table.collect(["id", "item.price", "v"]).sort("id").row(-1) == (39, 39, [0.5, 2])


def test_no_way_leads_to_the_files_of_a_real_delta_table_and_its_folder_is_read_in_its_format(spark):
    delta_table("lake")
    files = spark.read.parquet(folder := str(Path("lake").absolute()))
    assert files.count() > 300
    spark.sql(f"create table as_parquet (id long, size double) using parquet location '{folder}/region=north'")
    changed = files.where("id > 3"), files.withColumn("size", files.noise), spark.range(9).join(files, "id")
    for source in (files, *changed, "as_parquet", "lake/*/*.parquet", "lake/region=north"):
        with pytest.raises(gate.GateError, match="deleted rows"):
            open_table(source, engine="spark")
    with pytest.raises(gate.GateError, match="lacks the delta connector"):
        open_table("lake", engine="spark")


def test_candidates_reruns_and_shift_work_and_a_sweep_of_the_model_is_refused(spark, monkeypatch):
    table, noise = regression_table(1500, broken=4), np.random.default_rng(0).normal(0, 0.05, (3, 1500))
    table[["fine", "rerun_1", "rerun_2"]] = (table.baseline.to_numpy() + noise).T
    frame, quietly = distributed(spark, table), {"task": "regression", "mlflow": False, "out": None}
    options = {"prediction": ["prediction", "fine"], "baseline": "baseline", "reruns": ["rerun_1", "rerun_2"]}
    local, remote = (gate.compare(data, **options, **quietly) for data in (table, frame))
    assert (remote.winner, remote.noise.source) == ("fine", "reruns")
    assert [check.message for check in remote.checks] == [check.message for check in local.checks]

    frame, train = frame.select(*regression_table(1)), regression_table(500, seed=1).eval("noise = noise + 2")
    policy = {"checks": {"shift": {"max": 0.6}}}
    train.to_csv("train.csv", index=False)
    monkeypatch.setattr(File, "open", None)  # the driver's alone
    shift = gate.check(frame, train="train.csv", engine="spark", policy=policy, **quietly)
    assert "told apart by noise" in shift.checks[0].message
    policy = {"checks": {"response": {"feature": "size", "direction": "increasing", "change": "10%", "max": "20%"}}}
    with pytest.raises(gate.GateError, match="Spark"):
        gate.check(frame.drop("prediction"), model=lambda rows: rows["size"], policy=policy, **quietly)


def test_a_task_that_fails_once_is_retried_and_counted_once(spark):
    table = classification_table(classes=3, sharpen=2).reset_index(names="id")
    frame = distributed(spark, table).repartition(2, "id")

    def flaky(batches):
        from pyspark import TaskContext

        yield from batches
        if (TaskContext.get().partitionId(), TaskContext.get().attemptNumber()) == (0, 0):
            raise OSError("a lost disk")

    assert assert_same(table, frame.mapInArrow(flaky, frame.schema), **CLASSES).verdict == "fail"


def test_ranking_and_custom_scores(spark):
    rng, query = np.random.default_rng(0), np.repeat(np.arange(400), 8)
    relevance, long = rng.integers(0, 3, len(query)), query % 5 == 0
    old = relevance + rng.normal(size=len(query))
    table = pd.DataFrame({"query": query, "item": np.arange(len(query)), "relevance": relevance, "long": long})
    table = table.assign(prediction=np.where(long, -old, old), baseline=old)
    assert assert_same(table, distributed(spark, table).repartition(3), task="ranking").slices[0].where == {
        "long": True
    }
    scores = regression_table(broken=3).assign(new=lambda t: (t.target - t.prediction).abs())
    scores = scores.assign(old=(scores.target - scores.baseline).abs())[["id", "new", "old", "region"]]
    frame = distributed(spark, scores, "scores.parquet")
    assert not assert_same(scores, frame, task="custom", direction="lower_is_better").passed


def test_texts_and_several_outputs(spark):
    rng, rows = np.random.default_rng(0), 600
    said = pd.Series([f"call {a} at {b}" for a, b in rng.integers(0, 10**6, (rows, 2))])
    heard = {name: said.mask(rng.random(rows) < p, said + " uh") for name, p in (("new", 0.3), ("old", 0.1))}
    texts = pd.DataFrame({"id": range(rows), "reference": said, "reference_words": 4, **heard})
    assert not assert_same(texts, distributed(spark, texts), task="text").passed
    true, noise = rng.normal(size=(2, rows, 2)) * [100, 1]
    parts = {"y": true, "new": true + noise * [0.09, 0.2], "old": true + noise / 10}
    table = pd.DataFrame({f"{role}_{name}": part[:, i] for role, part in parts.items() for i, name in enumerate("ab")})
    table, columns = table.assign(id=range(rows)), {"target": "y_*", **CLASSES}
    assert not assert_same(table, distributed(spark, table, "wide.parquet"), columns=columns).passed


def test_a_baseline_frame_is_joined_by_id_and_bad_input_is_named(spark):
    table = regression_table(500)
    frame = distributed(spark, table)
    ours, theirs = frame.drop("baseline"), frame.selectExpr("string(id) as id", "target", "baseline as prediction")
    options = {"task": "regression", "id": "id"}
    assert judge(ours, MAE, baseline_from=theirs, **options).checks == judge(table, MAE).checks
    keys = [("id", "id"), ("target", "target")]
    joined = open_table(ours).joined(open_table(theirs), keys, {"prediction": "old"}).head(["id", "old"])
    assert joined.sort("id")["old"].to_list() == table.baseline.tolist()
    with pytest.raises(gate.GateError, match="1 id is absent"):
        judge(ours, MAE, baseline_from=theirs.where("id != 7"), **options)
    with pytest.raises(gate.GateError, match=r"'prediction' is empty or NaN in 1 row\. ") as refusal:
        judge(frame.selectExpr("id", "target", "if(id = 3, null, prediction) as prediction"), MAE, **options)
    assert refusal.value.private[0].endswith("the ids 3")


def test_a_failure_inside_spark_is_one_line(spark):
    frame = distributed(spark, regression_table(50))
    with pytest.raises(gate.GateError, match=r"^Spark could not read the Spark table: .*DIVIDE_BY_ZERO[^\n]*$"):
        judge(frame.selectExpr("target", "prediction / 0 as prediction"), MAE, task="regression")
    wide = spark.range(20_100).selectExpr("id", "id * 0.5 as target", "1.5 as prediction").coalesce(1)
    with pytest.raises(gate.GateError, match=r"^policy: more segments than the limit"):
        judge(wide, MAE, task="regression", segments=[{"by": "id"}])


def test_the_command_takes_a_path_or_a_tables_name_and_reports_to_mlflow(spark, command):
    distributed(spark, regression_table(broken=3)).createOrReplaceTempView("predictions")
    outcome = command("check", "predictions", "--engine", "spark", "--task", "regression")
    assert (outcome.code, Path("mlflow.db").exists(), "report.html" in outcome.result["files"]) == (1, True, True)
    quick = ("--engine", "spark", "--task", "regression", "--no-mlflow", "--no-report")
    Path("gate.yaml").write_text("checks: {mae: {max: 9}}")
    assert command("check", "t.parquet", *quick).result["rows"] == 2000
    assert "TABLE_OR_VIEW_NOT_FOUND" in command("check", "absent", *quick).err


def test_without_the_extra_the_error_says_how_to_install_it():
    script = "import sys, gate.cli; sys.modules['pyspark'] = None; sys.exit(gate.cli.main(sys.argv[1:]))"
    arguments = ["check", "t.parquet", "--engine", "spark", "--no-mlflow"]
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)
    assert (done.returncode, '".[spark]"' in done.stderr) == (2, True)


def test_the_example_in_the_docs(spark):
    frame = distributed(spark, regression_table(300).rename(columns={"id": "order_id", "target": "units"}))
    tables = {
        "predictions": frame.drop("baseline"),
        "production": frame.selectExpr("order_id", "baseline as prediction"),
    }
    names = tables | {"gate": SimpleNamespace(check=partial(gate.check, mlflow=False, report=False))}
    exec(re.search(r"(?s)```python\n(.*?)```", (ROOT / "docs/2-guides/spark.md").read_text(encoding="utf-8"))[1], names)
    assert (names["result"].passed, names["result"].rows) == (True, 300)


def test_an_alert_budget_on_lists(spark):
    table = classification_table(1500).reset_index(names="id")
    lists = {name: table.filter(regex=f"^{name}_").to_numpy().tolist() for name in ("new", "old")}
    table, policy = table[["id", "target"]].assign(**lists), {"threshold": {"top": "5%"}, "classes": [0, 1]}
    assert_same(table, distributed(spark, table).repartition(2), checks={"recall": {"min": 0.01}}, **policy)
