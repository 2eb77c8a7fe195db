"""Every output tells the same story, in the same order."""

import html
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from tables import judge, regression_table

import gate
from gate.core.result import Cause, CheckResult, Noise, Result, SliceResult, Words
from gate.report.markdown import markdown
from gate.report.notebook import display
from gate.report.page.gauge import gauge
from gate.report.story import findings, story
from gate.report.terminal import summary
from gate.report.wording import slice_figures


def rule(check, status, message="", **fields):
    return CheckResult(check=check, status=status, message=message, **fields)


def test_the_rules_on_one_figure_are_one_finding():
    tiers = [rule("tails", status, limit={"max_increase": "5%"}) for status in ("pass", "inconclusive", "fail", "fail")]
    depths = [rule("ndcg", "pass", options={"k": k}) for k in (5, 10, 10)]
    both = [rule("mae", "fail", limit={"max": 1}), rule("mae", "fail", limit={"max_increase": "5%"})]
    waived = [rule("loss", "inconclusive"), rule("loss", "warn", waiver="Known.")]
    result = Result(verdict="fail", checks=[*tiers, *depths, *both, *waived])
    assert findings(result) == [tiers[2], *both, waived[1], *depths[:2]]
    assert story(result).headline == "FAIL: 3 of 6 checks breached, 1 warning"


def test_all_outputs_hold_each_finding_once():
    result = gate.check(regression_table(broken=3), mlflow=False)
    saved = {name: Path("gate-report", name).read_text(encoding="utf-8") for name in result.files if "/" not in name}
    checks = re.search(r'(?s)<section id="checks">.*?</section>', saved["report.html"])[0]
    comment = saved["summary.md"].replace("\\", "").replace("&#8203;", "")
    cases = "\n".join("".join(case.itertext()) for case in ElementTree.fromstring(saved["junit.xml"]).iter("testcase"))
    for text in (str(result), cases, *map(html.unescape, (comment, checks, result._repr_html_()))):
        assert [text.count(check.message) for check in findings(result)] == [1] * len(findings(result))
    assert all(story(result).headline in text for text in (str(result), comment, saved["report.html"]))


@pytest.mark.parametrize("output", [summary, markdown, display])
def test_a_block_leads_with_who_and_why_and_ends_with_the_ways_forward(output):
    pieces = [
        SliceResult(kind="regressed", where={"shop": shop}, description=f"shop = {shop}", rows=50, **losses)
        for shop in "ab"
        for losses in [{"loss": 2, "baseline_loss": 1, "p_value": 0}]
    ]
    breach = rule(
        "slices", "fail", "Worse where shop = a.", limit={"max_increase": "5%"}, details={"where": {"shop": "a"}}
    )
    result = Result(
        verdict="fail",
        checks=[rule("loss", "pass", "Loss fell."), breach],
        slices=pieces,
        noise=Noise(source="table"),
        causes=[Cause(kind="scale", explains=0.9, message="It is doubled.")],
    )
    text = output(result)
    parts = ("shop = a", "shop = b", "It is doubled", "Loss fell", "Repair", "--reruns", "waivers:")
    assert sorted(parts, key=text.index) == list(parts)
    assert text.count("shop = a") == 1


def test_reruns_are_offered_only_where_they_could_change_the_verdict():
    checks = [rule("loss", "fail", limit={"max_increase": "5%"})]
    for source, offered in (("table", True), ("reruns", False), (None, False)):
        assert ("--reruns" in summary(Result(verdict="fail", checks=checks, noise=Noise(source=source)))) == offered


def test_a_pass_offers_no_way_around_it():
    told = story(Result(verdict="pass", checks=[rule("loss", "pass")], next_steps=["Add rows."]))
    assert (told.ways, told.waiver, told.ideas) == ([], "", ["Add rows."])


def test_a_slice_is_told_in_the_tasks_words_with_its_own_change():
    piece = SliceResult(kind="weak", where={"a": 1}, rows=40, loss=0.84, baseline_loss=1, p_value=0)
    result = Result(verdict="pass", mean_loss=0.25)
    assert slice_figures(piece, result) == "loss 0.84 against 0.25 overall and the baseline's 1 (-16%), 40 rows"
    words = Words(object="query", objects="queries", score="NDCG", best=1, higher_is_better=True)
    assert slice_figures(piece, result.model_copy(update={"words": words})) == (
        "NDCG 0.16 against 0.75 overall and the baseline's 0 (+0.16), 40 queries"
    )


def test_a_rule_that_passed_is_never_drawn_in_the_red():
    figures = {"value": 0.9, "allowed": (None, 0.5)}
    assert gauge(rule("gini", "pass", **figures)) is None
    assert gauge(rule("gini", "warn", **figures)).value > gauge(rule("gini", "warn", **figures)).allowed[1]


def test_a_pass_says_what_noise_it_allowed_for_and_gives_limits_that_can_be_met():
    result = judge(regression_table(scale=1.01))
    for text in (str(result), markdown(result)):
        assert "Estimated from this table, retraining alone explains no rise in loss." in text
    said = {check.check: check.message for check in findings(result)}
    assert ("(limit 0)" in said["tails"], "(minimum 0.1%)" in said["skill"], "did not fall" in said["leak"]) == (
        True,
    ) * 3


def test_an_inconclusive_rise_of_the_whole_table_is_told_once():
    rule = {"max_increase": "19%", "min_p_value": 0.01}
    result = judge(
        regression_table(15, scale=1.5), {"loss": rule | {"min_p_value": 1e-9}, "slices": rule | {"min_p_value": 1e-9}}
    )
    assert [check.status for check in result.checks] == ["inconclusive"] * 2
    assert [check.check for check in findings(result)] == ["loss"]
