import errno
import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from tables import judge, regression_table

import gate
from gate.report.story import findings

QUICK = ("--no-mlflow", "--no-report")
HOSTILE = "<script>x</script> | @name ::error:: ##[group] \x1b[31m [a](b) `c`\n::warning::"


def written(folder="gate-report"):
    return {path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file()} - {".gate-files"}


@pytest.fixture
def passed(command):
    regression_table(300).to_parquet("t.parquet")
    assert command("check", "t.parquet", *QUICK).code == 0


@pytest.mark.usefixtures("passed")
def test_the_folder_holds_what_the_result_lists():
    result = gate.Result.load("gate-report")
    samples = {f"samples/{name}.csv" for name in ("worst", "best", "regressed")}
    assert written() == set(result.files) == {"result.json", "summary.md", "junit.xml", *samples}


def test_samples_hold_the_right_rows_with_the_verdicts_columns_first():
    table = regression_table(500)
    judge(table, samples={"worst": 5, "best": 6, "regressed": 7}, out="out")
    new, old = ((table.target - table[model]).abs() for model in ("prediction", "baseline"))
    for name, rows in (("worst", new.nlargest(5)), ("best", new.nsmallest(6)), ("regressed", (new - old).nlargest(7))):
        sample = pd.read_csv(f"out/samples/{name}.csv")
        assert sample.id.tolist() == rows.index.tolist()
        assert list(sample)[:5] + list(sample)[-3:] == [*list(table)[:4], "residual", "size", "region", "noise"]


def test_users_text_stays_text_everywhere(command):
    table = regression_table(900, broken=4).assign(note=["=1+1", "-3.5", "@x"] * 300)
    table.assign(region=table.region.replace("north", HOSTILE)).to_parquet("t.parquet")
    Path("gate.yaml").write_text(json.dumps({"segments": [{"name": HOSTILE, "by": "region"}]}))
    outcome = command("check", "t.parquet", *QUICK)
    assert (outcome.code, outcome.result["slices"][0]["where"]) == (1, {"region": HOSTILE})
    assert "@name" in outcome.out
    assert not any(command in outcome.text for command in ("::", "##[", "\x1b"))
    markdown = Path("gate-report/summary.md").read_text(encoding="utf-8")
    assert not any(markup in markdown for markup in ("<script", "@name", "[a](", "\x1b"))
    assert {line.replace("\\|", "").count("|") for line in markdown.splitlines() if line.startswith("|")} == {4}
    assert any("<script>" in case.get("name") for case in ElementTree.parse("gate-report/junit.xml").iter("testcase"))
    sample = pd.read_csv("gate-report/samples/worst.csv", dtype={"note": str})
    assert (set(sample.note), sample.residual.min() < 0) == ({"'=1+1", "-3.5", "'@x"}, True)


def test_junit_has_distinct_tests_with_the_reason_in_message_and_body():
    result = judge(regression_table(scale=1.5), out="out")
    suite = ElementTree.parse("out/junit.xml").find("testsuite")
    failures = list(suite.iter("failure"))
    assert (
        len({case.get("name") for case in suite.iter("testcase")}) == len(findings(result)) == int(suite.get("tests"))
    )
    assert len(failures) == int(suite.get("failures")) == sum(check.status == "fail" for check in findings(result)) > 0
    assert all(failure.text == failure.get("message") for failure in failures)


@pytest.mark.slow
def test_thousands_of_segments_give_short_summaries_that_say_what_was_cut():
    table = regression_table(50_000).assign(
        shop=np.resize(np.arange(5000), 50_000), essay=["x" * 10**6] + [""] * 49_999
    )
    result = judge(table, {}, segments=[{"by": "shop", "min_rows": 5, "checks": {"mae": {"max": 1.5}}}], out="out")
    markdown = Path("out/summary.md").read_text(encoding="utf-8")
    assert (len(result.checks), len(markdown) < 65_536, "were cut" in markdown) == (5000, True, True)
    assert len(str(result).splitlines()) < 40
    assert all(f"segment {check.segment}" in result.samples for check in result.checks if check.status == "fail")


@pytest.mark.slow
def test_an_excluded_column_is_in_no_output(command):
    table = regression_table(900, broken=4).rename(columns={"region": "Email"})
    table.to_csv("t.csv", index=False)
    Path("gate.yaml").write_text("columns: {exclude: [email, not_in_this_table]}")
    outcome = command("check", "t.csv", "--no-mlflow")
    texts = [outcome.text, *(Path("gate-report", name).read_text(errors="ignore") for name in written())]
    assert not any("north" in text or "Email" in text for text in texts)
    for policy, cause in (
        ("{exclude: [emial]}", "Did you mean 'email'?"),
        ("{exclude: email, target: email}", "never read"),
    ):
        Path("gate.yaml").write_text(f"columns: {policy}")
        assert cause in command("check", "t.csv", *QUICK).err


