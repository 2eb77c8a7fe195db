from xml.etree import ElementTree

import leather
import pytest

from gate.explain.marks import Mark, Panel, Plot
from gate.report.charts import draw

NAN = float("nan")


def drawn(*marks, **options):
    return ElementTree.fromstring(draw(Plot(name="a", title="A", panels=[Panel(None, marks)], **options)).file)


def test_points_lie_on_the_grid_lines_of_their_values():
    svg = drawn(Mark("points", [2], [30], "candidate"), x_range=(0, 4), y_range=(0, 50))
    ticks = {tick[1].text: tick[0] for tick in svg.iterfind(".//*[@class='tick']")}
    assert svg.find(".//{*}path").get("d") == f"M{ticks['2'].get('x1')} {ticks['30'].get('y1')}h0"


def test_a_missing_value_breaks_a_line():
    outline = drawn(Mark("line", [1, 2, 3, 4, 5], [1, 2, NAN, 2, 1], "candidate")).find(".//{*}path").get("d")
    assert [letter for letter in outline if letter.isalpha()] == list("MLML")


@pytest.mark.parametrize("values", [[], [0.0], [1e-40, 2e-40], [-1e50, 1e50], [1e9, 1e9 + 1], [NAN]])
def test_any_range_gets_distinct_ticks(values):
    axis = drawn(Mark("line", values, values, "candidate")).find(".//*[@class='axis bottom']")
    labels = [text.text for text in axis.iterfind(".//{*}text")]
    assert len(set(labels)) == len(labels) > 0


def test_leathers_theme_is_left_as_it_was():
    before = dict(vars(leather.theme))
    assert b"Monaco" not in ElementTree.tostring(drawn(Mark("line", [1, 2], [1, 2], "candidate", label="new")))
    assert vars(leather.theme) == before
