"""The output folder: one gate at a time, and only its own files."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from tables import regression_table

import gate

QUICK = ("check", "t.parquet", "--no-mlflow", "--no-report")


@pytest.fixture(autouse=True)
def _table():
    regression_table(300).to_parquet("t.parquet")


@pytest.mark.parametrize("gated_before", [False, True])
def test_another_programs_result_json_is_kept(command, gated_before):
    Path("gate-report").mkdir()
    assert not gated_before or command(*QUICK).code == 0
    own = {"result.json": json.dumps({"verdict": "ok", "files": ["summary.md"]}), "summary.md": "mine"}
    for name, text in own.items():
        Path("gate-report", name).write_text(text)
    outcome = command(*QUICK)
    assert (outcome.code, "Choose another --out" in outcome.err) == (2, True)
    assert {name: Path("gate-report", name).read_text() for name in own} == own


def test_a_second_gate_on_a_folder_in_use_is_refused_and_touches_nothing(command):
    others = []

    def model(rows):
        others.extend([command(*QUICK), command("publish")])
        return rows["size"]

    first = gate.check("t.parquet", model=model, policy={"checks": {"loss": {"max": 1}}}, mlflow=False, report=False)
    assert {(other.code, "Another gate is using" in other.err) for other in others} == {(2, True)}
    assert first.verdict == gate.Result.load("gate-report").verdict == "fail"
    assert command(*QUICK).code == 0


def test_a_file_of_the_last_run_can_be_this_runs_input(command):
    command(*QUICK)
    flags = ("--baseline-from=gate-report/samples/worst.csv", "--id", "id")
    assert "which the gate did not write" not in command(*QUICK, *flags).err
    assert Path("gate-report/samples/worst.csv").exists()
    assert command(*QUICK).code == 0


def test_a_signal_before_the_arguments_are_read_leaves_no_pass(command):
    assert command(*QUICK).code == 0
    early = f"import os, gate.cli as c; c.take_over(); os.kill(os.getpid(), {signal.SIGTERM}); c.leave(c.main({QUICK}))"
    assert subprocess.run([sys.executable, "-c", early], capture_output=True).returncode == 2
    assert not Path("gate-report/result.json").exists()
