"""A file as users really save it gives the result of the clean one, or a message that names the cause."""

import bz2
import gzip
import io
import json
import lzma
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from tables import delta_table, judge, regression_table

import gate
from gate.core import limits
from gate.data.read import open_table

POLICY = {"segments": [{"by": "region"}, {"where": {"day": {"min": "2024-03-01"}, "flag": True}}]}


@pytest.fixture(scope="module")
def table():
    table = regression_table(900, broken=4).round(4)
    table["region"] = table.region.replace({"a": "Größe", "b": "NA", "c": "007", "d": 'x, "y"; z'})
    table["noise"] = table.noise.mask(table.id % 9 == 0)
    return table.assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(table.id % 200, "D"), flag=table.id % 3 == 0)


@pytest.fixture(scope="module")
def expected(table):
    result = judge(table, **POLICY)
    assert result.slices[0].where == {"region": "north"}
    return result.model_dump(exclude={"title"})


def csv(table, encoding="utf-8", **options):
    return table.to_csv(**{"index": False} | options).encode(encoding)


def zipped(content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("t.csv", content)
    return buffer.getvalue()


def excel(table, **options):
    table.to_excel(buffer := io.BytesIO(), **options)
    return buffer.getvalue()


FORMS = {
    "plain.csv": csv,
    "tabs.tsv": lambda t: csv(t, sep="\t"),
    "bars.txt": lambda t: csv(t, sep="|"),
    "UPPER.CSV": lambda t: csv(t.rename(columns={"target": "TARGET", "prediction": " Prediction"})),
    "german.csv": lambda t: csv(t, sep=";", decimal=",", date_format="%d.%m.%Y"),
    "quoted commas.csv": lambda t: csv(t, decimal=","),
    "american.csv": lambda t: csv(t, date_format="%m/%d/%Y"),
    "month names.csv": lambda t: csv(t, date_format="%d %b %Y"),
    "bom.csv": lambda t: csv(t, "utf-8-sig", lineterminator="\r\n"),
    "wide.csv": lambda t: csv(t, "utf-16", sep="\t"),
    "windows.csv": lambda t: csv(t, "cp1252"),
    "old mac.csv": lambda t: csv(t, lineterminator="\r"),
    "index.csv": lambda t: csv(t, index=True),
    "na words.csv": lambda t: csv(t, na_rep="N/A"),
    "empty rows.csv": lambda t: csv(t).replace(b"\n5,", b"\n\n,,,,,,,,\n5,") + b"\n\n,,,,,,,,\n",
    "title.csv": lambda t: b"Predictions, June\n\n" + csv(t),
    "padded title.csv": lambda t: b"Predictions,,,,,,,,\nMade:,today,,,,,,,\n,,,,,,,,\n" + csv(t),
    "spaced.csv": lambda t: csv(t, sep="|").replace(b"|", b"| ").replace(b"\n7|", b"\n  \n7|").replace(b'| "', b'|"'),
    "brackets.csv": lambda t: csv(t.assign(noise=t.noise.map(lambda x: f"({-x})" if x < 0 else x))),
    "python.jsonl": lambda t: "\n".join(json.dumps(row, default=str) for row in t.to_dict("records")).encode(),
    "sep line.csv": lambda t: b"sep=;\n" + csv(t, sep=";"),
    "shuffled.csv": lambda t: csv(t.sample(frac=1, random_state=0)[t.columns[::-1]]),
    "t.csv.gz": lambda t: gzip.compress(csv(t)),
    "t.csv.bz2": lambda t: bz2.compress(csv(t)),
    "t.csv.xz": lambda t: lzma.compress(csv(t)),
    "t.csv.zst": lambda t: pa.compress(csv(t), "zstd", asbytes=True),
    "t.zip": lambda t: zipped(csv(t)),
    "t.jsonl": lambda t: t.to_json(orient="records", lines=True, date_format="iso").encode(),
    "t.json": lambda t: t.to_json(orient="records", date_format="iso").encode(),
    "columns.json": lambda t: t.to_json(date_format="iso").encode(),
    "index.json": lambda t: t.to_json(orient="index", date_format="iso").encode(),
    "split.json": lambda t: t.to_json(orient="split", date_format="iso", indent=1).encode(),
    "lists.json": lambda t: json.dumps(t.to_dict("list"), default=str).encode(),
    "r.tsv": lambda t: csv(t, sep="\t", index=True, index_label=False, quoting=2),
    "trailing.csv": lambda t: csv(t, lineterminator=",\n").replace(b",\n", b"\n", 1),
    "spark.csv": lambda t: csv(t).replace(b'""y""', rb"\"y\""),
    "t.parquet.gz": lambda t: gzip.compress(t.to_parquet()),
    "t.parquet": lambda t: t.to_parquet(),
    "indexed.parquet": lambda t: (
        t.sample(frac=1, random_state=0).astype({"region": "category"}).to_parquet(row_group_size=70)
    ),
    "t.arrow": lambda t: pl.from_pandas(t).write_ipc(None).getvalue(),
    "t.arrows": lambda t: pl.from_pandas(t).write_ipc_stream(None).getvalue(),
    "t.xlsx": lambda t: excel(t, index=False),
    "offset.xlsx": lambda t: excel(t, startrow=3, startcol=1),
    "no suffix": csv,
    "odd [1].csv": csv,
}


@pytest.mark.slow
@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_result(table, expected, name):
    Path(name).write_bytes(FORMS[name](table))
    found = judge(name, **POLICY).model_dump(exclude={"title"})
    assert found | {"columns": {role: name.lower() for role, name in found["columns"].items()}} == expected


def test_tables_in_memory_give_the_same_result(table, expected):
    frame = pl.from_pandas(table)
    for data in (
        frame,
        frame.lazy(),
        pa.Table.from_pandas(table),
        dict(table),
        table.set_index("id"),
        table.convert_dtypes(),
    ):
        assert judge(data, **POLICY).model_dump(exclude={"title"}) == expected


@pytest.mark.slow
def test_folders_globs_and_urls_give_the_same_result(table, expected, tmp_path):
    table.to_parquet("hive", partition_cols=["region"])
    Path("hive/_SUCCESS").touch()
    for part in range(3):
        table[part::3].to_parquet(f"part-{part}.parquet")
        table[part::3].to_csv(f"part-{part}.csv", index=False)
    table[:0].to_csv("part-3.csv", index=False)
    table[:0].to_parquet("part-3.parquet")
    table[1::3][table.columns[::-1]].to_csv("part-1.csv", index=False)
    Path("part-4.csv").touch()
    Path("hive/region=a_$folder$").touch()
    for source in ("hive", "hive/*/*.parquet", "part-*.parquet", "part-?.csv", (tmp_path / "hive").as_uri()):
        assert judge(source, **POLICY).model_dump(exclude={"title"}) == expected


@pytest.mark.parametrize("name", ["german.csv", "t.parquet"])
@pytest.mark.slow
def test_standard_input_in_any_locale(table, name):
    done = subprocess.run(
        [sys.executable, "-m", "gate", "check", "-", "--no-mlflow", "--no-report"],
        input=FORMS[name](table.assign(region=table.region.replace("north", "北"))),
        env={"LC_ALL": "C", "PYTHONIOENCODING": "cp1252", "PYTHONUTF8": "0"},
        capture_output=True,
    )
    assert (done.returncode, done.stderr) == (1, b"")
    assert rb"region = \u5317" in done.stdout


def test_a_column_does_not_change_type_because_of_its_first_rows():
    table = regression_table(30_000).assign(code=["1"] * 29_960 + ["1A"] * 40, count=["1"] * 29_960 + ["1.5"] * 40)
    table.to_csv("t.csv", index=False)
    segments = [{"where": {"code": "1A"}}, {"where": {"count": {"above": 1.2}}}]
    assert [check.rows for check in judge("t.csv", {"mae": {"max": 9}}, segments=segments).checks] == [30_000, 40, 40]


@pytest.mark.parametrize("values", [["007", "7"], ["1.10", "1.1"], ["NA", "None"], ["1" * 25, "1" * 24 + "2"]])
def test_categories_stay_the_text_that_was_written(values):
    regression_table(100).assign(code=values * 50).to_csv("t.csv", index=False)
    checks = judge("t.csv", {}, segments=[{"by": "code", "checks": {"mae": {"max": 9}}}]).checks
    assert {check.segment for check in checks} == {f"code={value}" for value in values}


@pytest.mark.parametrize("named", [{}, {"id": "id"}])
def test_ids_stay_the_text_that_was_written(named):
    ids = ["1e5", "1.50", "NA", "null", "10"]
    regression_table(5).assign(id=ids).to_csv("t.csv", index=False)
    judge("t.csv", out="out", **named)
    assert set(pd.read_csv("out/samples/worst.csv", dtype=str, keep_default_na=False).id) == set(ids)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv", b"", "is empty"),
        ("t.csv", b"target,prediction\n", "no rows"),
        ("t.csv", b"target,prediction,x\n1.5,2,3\n4.5,5\n6.5,7,8\n", "(row 2)"),
        ("t.csv", b"target,prediction,x\n1.5,2,3\n4.5,5,6,7\n6.5,7,8\n", "(row 2)"),
        ("t.csv", b'target,prediction,x\n1.5,2,"a\n4.5,5,b\n6.5,7,c\n', "quote"),
        ("t.csv", b"target,prediction,target\n1.5,2,3\n", "more than one column named target"),
        ("t.csv", b"1.5,2.5\n3.5,4.5\n", "not with a header"),
        ("t.csv", b'target,prediction\n"1,234","2,345"\n"3,456","4,567"\n', "could be a decimal one"),
        ("t.csv", b"target,prediction\n1.5,2.5\n$3.5,4.5\n2.5,1\n7.5,1\n", "'target' is not a number in 1 row: row 2"),
        ("t.csv", b"target,prediction\n1.5,2.5\ntarget,prediction\n2.5,1\n7.5,1\n", "is not a number in 1 row"),
        ("t.csv", b"id,target,prediction\n1,1.5,2\n2,2.5,1\nTotal,4,3\n", "marked 'Total'"),
        ("t.csv", b"target;prediction\n1.200;1.150\n950;900\n", "separate thousands"),
        ("t.csv", b"target;prediction\n1.501;1.482\n8.313;8.274\n", "`decimal: comma`"),
        ("t.csv", b"target,prediction,x\n" + b"1.5,2,3\n" * 25_000 + b"4.5,5,6,7\n", "(line 25,002)"),
        ("t.csv", b"target,prediction,x\n" + b"1.5,2,3\n" * 25_000 + b'4.5,5,"a\n1,2,3\n', "(row 25001)"),
        ("t.csv", b"target,prediction\n" + b"1.5,2\n" * 25_000 + b'"4.5,5\n1,2\n', "close each quote"),
        ("t.csv", b"target,prediction\n1,1.5,2\n1,2.5,3\n", "(row 1, 2)"),
        ("t.json", b"[[1.5, 2], [2.5, 1]]", "does not name its columns"),
        ("t.csv", b"target,prediction\n" + b"1.5,2\n" * 5 + b"7.5,10\n", "sums of the others"),
        ("t.csv", b"target,prediction,candidate\n1.5,2,3\n", "Which column holds the prediction?"),
        ("t.csv", b"A title\n" + b"a," * 30_000 + b"\n" + b"1," * 30_000, "limit of 20,000"),
        ("t.jsonl", b"".join(b'{"k%d": 1}\n' % i for i in range(21_000)), "limit of 20,000"),
        ("t.csv", b"a,b\n1.5,2.5\n", "Which column holds the target?"),
        ("t.csv", b"," * limits.COLUMNS * 2 + b"a\n", "limit of 20,000"),
        ("t.csv", bytes(range(256)) * 9, "is not text"),
        ("t.parquet", b"target,prediction\n1,2\n", "Cannot read t.parquet"),
        ("t.parquet", regression_table(50).to_parquet()[:-20], "Cannot read t.parquet"),
        ("t.csv.gz", gzip.compress(csv(regression_table(500)))[:-900], "Cannot read t.csv.gz"),
        ("t.xlsx", b"nothing", "Cannot read t.xlsx"),
        ("t.jsonl", b'{"target": 1.5, "prediction": 2}\n{"target": 2', "Cannot read t.jsonl, line 2"),
        ("t.jsonl", (b'{"a":' * 30 + b"1" + b"}" * 30 + b"\n") * 2, "limit of 20 levels"),
        ("t.jsonl", (b'{"a":' * 50_000 + b"1" + b"}" * 50_000 + b"\n") * 2, "t.jsonl"),
        ("t.jsonl", b'{"target": 1.5, "prediction": {"a": 2}}', "Struct"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_trusted_is_refused_with_the_cause(command, name, content, cause):
    Path(name).write_bytes(content)
    outcome = command("check", name, "--no-mlflow", "--no-report")
    assert (outcome.code, outcome.result["verdict"]) == (2, "error")
    assert cause in outcome.err


def test_thousands_separators_are_read_where_the_file_leaves_no_doubt():
    Path("t.csv").write_text("target;prediction\n1.200;1.100,5\n3.000;2.999,5\n")
    assert judge("t.csv", task="regression").mean_loss == 50
    Path("t.csv").write_text('target,prediction\n"1,200","1,100.5"\n"3,000","2,999.5"\n')
    assert judge("t.csv", task="regression").mean_loss == 50


def test_a_workbook_with_several_sheets_needs_one_named(table):
    with pd.ExcelWriter("t.xlsx") as book:
        table[:40].to_excel(book, sheet_name="May")
        table[:50].to_excel(book, sheet_name="June")
    with pytest.raises(gate.GateError, match=r"t\.xlsx#May"):
        judge("t.xlsx")
    assert judge("t.xlsx#June").rows == 50


def test_folders_that_would_be_misread_are_refused(table):
    table.to_parquet("a.parquet")
    table.drop(columns="size").to_parquet("b.parquet")
    for source, cause in (("*.parquet", "differ in the columns size"), ("x*", "no file")):
        with pytest.raises(gate.GateError, match=cause):
            judge(source)


def test_a_table_past_the_limits_of_columns_or_classes_is_refused():
    wide = pl.DataFrame(np.zeros((1, limits.COLUMNS + 1)))
    with pytest.raises(gate.GateError, match="limit is 20,000"):
        judge(wide)
    labels = np.arange(limits.CLASSES + 1).astype(str)
    with pytest.raises(gate.GateError, match="limit of 5,000"):
        judge({"target": labels, "prediction": labels}, task="multiclass")


def test_a_first_table_with_fewer_columns_is_not_taken_for_a_title():
    first, second = regression_table(10).drop(columns="noise"), regression_table(200)
    Path("t.csv").write_bytes(csv(first) + csv(second))
    with pytest.raises(gate.GateError, match=r"same fields \(row 11"):
        judge("t.csv")


def test_a_feature_never_rescales_the_predictions():
    table = regression_table(100)[["target", "prediction"]]
    table.assign(tags=["1", "3,14"] * 50).to_csv("t.csv", index=False, float_format="%.3f")
    with pytest.raises(gate.GateError, match="separate thousands"):
        judge("t.csv")


def test_pandas_indexes_are_read_as_pandas_wrote_them():
    table = regression_table(50).drop(columns="id")
    table.set_axis(pd.RangeIndex(100, 200, 2, name="order")).to_parquet("t.parquet")
    assert judge("t.parquet", {"mae": {"max": 9}}, segments=[{"where": {"order": {"min": 180}}}]).checks[1].rows == 10
    table[["target", "prediction"]].set_axis(pd.MultiIndex.from_arrays([table.region] * 3, names=[None] * 3)).to_csv(
        "t.csv"
    )
    assert judge("t.csv").rows == 50


@pytest.mark.parametrize(
    "log",
    ["_delta_log/0.json", ".hoodie/hoodie.properties", "metadata/v1.metadata.json", "metadata/00001-a.metadata.json"],
)
def test_no_way_leads_to_the_files_of_a_lakehouse_table(table, log):
    for folder in (Path("lake/data/day=1"), Path("lake", log).parent, Path("plain/metadata")):
        folder.mkdir(parents=True)
    Path("lake", log).write_text("{}")
    Path("plain/metadata/run.metadata.json").write_text("{}")
    Path("link").symlink_to("lake/data")
    for path in ("lake/data/day=1/a.parquet", "plain/a.parquet"):
        table.to_parquet(path)
    inside = ["lake", "lake/data/day=1", "lake/data/day=1/a.parquet", "lake/**/*.parquet", "l*/data/*/*", "link", "."]
    for source in (*inside, Path("lake/data").absolute().as_uri()):
        with pytest.raises(gate.GateError, match="deleted rows"):
            open_table(source)
    assert open_table("plain/a.parquet").rows == len(table)


@pytest.mark.slow
@pytest.mark.parametrize(
    "properties", [{}, {"delta.enableDeletionVectors": "true"}, {"delta.columnMapping.mode": "name"}], ids=str
)
def test_a_real_delta_table_is_refused_as_files_and_judged_through_its_library(properties):
    lake, rows = delta_table("lake", **properties), regression_table(300)[50:]
    for source in ("lake", "lake/*/*.parquet", lake.file_uris()[0]):
        for data, options in ((source, {}), (rows, {"baseline_from": source, "id": "id"})):
            with pytest.raises(gate.GateError, match="read its rows with its own library"):
                judge(data, **options)
    found = judge(lake.to_pandas(engine="datafusion"), {"mae": {"max": 9}})
    assert (found.rows, found.mean_loss) == (250, pytest.approx((rows.target - rows.prediction).abs().mean()))


@pytest.mark.parametrize("title", ["", "sep=;\n", "Report, June\n\n"])
def test_decimal_commas_that_outnumber_the_separators(title):
    Path("t.csv").write_text(title + "target;prediction\n" + "1,5;2,25\n3,5;2,75\n" * 5)
    assert judge("t.csv", task="regression").mean_loss == 0.75


def test_a_stated_decimal_mark_settles_the_doubt():
    Path("t.csv").write_text("target;prediction\n1.501;1.482\n8.313;8.274\n" + "1.501;1.482\n8.313;8.274\n" * 20)
    firsts = [open_table("t.csv", decimal=mark).head(["target"], 1).item() for mark in ("point", "comma")]
    assert firsts == [1.501, 1501]
    assert judge("t.csv", {"mae": {"max": 9}}, task="regression", decimal="comma").checks[0].value == 29


@pytest.mark.parametrize(
    "rows",
    [
        "ann@x.org,1,0\nbob@x.org,0,0\n",
        "ann@x.org,12,10.5\nbob@x.org,13.5,11.25\n",
        "ann@x.org,cat,dog\nbob@x.org,fox,fox\n",
        "ann,cat,dog\nbob,cat,fox\n",
        "ann,?,12.53,11.27\nbob,4,13.5,11.25\n",
    ],
)
def test_a_first_row_of_data_is_not_printed_as_a_header(command, rows):
    Path("t.csv").write_text(rows)
    outcome = command("check", "t.csv", "--no-mlflow", "--no-report")
    assert (outcome.code, "not with a header" in outcome.err, "ann" in outcome.text.replace("annot", "")) == (
        2,
        True,
        False,
    )


@pytest.mark.parametrize(
    "rows", ["target,0.1,0.5,0.9\n5,3.5,5.5,7.5\n", "label,0,1\ncat,0.25,0.75\n", "a,b\nx,y\n", "0,1,2\n1,0,1\n"]
)
def test_titles_may_be_levels_or_classes(rows):
    Path("t.csv").write_text(rows)
    assert open_table("t.csv").schema.names() == rows.split()[0].split(",")


@pytest.mark.slow
def test_ctrl_c_ends_the_wait_for_standard_input():
    script = "import polars, gate.data.read as read; print(flush=True); read.open_table('-')"
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as child:
        child.stdout.readline()
        time.sleep(0.5)
        child.send_signal(signal.SIGINT)
        child.wait(10)
        assert b"KeyboardInterrupt" in child.stderr.read()


def test_the_id_7_point_0_joins_the_id_7():
    table = regression_table(50)
    table[["id", "baseline"]].astype(float).to_csv("old.csv", index=False)
    assert judge(table.drop(columns="baseline"), baseline_from="old.csv").checks == judge(table).checks


@pytest.mark.slow
def test_rows_of_a_csv_may_hold_long_documents():
    documents = pl.DataFrame({"n": range(2100)}).with_columns(text=pl.lit("a line, and more\n" * 6500 + "."))
    documents.write_csv("t.csv")
    assert open_table("t.csv").collect(["text"])["text"].equals(documents["text"])
