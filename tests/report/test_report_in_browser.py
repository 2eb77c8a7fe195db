"""The report in a real browser: as a file, and in the artifact viewer of a real MLflow server."""

import shutil
from pathlib import Path

import pytest
from mlflow import MlflowClient
from mlflow_server import mlflow_server  # noqa: F401
from playwright.sync_api import expect, sync_playwright
from tables import regression_table

import gate

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on the PATH")
PATIENCE = 20_000
HOSTILE = "<img src=x onerror=console.error(1)>"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


def watched(browser, home, width=1280):
    """A page, and a list of its errors and of its requests to anywhere but home, which are not let out."""
    page, trouble = browser.new_page(viewport={"width": width, "height": 900}), []
    page.on(
        "console",
        lambda message: message.type == "error" and trouble.append(f"{message.location['url']} {message.text}"),
    )
    page.on("pageerror", lambda error: trouble.append(str(error)))
    page.route(lambda url: not url.startswith(home), lambda route: (trouble.append(route.request.url), route.abort()))
    return page, trouble


def table():
    return regression_table(broken=3).replace({"region": {"north": HOSTILE}})


def assert_whole(report):
    expect(report.locator("h1")).to_have_text("Do not ship this model", timeout=PATIENCE)
    expect(report.locator(".slice h3").first).to_contain_text(HOSTILE)
    expect(report.locator("footer")).to_be_attached()
    expect(report.locator("#plots svg")).to_have_count(12)


@pytest.mark.parametrize("width", [1280, 360])
def test_alone(browser, width):
    gate.check(table(), mlflow=False)
    address = Path("gate-report/report.html").resolve().as_uri()
    page, trouble = watched(browser, address, width)
    page.goto(address)
    assert_whole(page)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert trouble == []


def test_in_mlflows_artifact_viewer(browser, mlflow_server, monkeypatch):  # noqa: F811
    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_server)
    run = MlflowClient(mlflow_server).get_run(gate.check(table(), experiment="report in the viewer").run_id).info
    artifacts = f"{mlflow_server}/#/experiments/{run.experiment_id}/runs/{run.run_id}/artifacts/gate"
    page, trouble = watched(browser, (mlflow_server, f"blob:{mlflow_server}"))
    page.route("**/mlflow/assistant/**", lambda route: route.abort())  # its panel has the server look for local LLMs
    page.goto(f"{artifacts}/report.html")
    assert_whole(page.frame_locator("iframe"))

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
