"""Runs the code on the pages about plugins, several candidates and new checks."""

import re
import runpy
import shlex
from pathlib import Path

import pytest
from conftest import ROOT
from tables import regression_table

from gate import checks

pytestmark = pytest.mark.usefixtures("own_registry")


def blocks(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"))


@pytest.mark.parametrize(("broken", "code"), [(1, 0), (3, 1)])
def test_the_plugin_and_its_policy(command, broken, code):
    Path("stock.py").write_text(*blocks("docs/2-guides/extending.md", "python"))
    Path("gate.yaml").write_text(*blocks("docs/2-guides/extending.md", "yaml"))
    regression_table(broken=broken).rename(columns={"size": "price"}).to_parquet("t.parquet")
    outcome = command("check", "t.parquet", "--no-mlflow", "--no-report")
    assert (outcome.code, outcome.result["loss"], "within_ten_percent" in outcome.out) == (code, "stock_cost", True)


def test_the_span_example_has_the_higher_f1_and_is_blocked_for_its_group(command):
    script, check = map(shlex.split, blocks("docs/2-guides/extending.md", "sh")[0].splitlines())
    spans = runpy.run_path(str(ROOT / script[1]), run_name="__main__")["spans"]
    tags = ["B-PER", "I-PER", "B-PER", "O", "I-LOC", "I-ORG"]
    assert spans(tags) == {("PER", 0, 1), ("PER", 2, 2), ("LOC", 4, 4), ("ORG", 5, 5)}
    outcome = command(*check[1:], "--no-mlflow", "--no-report")
    f1 = next(entry for entry in outcome.result["checks"] if entry["check"] == "span_f1")
    assert (outcome.code, "source = chat" in outcome.out, f1["value"] > f1["baseline_value"]) == (1, True, True)


def test_the_comparison(command, capsys):
    table = regression_table(500).drop(columns="prediction").rename(columns={"baseline": "production"})
    for name, factor in {"deep": 0.9, "wide": 1.3, "tuned": 0.8}.items():
        table[name] = table.target + factor * (table.production - table.target)
    table.to_parquet("predictions.parquet")
    assert command(*shlex.split(*blocks("docs/2-guides/compare.md", "sh"))[1:], "--no-mlflow", "--no-report").code == 0
    exec(*blocks("docs/2-guides/compare.md", "python"), {"table": table})
    assert capsys.readouterr().out == "tuned fail\n"


def test_the_new_check_passes_its_own_tests():
    check, tests = ({"__name__": name} for name in ("overshoot", "test_overshoot"))
    for code, names in zip(blocks("CONTRIBUTING.md", "python"), (check, tests), strict=True):
        exec(code, names)
    checks.register(*check["CHECKS"])
    tests["test_it_is_the_paired_t_test_of_the_shares"]()
    for case in tests["test_false_alarms_and_power"].pytestmark[0].args[1]:
        tests["test_false_alarms_and_power"](*case)
