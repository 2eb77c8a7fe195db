"""The YAML that the outputs offer does what it says when it is pasted."""

from pathlib import Path

import numpy as np
import pytest
from tables import regression_table

import gate
from gate.core.result import CheckResult, Result, SliceResult, Words
from gate.report.markdown import markdown
from gate.report.snippets import pin
from gate.report.story import story
from gate.report.terminal import summary

QUICK = {"mlflow": False, "report": False, "out": None}
SCORES = {"task": "custom", "prediction": "new", "baseline": "old"}


def pinned(table, piece, words, start="", **options):
    Path("gate.yaml").write_text(f"{start}segments:\n{pin(piece, words)}", encoding="utf-8")
    return [check for check in gate.check(table, **QUICK, **options).checks if check.segment]


@pytest.mark.parametrize("value", ["north", "NO", "010", "null", "a: b, {c}\n#d", "<b>\"'&\x1b 漢字"])
@pytest.mark.parametrize("baseline", [True, False])
def test_a_pin_selects_the_same_rows(value, baseline):
    table = regression_table(broken=3).replace({"region": {"north": value}})
    table = table if baseline else table.drop(columns="baseline")
    result = gate.check(table, mlflow=False, report=not baseline)
    checks = pinned(table, result.slices[0], result.words)
    assert {(check.rows, check.status) for check in checks} == {(result.slices[0].rows, "fail" if baseline else "pass")}


@pytest.mark.parametrize("kind", ["regressed", "weak"])
@pytest.mark.parametrize("words", [Words(), Words(score="NDCG", best=1, higher_is_better=True)])
def test_a_pin_catches_a_low_score_that_falls_to_zero(kind, words):
    """From 0.05 to 0 the loss, 1 - score, rises by only 5%."""
    old = np.random.default_rng(0).uniform(0, 0.1, 400)
    table = {"old": old, "new": old * np.resize([0, 1], 400), "part": ["a", "b"] * 200}
    piece = SliceResult(kind=kind, where={"part": "a"}, rows=200, loss=1, baseline_loss=0.95, p_value=0)
    start = "direction: higher_is_better\nbest_score: 1\n"
    statuses = {check.status for check in pinned(table, piece, words, start, **SCORES)}
    assert statuses == {"fail" if kind == "regressed" or words.score else "pass"}
    assert {check.status for check in pinned(table | {"new": old * 1.001}, piece, words, start, **SCORES)} == {"pass"}


def test_a_pin_catches_predictions_that_moved_while_the_loss_hardly_did():
    healthy = regression_table(60_000)
    table = healthy.assign(prediction=healthy.prediction + 0.33 * (healthy.region == "north"))
    result = gate.check(table, **QUICK)
    assert result.slices[0].loss < 1.1 * result.slices[0].baseline_loss
    for rows, status in ((table, "fail"), (healthy, "pass")):
        assert {check.status for check in pinned(rows, result.slices[0], result.words)} == {status}


@pytest.mark.parametrize("fault", [{"broken": 3}, {"scale": 1.5}])
def test_the_waiver_of_a_block_lets_it_through(fault):
    table = regression_table(**fault)
    printed = summary(gate.check(table, **QUICK))
    Path("gate.yaml").write_text(printed[printed.index("waivers:") :], encoding="utf-8")
    assert gate.check(table, **QUICK).passed


def test_a_waived_slice_leaves_the_other_rows_guarded():
    table = regression_table(broken=3)
    Path("gate.yaml").write_text(story(gate.check(table, **QUICK)).waiver, encoding="utf-8")
    table.loc[table.region == "a", "prediction"] += 5
    assert "slices" in [check.check for check in gate.check(table, **QUICK).checks if check.status == "fail"]


@pytest.mark.parametrize(("value", "description"), [("Ann Lee", "user = (see the report)"), ("a```b", "user = a```b")])
def test_a_waiver_that_a_log_cannot_hold_is_only_in_the_report(value, description):
    where = {"user": value}
    piece = SliceResult(
        kind="regressed", where=where, description=description, rows=50, loss=2, baseline_loss=1, p_value=0
    )
    check = CheckResult(
        check="slices", status="fail", message=f"Loss rose where {description}.", details={"where": where}
    )
    result = Result(verdict="fail", checks=[check], slices=[piece], files=["report.html"])
    for text in (summary(result), markdown(result)):
        assert ("Ann" in text, "waivers:" in text, "report.html has it" in text) == (False, False, True)
    assert value in story(result, public=False).waiver
