"""Runs the commands on the page of each task."""

import re
import runpy
import shlex
from pathlib import Path

import polars as pl
import pytest
from conftest import ROOT


def write_trec_files():
    table = pl.read_parquet("ranking-example/rankings.parquet").with_columns(zero=0, tag=pl.lit("t"))
    files = {
        "new.run": table.select("user_id", "zero", "item_id", pl.lit(1), "prediction", "tag"),
        "old.run": table.select("user_id", "zero", "item_id", pl.lit(1), "baseline", "tag"),
        "qrels": table.select("user_id", "zero", "item_id", pl.col("relevance").cast(int)),
    }
    for name, lines in files.items():
        lines.write_csv(name, separator=" ", include_header=False)
    table.select("user_id", "orders_so_far").unique().write_csv("queries.csv")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "group", "exits"),
    [
        ("ranking", "orders_so_far = 0", [1, 0, 1]),  # runs alone have no features to find the group by
        ("segmentation", "brightness", [1]),
        ("attention", "input_length", [1]),
        ("custom", "channel = phone", [1]),
        ("text", "channel = phone", [1]),
        ("multioutput", "depth", [1]),
    ],
)
def test_the_example_is_better_on_average_and_blocked_for_its_group(command, monkeypatch, task, group, exits):
    page = (ROOT / f"docs/3-tasks/{task}.md").read_text(encoding="utf-8")
    codes = []
    for line in "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)).splitlines():
        program, *arguments = shlex.split(line)
        if program == "python":
            runpy.run_path(str(ROOT / arguments[0]), run_name="__main__")
            assert group in Path("gate-report/summary.md").read_text(encoding="utf-8")
        elif program == "cd":
            monkeypatch.chdir(*arguments)
        else:
            if "--qrels" in arguments:
                write_trec_files()
            outcome = command(*arguments, "--no-mlflow", "--no-report")
            assert outcome.result["mean_loss"] < outcome.result["baseline_mean_loss"]
            assert (group in outcome.out) == (outcome.code == 1)
            codes.append(outcome.code)
    assert codes == exits
