import html
import io
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from tables import classification_table, regression_table

import gate
from gate.explain.aggregates import Aggregates
from gate.report.page import report_files
from gate.report.story import findings
from gate.tasks.base import Task

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
HOSTILE = "<script>alert(1)</script>\"'&$\\frac{$ \x1b {{7*7}} 漢字"
RNG = np.random.default_rng(0)
COMMON = {"lorenz", "loss-change"}
NUMERIC = {*COMMON, "residual-histogram", "residuals-vs-fitted", "normal-qq", "scale-location"}


def report(table, **options):
    result = gate.check(table, mlflow=False, **options)
    page = Path("gate-report/report.html").read_text(encoding="utf-8")
    assert len(page.encode()) < (2_000_000 if len(result.checks) > 1000 else 1_000_000)
    for path in Path("gate-report/plots").iterdir():
        assert not re.search(r"\b(nan|inf)\b", ElementTree.tostring(ElementTree.parse(path).getroot(), "unicode"))
    assert page.count("<script") == 2
    return result, re.sub(r"base64,[^\"]*", "", page.partition("<script")[0])


def plots(result):
    return {Path(name).stem for name in result.files if name.startswith("plots/")}


def test_the_parts_come_in_order_and_tell_the_story():
    result, page = report(regression_table(broken=3))
    assert re.findall(r'section id="(\w+)"', page) == ["slices", "explore", "rows", "checks", "drivers", "plots"]
    assert "Do not ship" in page
    assert all(check.message in html.unescape(page) for check in findings(result))
    assert re.search(r"of the 100 worst rows have <b>region = north</b>", page)
    assert plots(result) == {*NUMERIC, "cooks-distance"}
    assert set(re.findall(r"\w+://[^/]*", page)) == {"http://www.w3.org"}  # the name of SVG, which is never fetched


def test_the_page_is_made_from_the_saved_result_and_aggregates_alone():
    report(regression_table(broken=3))
    again = report_files(gate.Result.load("gate-report"), Aggregates.load("gate-report"), {})
    assert again == {name: Path("gate-report", name).read_bytes() for name in again}


def test_a_sound_model_shows_no_made_up_pattern():
    _, page = report(regression_table())
    assert "meets the policy" in page
    assert (page.count("No pattern found"), page.count("No feature value is clearly more common")) == (2, 3)


def labels(classes, rows):
    target = RNG.integers(0, classes, rows)
    guesses = {name: np.where(RNG.random(rows) < 0.8, target, RNG.integers(0, classes, rows)) for name in "ab"}
    return {"target": target, "prediction": guesses["a"], "baseline": guesses["b"], "x": RNG.normal(size=rows)}


def quantiles():
    table = regression_table()
    return table.assign(
        **{f"{name}_{q}": table[name] + (q - 50) / 30 for name in ("prediction", "baseline") for q in (10, 50, 90)}
    )


def odd_columns():
    table = regression_table(400, broken=3)
    days = pd.Timestamp("2026-01-01") + pd.to_timedelta(table.id % 40, "D")
    gaps = table.noise.where(table.id % 3 > 0, np.inf).where(table.id % 5 > 0)
    return table.assign(day=days, flag=table.id % 2 == 0, empty=None, gaps=gaps, huge=table.noise * 1e300, same=1)