@pytest.mark.usefixtures("passed")
@pytest.mark.parametrize(
    "arguments", [["absent.csv"], ["t.parquet", "--policy", "absent.yaml"], ["t.parquet", "--typo"]]
)
def test_a_failed_run_leaves_no_earlier_verdict_and_keeps_other_files(command, arguments):
    for name in ("notes.txt", "samples/mine.csv", "report.html"):
        Path("gate-report", name).write_text("mine")
    outcome = command("check", *arguments, *QUICK)
    assert (outcome.code, outcome.err.startswith("error: ")) == (2, True)
    assert written() - {"result.json", "summary.md", "junit.xml"} == {"notes.txt", "samples/mine.csv", "report.html"}
    assert "result.json" not in written() or outcome.result["verdict"] == "error"


@pytest.mark.usefixtures("passed")
def test_a_crash_is_exit_2_without_a_traceback(capsys, monkeypatch):
    monkeypatch.setattr("gate.engine.findings.judge", lambda *_: 1 / 0)
    assert gate.cli.main(["check", "t.parquet", *QUICK]) == 2
    assert "Traceback" not in capsys.readouterr().err
    assert gate.Result.load("gate-report").verdict == "error"


@pytest.mark.usefixtures("passed")
@pytest.mark.parametrize(("scale", "code"), [(1, 2), (2, 1)])
@pytest.mark.parametrize("failure", [errno.ENOSPC, errno.EROFS])
def test_a_disk_that_takes_no_more_leaves_nothing_half_written(command, monkeypatch, failure, scale, code):
    regression_table(300, scale=scale).to_parquet("t.parquet")
    write = Path.write_bytes

    def until_the_verdict(path, content):
        if "result.json" in path.name:
            write(path, content[:10])
            raise OSError(failure, os.strerror(failure))
        return write(path, content)

    monkeypatch.setattr(Path, "write_bytes", until_the_verdict)
    outcome = command("check", "t.parquet", *QUICK)
    assert (outcome.code, written()) == (code, set())
    assert os.strerror(failure) in outcome.text


@pytest.mark.slow
@pytest.mark.usefixtures("passed")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_no_verdict(stop):
    os.mkfifo("slow.csv")
    with subprocess.Popen(
        [sys.executable, "-m", "gate", "check", "slow.csv", *QUICK], stderr=subprocess.PIPE
    ) as process:
        with Path("slow.csv").open("w"):  # returns once the gate is reading
            process.send_signal(stop)
        error = process.communicate(timeout=60)[1]
    assert (process.returncode, error) == (2, b"error: Interrupted before the work was done.\n")
    assert gate.Result.load("gate-report").verdict == "error"


def test_a_stored_result_of_each_format_opens_whole():
    for folder in (ROOT / "tests/stored").iterdir():
        stored = json.loads((folder / "result.json").read_text(encoding="utf-8"))
        opened = gate.Result.load(folder).model_dump(mode="json", exclude_unset=True)
        assert opened == stored


@pytest.mark.usefixtures("passed")
def test_a_result_of_a_later_format_is_refused():
    path = Path("gate-report/result.json")
    path.write_text(path.read_text().replace('"format_version": 1', '"format_version": 99'))
    with pytest.raises(gate.GateError, match="Upgrade"):
        gate.Result.load("gate-report")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "unused"),
    [
        (["--help"], ["numpy", "pydantic"]),
        (["check", "t.parquet", "--policy", "t.parquet"], ["polars", "pyarrow", "scipy", "mlflow"]),
        (["check", "t.parquet", *QUICK], ["pandas", "scipy.stats", "matplotlib", "lightgbm", "mlflow", "pyspark"]),
        (["check", "t.parquet", *QUICK], ["gate.tasks.classification", "gate.tasks.forecast", "gate.explain.plots"]),
    ],
)
def test_libraries_load_only_where_they_are_used(arguments, unused):
    regression_table(300).to_parquet("t.parquet")
    script = (
        f"import sys, gate.cli; gate.cli.main({arguments}); sys.exit(str([m for m in {unused} if m in sys.modules]))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr.endswith("[]\n")


def test_a_users_own_file_is_never_replaced(command):
    regression_table(300).to_parquet("t.parquet")
    Path("junit.xml").write_text("mine")
    outcome = command("check", "t.parquet", "--out", ".", *QUICK)
    assert (outcome.code, Path("junit.xml").read_text(), "did not write" in outcome.err) == (2, "mine", True)


@pytest.mark.usefixtures("passed")
def test_a_copy_of_the_folder_without_hidden_files_is_still_the_gates_own(command):
    Path("gate-report/.gate-files").unlink()
    assert command("check", "absent.csv", *QUICK).result["verdict"] == "error"
    assert written() == {"result.json", "summary.md", "junit.xml"}
