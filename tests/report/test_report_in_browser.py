"""The report in a real browser: as a file, and in the artifact viewer of a real MLflow server."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import statsmodels.api as sm
from mlflow import MlflowClient
from mlflow_server import mlflow_server  # noqa: F401
from playwright.sync_api import expect, sync_playwright
from scipy import stats
from tables import regression_table

import gate

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = [pytest.mark.browser, pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="no Chromium on the PATH")]
PATIENCE = 20_000
HOSTILE = "</script><img src=x onerror=console.error(1)>"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


def watched(browser, home, width=1280, **options):
    """A page, and a list of its errors and of its requests to anywhere but home, which are not let out."""
    page, trouble = browser.new_page(viewport={"width": width, "height": 900}, **options), []
    page.on(
        "console",
        lambda message: message.type == "error" and trouble.append(f"{message.location['url']} {message.text}"),
    )
    page.on("pageerror", lambda error: trouble.append(str(error)))
    page.route(lambda url: not url.startswith(home), lambda route: (trouble.append(route.request.url), route.abort()))
    return page, trouble


def table():
    return regression_table(broken=3).replace({"region": {"north": HOSTILE}})


def opened(browser, width=1280, **options):
    address = Path("gate-report/report.html").resolve().as_uri()
    page, trouble = watched(browser, address, width, **options)
    page.goto(address)
    return page, trouble


def figures(group):
    """The means and margins in one group of the explorer: the candidate's, then the baseline's."""
    return [float(n.replace(",", "")) for text in group.locator(".mean").all_inner_texts() for n in text.split(" ± ")]


def assert_means(group, *samples):
    """To the digits shown."""
    margins = [stats.sem(values) * stats.t.ppf(0.975, len(values) - 1) for values in samples]
    expected = [number for pair in zip(map(np.mean, samples), margins, strict=True) for number in pair]
    assert figures(group) == pytest.approx(expected, abs=max(margins) * 0.055)


def column(report, name):
    place = report.locator("#table th").all_inner_texts().index(name) + 1
    return report.locator(f"#table td:nth-child({place})").all_inner_texts()


def pasted(page, report):
    """What the clipboard holds, on one line."""
    report.locator("#filter").fill("")
    page.keyboard.press("Control+V")
    return report.locator("#filter").input_value().split()


def click_through(page, report):
    """`report` is the page itself, or the frame that holds it."""
    rows = table().eval("new = target - prediction").eval("old = target - baseline")
    broken = rows[rows.region == HOSTILE]
    expect(report.locator("h1")).to_have_text("Do not ship this model", timeout=PATIENCE)
    expect(report.locator(".slice h3").first).to_contain_text(HOSTILE)
    expect(report.locator("#plots svg")).to_have_count(12)

    loss, residual = (report.locator("#breakdown > div").nth(place).locator(".group") for place in (0, 1))
    expect(loss.first).to_have_class("group worse")
    assert_means(loss.first, broken.new.abs(), broken.old.abs())
    assert_means(residual.first, broken.new, broken.old)

    report.locator("#explore select").last.select_option(label="size")
    cell = loss.nth(3)
    region, sizes = cell.get_attribute("title").removeprefix("region = ").split(" and ")
    part = rows[rows.region == region].query(sizes)
    assert_means(cell, part.new.abs(), part.old.abs())
    cell.click()
    expect(report.locator("#count")).to_contain_text(f": {len(part)} rows")
    assert int(column(report, "id")[0]) == (part.new.abs() - part.old.abs()).idxmax()

    report.locator("#verdict").get_by_text("Show rows").click()
    expect(report.locator("#count")).to_be_in_viewport()
    assert set(column(report, "region")) == {HOSTILE}
    report.get_by_role("button", name="All", exact=True).click()
    report.locator("#filter").fill("size > 5 and onerror")
    expect(report.locator("#count")).to_have_text(f"All: {(broken['size'] > 5).sum()} of 2,000 rows")
    for order in (broken[broken["size"] > 5].target.nlargest, broken[broken["size"] > 5].target.nsmallest):
        report.locator("#table").get_by_role("button", name="target").click()
        assert list(map(int, column(report, "id"))) == order(15).index.tolist()
    report.locator("#more").click()
    assert len(column(report, "id")) == 60

    report.locator("nav").get_by_text("Checks").click()
    expect(report.locator("#checks h2")).to_be_in_viewport()
    report.locator("#verdict").get_by_text("Copy").click()
    assert pasted(page, report) == report.locator("#waiver").inner_text().split()
    assert report.locator("img").count() == 0


@pytest.mark.parametrize("width", [1280, 390])
def test_alone(browser, width):
    gate.check(table(), mlflow=False)
    page, trouble = opened(browser, width)
    click_through(page, page)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    sizes = "all => all.map(t => parseFloat(getComputedStyle(t).fontSize) * t.ownerSVGElement.getScreenCTM().a)"
    assert min(page.locator("svg text").evaluate_all(sizes)) > 10.5
    assert trouble == []


def test_any_set_of_slices_is_copied_as_one_valid_block(browser):
    rows = table()
    rows.loc[rows["size"] > 8, ["prediction", "baseline"]] += 6
    result = gate.check(rows, mlflow=False)
    page, _ = opened(browser)
    for box in page.get_by_label("Pin").all():
        box.check()
    page.locator("#slices").get_by_text("Copy").click()
    assert pasted(page, page) == page.locator("#pins").inner_text().split()
    Path("gate.yaml").write_text(page.locator("#pins").inner_text(), encoding="utf-8")
    segments = {check.segment: check for check in gate.check(rows, mlflow=False, out=None).checks if check.segment}
    assert {check.rows for check in segments.values()} == {piece.rows for piece in result.slices}
    assert len(segments) > 1


def test_intervals_allow_for_weights_and_groups(browser):
    rows = table().assign(user=lambda rows: rows.id % 40, weight=lambda rows: 1 + rows.id % 3)
    rows["prediction"] += np.random.default_rng(0).normal(size=40)[rows.user]
    gate.check(rows, policy={"columns": {"group": "user", "weight": "weight"}}, mlflow=False)
    page, _ = opened(browser)
    page.locator("#explore select").first.select_option(label="region")
    part = rows[rows.region == "a"]
    fit = sm.WLS(part.target - part.prediction, np.ones(len(part)), part.weight)
    fit = fit.fit(cov_type="cluster", cov_kwds={"groups": part.user}, use_t=True)
    mean, margin = fit.params.iloc[0], np.ptp(fit.conf_int().to_numpy()) / 2
    assert figures(page.get_by_title("region = a").last)[:2] == pytest.approx([mean, margin], abs=0.006)


def test_the_class_that_fell_leads_its_table_and_opens_its_rows(browser):
    rng, names = np.random.default_rng(0), np.array([f"{HOSTILE} and class number {place}" for place in range(30)])
    target = rng.integers(0, 30, 2000)
    new, old = (np.where(rng.random(2000) < 0.97, target, rng.integers(0, 30, 2000)) for _ in "ab")
    new[(target == 21) & (rng.random(2000) < 0.6)] = 4
    gate.check(
        {"target": names[target], "prediction": names[new], "baseline": names[old]}, task="multiclass", mlflow=False
    )
    page, trouble = opened(browser, 390)
    name, recall, before, _, mistake, *_, rows = page.locator("#classes tr").nth(1).locator("th, td").all_inner_texts()
    assert (name, mistake, int(rows)) == (names[21], names[4], (target == 21).sum())
    expected = [100 * np.mean(model[target == 21] == 21) for model in (new, old)]
    assert [float(share[:-1]) for share in (recall, before)] == pytest.approx(expected, abs=0.05)
    page.locator("#classes button").first.click()
    expect(page.locator("#count")).to_contain_text(f": {rows} rows")
    assert (set(column(page, "target")), set(column(page, "loss_change")), trouble) == ({names[21]}, {"1"}, [])


def test_figures_from_a_sample_say_so_and_cover_the_truth(browser):
    rows = regression_table(40_000, broken=3)
    gate.check(rows, mlflow=False)
    page, _ = opened(browser)
    expect(page.locator("#explore .lead")).to_contain_text("Estimates")
    for region, loss in rows.eval("abs(target - prediction)").groupby(rows.region):
        group = page.get_by_title(f"region = {region}").first
        mean, margin, *_ = figures(group)
        assert abs(mean - loss.mean()) < 1.5 * margin < loss.mean() / 5
        expect(group).to_contain_text(re.compile(r"about [\d,]+ rows"))


def test_without_scripts_it_reads_whole_and_offers_nothing_that_does_not_work(browser):
    gate.check(table(), mlflow=False)
    page, _ = opened(browser, java_script_enabled=False)
    counts = [page.locator(f"{part}:visible").count() for part in ("#rows table", "#plots svg", "pre")]
    assert counts == [3, 12, 2]
    assert page.locator("button:visible, input:visible, select:visible").count() == 0


@pytest.mark.mlflow
def test_in_mlflows_artifact_viewer(browser, mlflow_server, monkeypatch):  # noqa: F811
    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_server)
    run = MlflowClient(mlflow_server).get_run(gate.check(table(), experiment="report in the viewer").run_id).info
    artifacts = f"{mlflow_server}/#/experiments/{run.experiment_id}/runs/{run.run_id}/artifacts/gate"
    page, trouble = watched(browser, (mlflow_server, f"blob:{mlflow_server}"))
    page.route("**/mlflow/assistant/**", lambda route: route.abort())  # its panel has the server look for local LLMs
    page.goto(f"{artifacts}/report.html")
    click_through(page, page.frame_locator("iframe"))

    page.get_by_text("plots", exact=True).click()
    page.get_by_text("lorenz.svg").click()
    picture = page.locator("main img[src^='data:image/svg'], main img[src^='blob:']").first
    expect(picture).to_have_js_property("complete", True, timeout=PATIENCE)
    assert picture.evaluate("image => image.naturalWidth") > 0

    page.get_by_text("tables", exact=True).click()
    page.get_by_text("worst.json").click()
    expect(page.get_by_role("columnheader", name="baseline_loss")).to_be_visible(timeout=PATIENCE)
    # MLflow's own page fails some calls of its own on any run, such as asking an open server who is logged in.
    assert [line for line in trouble if not line.startswith(f"{mlflow_server}/ajax-api/") or "artifact" in line] == []