LIMIT = {"checks": {"loss": {"max": 1}}}
CUSTOM = {"task": "custom", "prediction": "loss", "policy": LIMIT}
SHAPES = {
    "three rows": (regression_table(3), {}, NUMERIC),
    "one row": (regression_table(1), {"policy": LIMIT}, NUMERIC),
    "constants": (dict.fromkeys(("target", "prediction", "baseline", "x"), [2.5] * 50), {}, NUMERIC),
    "perfect": (regression_table().eval("prediction = target"), {}, {*NUMERIC, "cooks-distance"}),
    "no features": (regression_table()[["target", "prediction"]], {}, NUMERIC - {"loss-change"}),
    "no samples": (regression_table(), {"policy": {"samples": {"worst": 0, "best": 0, "regressed": 0}}}, None),
    "odd columns": (odd_columns(), {}, None),
    "tiny": (regression_table()[["target", "prediction", "baseline", "size"]] * 1e-30, {}, None),
    "huge": (regression_table()[["target", "prediction", "baseline", "size"]] * 1e30, {}, None),
    "custom": (regression_table().eval("loss = noise**2")[["loss", "size"]], CUSTOM, {"lorenz", "residual-histogram"}),
    "weights and groups": (regression_table(), {"policy": {"columns": {"weight": "size", "group": "region"}}}, None),
    "quantiles": (quantiles(), {"prediction": "prediction_*", "baseline": "baseline_*"}, None),
    "1,000 classes": (labels(1000, 5000), {"task": "multiclass"}, {*COMMON, "confusion"}),
    "binary labels": (labels(2, 500), {}, {*COMMON, "confusion"}),
    "one class": (
        {"target": [1] * 30, "prediction": np.linspace(0.6, 1, 30)},
        {"task": "binary", "policy": LIMIT},
        None,
    ),
    "probabilities": (
        classification_table(classes=5).filter(regex="^(target|x|new|old)"),
        {"prediction": "new_*", "baseline": "old_*"},
        {*COMMON, "confusion", "reliability", "residual-histogram"},
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_of_table_gets_a_report(shape):
    table, options, expected = SHAPES[shape]
    result, page = report(table, **options)
    assert not re.search(r"\b(nan|None)\b", page)
    assert plots(result) == expected if expected else "lorenz" in plots(result)


@pytest.mark.slow
def test_wide_tables_long_cells_and_many_segments_keep_it_small():
    table = regression_table(5000, broken=3).assign(shop=np.arange(5000))
    table["region"] = table.region.mask(table.id == table.eval("abs(target - prediction)").idxmax(), "<" * 1_000_000)
    wide = pd.concat([table, pd.DataFrame(RNG.normal(size=(5000, 500))).add_prefix("x")], axis=1)
    segments = [{"by": "shop", "min_rows": 1, "checks": {"loss": {"max": 1}}}]
    result, page = report(wide, policy=LIMIT | {"segments": segments})
    assert "Less urgent checks are in result.json" in page
    assert next(iter(result.error_model.importances)) == "region"


@pytest.mark.slow
def test_many_columns_of_long_markup_keep_it_under_two_megabytes():
    values = np.array([f"{'<' * 300}{number}"[::-1] for number in range(25)])
    wide = pd.DataFrame({f"{column} {'&' * 80}": RNG.choice(values, 800) for column in range(80)})
    gate.check(pd.concat([regression_table(800, broken=3), wide], axis=1), mlflow=False)
    assert Path("gate-report/report.html").stat().st_size < 2_000_000


def test_users_text_stays_text_in_the_report_the_plots_and_the_notebook():
    table = pd.DataFrame(labels(3, 2000)).replace({0: "$\\x{$", 1: "<i>&\x1b漢", 2: HOSTILE})
    table[HOSTILE] = np.where(table.target == table.prediction, "fine", HOSTILE)
    result, page = report(table, policy={"segments": [{"by": HOSTILE}]})
    for text in (page, result._repr_html_()):
        assert "&lt;script&gt;" in text
        assert not re.search("<script|\x1b", text)
    assert "<i>&\\x1b漢" in "".join(ElementTree.parse("gate-report/plots/confusion.svg").getroot().itertext())


def test_a_ranking_is_shown_in_its_own_words_with_both_lists_and_the_relevant_items_marked():
    items = [f"<a rather long document name {place}>" for place in range(10)]
    table = pd.DataFrame({"query": np.repeat(np.arange(40), 10), "item": items * 40, "relevance": ([2] + [0] * 9) * 40})
    table["baseline"] = -(table.index % 10)
    table["prediction"] = table.baseline * np.where(table["query"] == 7, -1, 1)
    _, page = report(table, task="ranking")
    assert "Queries to look at" in page
    lists = re.findall(r'<p class="ranking">(.*?)</p>', page.partition("<h4>Query 7</h4>")[2])
    new, old = (re.findall(r"<(span|mark)>([^<]*)", found) for found in lists[:2])
    assert old[0] == new[9] == ("mark", html.escape(f"{items[0]} (2)"))
    assert [tag for tag, _ in new].count("mark") == 1


def test_a_few_of_the_tasks_pictures_are_shown(monkeypatch):
    content = io.BytesIO()
    Image.fromarray(RNG.integers(0, 255, (100, 100, 3), np.uint8)).save(content, "png")
    monkeypatch.setattr(Task, "files", lambda *_: {f"samples/worst/{i}.png": content.getvalue() for i in range(60)})
    _, page = report(regression_table(200))
    assert re.findall(r'alt="(\d+)', page) == ["0", "1", "2"]


def test_the_notebook_view_is_short_and_leads_with_the_breach():
    table = regression_table(broken=3).assign(shop=lambda table: table.id % 40)
    view = gate.check(table, policy={"segments": [{"by": "shop"}]}, mlflow=False, out=None)._repr_html_()
    assert view.index("FAIL") < view.index("<b>fail</b>") < view.index("less urgent")
    assert view.count("<tr>") == 20
    assert "no rows" in gate.Result(verdict="error", problems=["no rows"])._repr_html_()
