from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tables import regression_table

import gate
from gate.core import limits
from gate.explain import explorer
from gate.explain.aggregates import Aggregates


def explored(table, **options):
    result = gate.check(table, mlflow=False, **options)
    return result, Aggregates.load("gate-report").explorer


def test_every_row_is_in_the_range_that_its_label_names():
    table = regression_table().set_index("id", drop=False)
    _, found = explored(table)
    bins = next(feature for feature in found.features if feature.name == "size")
    ids, codes = np.array([int(row[0]) for row in found.cells]), np.array(list(bins.codes))
    assert (found.complete, len(bins.labels)) == (True, 10)
    for code, label in zip("ABCDEFGHIJ", bins.labels, strict=True):
        assert sorted(ids[codes == code]) == table.query(label).id.tolist()


@pytest.mark.parametrize("searched", [5_000, 100_000])
def test_a_sample_is_weighted_back_to_the_table(monkeypatch, searched):
    monkeypatch.setattr(limits, "SEARCH_OBJECTS", searched)
    monkeypatch.setattr(explorer, "_FIGURE_BYTES", 150_000)
    table = regression_table(30_000, broken=4)
    result, found = explored(table)
    weight, loss = np.array(found.figures["stands_for"]), np.array(found.figures["loss"])
    assert (found.complete, len(weight) < 4000) == (False, True)
    assert weight.sum() == pytest.approx(30_000, rel=0.04)
    assert np.average(loss, weights=weight) == pytest.approx(result.mean_loss, rel=0.04)
    assert np.mean(loss) > 1.2 * result.mean_loss
    assert int(found.cells[found.lists["worst"][0]][0]) == table.eval("abs(target - prediction)").idxmax()


def test_it_opens_on_a_slice_that_no_column_shows_and_offers_the_calendar():
    table = regression_table(4000).assign(day=pd.date_range("2026-01-01", periods=4000, freq="5h"))
    sunday = table.day.dt.day_of_week == 6
    table["prediction"] += sunday * np.random.default_rng(0).normal(0, 4, 4000)
    _, found = explored(table)
    assert (found.features[0].name, found.features[0].codes.count("A")) == ("slice 1", sunday.sum())
    assert len(next(feature for feature in found.features if feature.name == "day: weekday").labels) == 7


def test_a_regressed_slice_has_a_file_of_all_its_rows_the_most_regressed_first():
    table = regression_table(broken=3)
    result = gate.check(table, mlflow=False, report=False)
    sample = pd.read_csv(Path("gate-report", result.samples["slice 1"]))
    assert sorted(sample.id) == table.id[table.region == "north"].tolist()
    assert sample.loss_change.is_monotonic_decreasing


def test_a_policy_that_asks_for_no_samples_gets_no_raw_row():
    table = regression_table(broken=3).assign(id=lambda table: "person-" + table.id.astype(str))
    result, found = explored(table, policy={"samples": {"worst": 0, "best": 0, "regressed": 0}})
    assert (found.cells, len(found.features)) == ([], 4)
    assert not any(b"person-" in Path("gate-report", name).read_bytes() for name in result.files)
