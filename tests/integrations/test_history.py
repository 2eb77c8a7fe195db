"""`gate history`: trends, decay, and what recurs."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
from mlflow import MlflowClient
from tables import judge, regression_table

from gate.integrations.history.digest import Digest, Point, digest
from gate.integrations.history.page import page
from gate.integrations.history.runs import Run, Runs
from gate.integrations.history.story import tell
from gate.integrations.history.terminal import text
from gate.integrations.history.trends import trends

RULE = {"loss": {"max_increase": "2%"}}


def run(**fields):
    return Digest(**{"time": 0, "verdict": "pass", "rows": 100, "fingerprint": "a-1"} | fields)


def story(*runs):
    return tell(Runs("demand", [Run(f"{place:032x}", one) for place, one in enumerate(runs)]))


def releases(scales, checks=RULE):
    """Each model's errors are a multiple of the first's, and its baseline is the model before it."""
    table = regression_table()
    errors = table["target"] - table["prediction"]
    models = [table["target"] - scale * errors for scale in scales]
    pairs = zip(models, [models[0], *models], strict=False)
    return [digest(judge(table.assign(prediction=new, baseline=old), checks), [], 0) for new, old in pairs]


def test_decay_that_no_run_breached_is_found_also_after_an_improvement():
    runs = releases([1.5, 1, 1.015, 1.03, 1.045])
    assert {one.verdict for one in runs} == {"pass"}
    (sentence,) = story(*runs).decay
    assert "(+4.5%) over the passing runs 2 to 5, on the same data" in sentence


def test_decay_follows_a_metrics_direction():
    checks = {"r2": {"max_decrease": 0.002}}
    assert [sentence[:2] for sentence in story(*releases([1, 1.04, 1.08, 1.12], checks)).decay] == ["lo", "r2"]
    assert not story(*releases([1.12, 1.08, 1.04, 1], checks)).decay


def test_a_blocked_run_is_no_decay():
    assert not story(*releases([1, 1, 1.005, 1.5])).decay


def test_new_data_for_each_run_seldom_looks_like_decay():
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(300):
        points = [Point(status="pass", value=rng.normal(1, 0.03), error=0.03, slack=[(0.02, 0)]) for _ in range(20)]
        runs = [run(points={"loss": point}, fingerprint=f"a-{place}") for place, point in enumerate(points)]
        alarms += trends(runs)[0].decay is not None
    assert alarms <= 6


def test_a_change_of_data_is_told_but_only_equal_hashes_are_compared():
    told = story(run(), run(), run(fingerprint="a-2"), run(verdict="error", fingerprint=None), run(fingerprint="b-7"))
    assert [one.data.removeprefix("100 rows") for one in told.releases] == ["", ", same data", ", new data", "", ""]
    assert "fingerprint changed at run 5" in told.notes[1]
    assert "The evaluation data changed at run 3" in told.notes[0]


@pytest.mark.parametrize(
    ("before", "after", "same"),
    [
        ({"size": {"below": 3.1}}, {"size": {"max": 3.3}}, True),
        ({"size": {"below": 3}}, {"size": {"min": 3}}, False),
        ({"size": 2}, {"size": {"max": 2}}, True),
        ({"size": None}, {"size": {"max": 2}}, False),
        ({"region": ["a", "b"]}, {"region": "b", "size": {"min": 1}}, True),
        ({"region": "a"}, {"region": "b"}, False),
        ({"region": {"not": "a"}}, {"region": "a"}, False),
        ({"region": "a"}, {"size": 1}, False),
        ({"review": {"contains": "not"}}, {"review": {"contains": "but"}}, False),
    ],
)
def test_a_slice_is_followed_although_its_borders_move(before, after, same):
    unsearched = run()
    told = story(run(slices=[("weak", before)]), unsearched, run(slices=[("weak", after)]))
    states = [re.search("persists|appeared|no longer", line)[0] for line in told.slices]
    assert states == (["persists"] if same else ["appeared", "no longer"])


def test_a_search_that_finds_nothing_ends_a_slice():
    runs = [digest(judge(regression_table(broken=broken)), [], 0) for broken in (3, 1)]
    assert "regressed: region = north was fixed after 1 run" in story(*runs).slices


def test_a_slice_is_not_fixed_when_only_the_baseline_moved():
    table = regression_table(broken=3)
    runs = [digest(judge(one), [], 0) for one in (table, table.assign(baseline=table["prediction"] + 0.001))]
    (sentence,) = [line for line in story(*runs).slices if "north" in line]
    assert "no longer flagged, but the baseline changed" in sentence
    assert "fixed" not in sentence


def test_releases_lead_with_their_reasons_and_links():
    runs = [digest(judge(regression_table(broken=broken)), [], 0) for broken in (1, 1, 1, 1, 3, 1)]
    told = tell(Runs("demand", [Run(str(n), one, f"http://127.0.0.1/{n}") for n, one in enumerate(runs)]))
    assert re.match(r"Loss [\d.]+ against the baseline's [\d.]+ \(.*%\)", told.releases[0].sentence)
    assert re.search(r"rose [\d.]+%", told.releases[4].sentence)
    html = page(told)
    assert re.findall(r'href="http://127.0.0.1/(\d)"', html[: html.index("<svg")]) == list("543210")
    assert set("123456") <= set(re.findall(r">(\d)</text>", html[: html.index("</svg>")]))
    assert "None found over 5 passing runs" in html + text(told)
    assert "Not known yet" in text(story(*runs[:2]))


def test_a_check_is_followed_only_under_the_same_options():
    rules = [{"worse_share": {"max": 1, "margin": margin}} for margin in ("10%", "25%", "25%")]
    runs = [digest(judge(regression_table(), rule), [], 0) for rule in rules]
    assert {trend.label: list(trend.points) for trend in trends(runs)} == {"loss": [0, 1, 2], "worse_share": [1, 2]}


def test_worst_objects_are_followed_by_id_and_by_row_only_in_the_same_data():
    by_id = [run(id_column="id", worst=ids, fingerprint=f"a-{ids}") for ids in (["a"], ["a", "b"], ["c", "a"])]
    assert story(*by_id).objects == {"Persist": ["a (3 runs)"], "Appeared": ["c"], "No longer among the worst": ["b"]}
    assert story(*(one.model_copy(update={"id_column": "row"}) for one in by_id)).objects == {}


def test_ids_reach_the_page_but_not_the_terminal():
    told = story(*[run(id_column="id", worst=["ann@example.org"])] * 2)
    assert ("ann@" in page(told), "ann@" in text(told)) == (True, False)


def test_users_text_stays_text():
    label = "<script>::error::\x1b[2J"
    one = run(points={label: Point(status="fail", value=1)}, breached=[label], slices=[("weak", {label: label})])
    told = story(one, one)
    assert not re.search("<script|\x1b", page(told))
    assert not re.search("::|\x1b", text(told))


@pytest.mark.mlflow
@pytest.mark.slow
def test_every_page_of_runs_is_read_in_the_order_of_judging(command, tmp_path):
    client = MlflowClient(f"sqlite:///{tmp_path}/mlflow.db")
    experiment = client.create_experiment("long")
    client.create_run(experiment)
    wide = {f"check {n}": Point(status="pass", value=n) for n in range(200)}
    for number in range(120):
        one = run(time=number, rows=7000 + number, points=wide if number == 119 else {})
        client.create_run(experiment, number + 1, one.as_tags() | {"gate.verdict": "pass", "odd": str(number % 2)})
    shown = command("history").out
    assert shown.startswith("long: 120 gated runs")
    assert re.search(r"\n  120 .* 7,119 rows", shown)
    assert "40 of 200 checks" in Path("gate-report/history.html").read_text(encoding="utf-8")
    some = command("history", "--experiment", "long", "--last", 3, "--filter", "tags.odd = '0'", "--out", "h.html").out
    assert re.findall(r"7,\d+", some) == ["7,118", "7,116", "7,114"]
    assert "Did you mean 'long'?" in command("history", "--experiment", "lng").err


def test_history_makes_no_store(command):
    outcome = command("history")
    assert (outcome.code, os.listdir()) == (2, [])
    assert "no MLflow store" in outcome.err
