import re

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from tables import classification_table

import gate
from gate.core import limits
from gate.explain import for_report


@pytest.fixture(autouse=True)
def _without_plots(monkeypatch):
    monkeypatch.setattr(for_report, "plots_of", lambda *_: [])


def model(rows):
    return 40 + 3 * rows["size"] + 4 * np.sin(rows.age) + 5 * rows.sale


def prices(rows=3000, seed=0):
    """Two runs of one sound model."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"size": rng.uniform(0, 10, rows), "age": rng.uniform(1, 7, rows)})
    table = table.assign(sale=rng.random(rows) < 0.1, region=rng.choice(["north", "south", *"abcdefghij"], rows))
    noise = {"target": 1.5, "prediction": 0.3, "baseline": 0.3}
    return table.assign(**{name: model(table) + rng.normal(0, size, rows) for name, size in noise.items()})


PRICES = prices()
NORTH, SOUTH, NEW = PRICES.region == "north", PRICES.region == "south", PRICES.prediction
SHUFFLED = np.roll(NEW, 7)
SCORES = classification_table(4000)[["target", "prediction", "baseline", "x"]]
ODDS = SCORES.prediction / (1 - SCORES.prediction)


def check(table, **options):
    return gate.check(table, mlflow=False, **options)


def named(result):
    return [(cause.kind, cause.feature, cause.where.get("region")) for cause in result.causes]


def fed(**changed):
    """The candidate's predictions when it is given other features than the table's."""
    return NEW + model(PRICES.assign(**changed)) - model(PRICES)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("prediction", "cause", "words"),
    [
        (NEW + 2, ("offset", None, None), "above the baseline"),
        (NEW * 100, ("scale", None, None), "is 100 times the baseline"),
        (NEW * 1.8 + 32, ("scale", None, None), "is 1.8 times the baseline, plus 3"),
        (np.log(NEW), ("scale", None, None), "is the logarithm of"),
        (SHUFFLED, ("shuffled", None, None), "a bad join"),
        (NEW.mask(PRICES.index % 20 == 0, 0), ("constant", None, None), "one value, 0, to 5% of the rows"),
        (NEW.mask(PRICES.index % 300 == 0, NEW * 40), ("outliers", None, None), "absurd on 0.33%"),
        (fed(age=4), ("feature", "age", None), "no longer responds to age"),
        (fed(sale=False), ("feature", "sale", None), "no longer responds to sale"),
        (fed(size=PRICES["size"] * 2.2), ("feature", "size", None), "(2.2 times as strongly)"),
        (NEW.mask(NORTH, NEW * 1.6), ("scale", None, "north"), "Where region = north, the candidate is 1.6 times"),
        (NEW.mask(NORTH, NEW - 6), ("offset", None, "north"), "below the baseline"),
        (NEW.mask(NORTH, fed(age=1.5)), ("feature", "age", "north"), "no longer responds to age"),
        (NEW.mask(NORTH, 55), ("constant", None, "north"), "one value, 55, to every row"),
        (NEW.mask(NORTH, SHUFFLED), ("shuffled", None, "north"), "a bad join"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_planted_cause_is_named_alone(prediction, cause, words):
    result = check(PRICES.assign(prediction=prediction))
    assert named(result) == [cause]
    assert words in result.causes[0].message
    assert result.causes[0].explains > 0.9


@pytest.mark.parametrize(
    ("odds", "kind", "words"),
    [
        (ODDS * 6, "prior", "ranking is intact"),
        (ODDS**3, "confidence", "too sure: its log-odds are 3 times"),
        (ODDS**0.3, "confidence", "too unsure"),
        (1 / ODDS, "scale", "the other's probability"),
    ],
    ids=["prior", "sure", "unsure", "swapped"],
)
def test_causes_in_probabilities(odds, kind, words):
    (cause,) = check(SCORES.assign(prediction=odds / (1 + odds))).causes
    assert (cause.kind, cause.explains > 0.9) == (kind, True)
    assert words in cause.message


def test_the_favoured_one_of_several_classes_is_named():
    table = classification_table(classes=4).filter(regex="^(target|x|new|old)").eval("new_2 = new_2 * 5")
    scores = table.filter(like="new_")
    table[scores.columns] = scores.div(scores.sum(axis=1), axis=0)
    (cause,) = check(table, prediction="new_*", baseline="old_*").causes
    assert "leans to the class 2" in cause.message


@pytest.mark.slow
def test_causes_in_labels():
    table = classification_table(4000, classes=3)
    labels = table[["target", "x"]].assign(baseline=table.label_old)

    def kinds(prediction):
        return [cause.kind for cause in check(labels.assign(prediction=prediction), task="multiclass").causes]

    assert kinds(table.label_new.mask(table.new_1 > 0.08, 1)) == ["prior"]
    assert kinds(table.label_new.mask(table.x > 1, 0)) == ["constant"]
    assert kinds(table.label_new.mask(table.x > 1, np.roll(table.label_new, 1))) == ["shuffled"]


def test_a_task_with_losses_alone_can_have_outliers():
    loss = (PRICES.target - PRICES.baseline).abs()
    table = pd.DataFrame({"old": loss, "new": loss.mask(loss.index % 200 == 0, 500)})
    result = check(table, task="custom", prediction="new", baseline="old", policy={"direction": "lower_is_better"})
    assert named(result) == [("outliers", None, None)]


@pytest.mark.parametrize(
    ("prediction", "causes"),
    [
        (NEW.mask(NORTH, NEW * 1.6).mask(SOUTH, 55), [("scale", None, "north"), ("constant", None, "south")]),
        (NEW.mask(NORTH, NEW * 1.6) + 1.5, [("scale", None, "north"), ("offset", None, None)]),
    ],
    ids=["two slices", "a slice and the table"],
)
def test_two_causes_at_once_come_largest_first(prediction, causes):
    assert named(check(PRICES.assign(prediction=prediction))) == causes


@pytest.mark.parametrize("share", [1, NORTH * 3], ids=["table", "slice"])
def test_plain_noise_blocks_without_a_cause(share):
    result = check(PRICES.assign(prediction=NEW + share * np.random.default_rng(1).normal(0, 2, len(NEW))))
    assert (result.verdict, result.causes) == ("fail", [])


@pytest.mark.slow
def test_a_flaw_that_both_models_share_is_no_cause():
    sure = ODDS**3 / (1 + ODDS**3)
    result = check(SCORES.assign(baseline=sure, prediction=sure.mask(SCORES.index % 8 == 0, np.roll(sure, 1))))
    assert (result.verdict, result.causes, result.opportunities[0].action) == ("fail", [], "recalibrate")


def test_a_healthy_update_has_none_even_if_a_strict_rule_blocks_it():
    assert check(PRICES).causes == []
    result = check(PRICES, policy={"checks": {"loss": {"max": 0.1}}})
    assert (result.verdict, result.causes) == ("fail", [])


def test_without_a_report_nothing_is_sought(monkeypatch):
    monkeypatch.setattr(for_report, "diagnosed", None)
    result = check(PRICES.assign(prediction=NEW + 2), report=False)
    assert (result.verdict, result.causes, result.opportunities, result.notes) == ("fail", [], [], [])


@pytest.mark.slow
def test_row_order_and_unit_change_nothing():
    table = PRICES.assign(prediction=fed(age=4))
    moved = table[::-1].assign(**{name: table[name] * 1024 for name in ("target", "prediction", "baseline")})
    first, reordered, scaled = (check(one).causes for one in (table, table[::-1], moved))
    assert first == reordered
    assert (scaled[0].feature, scaled[0].explains) == ("age", pytest.approx(first[0].explains, abs=0.02))


@pytest.mark.slow
def test_a_sample_of_a_large_table_gives_the_whole_tables_figures(monkeypatch):
    monkeypatch.setattr(limits, "SEARCH_OBJECTS", 10_000)
    table = prices(40_000)
    broken = table.assign(prediction=table.prediction.mask(table.region == "north", table.prediction * 1.2))
    result = check(broken)
    assert named(result) == [("scale", None, "north")]
    (kept,) = (one for one in result.opportunities if one.action == "keep_baseline")
    assert kept.interval[0] < 1 - result.baseline_mean_loss / result.mean_loss < kept.interval[1]
    rare = check(table.assign(prediction=table.prediction.mask(table.index % 5000 == 0, table.prediction * 1000)))
    assert re.search(r"absurd on 0\.0(19|2|21)% of the rows", rare.causes[0].message)


def test_the_models_tell_twin_features_apart():
    table = PRICES.drop(columns=["prediction", "baseline"]).assign(a_twin=PRICES.age)
    result = check(table, model=lambda rows: model(rows.assign(age=4)), baseline_model=model)
    assert named(result) == [("feature", "age", None)]
    assert "Shuffling age moves the baseline, and never the candidate." in result.causes[0].message
    assert result.next_steps[0].startswith("The candidate responds to size (")


def test_rows_with_inputs_that_training_never_had_are_tied_to_the_damage():
    holes = PRICES.index % 25 == 0
    table = PRICES.assign(age=PRICES.age.mask(holes), prediction=NEW.mask(holes, NEW + 30))
    result = check(table, train=prices(seed=1))
    assert named(result) == [("feature", "age", None)]
    assert "age is missing in 4% of the rows, against 0% in training. Those rows have 2" in result.causes[0].message


@pytest.mark.parametrize(
    ("changed", "words"),
    [
        ({"size": PRICES["size"] * 100}, "times its size in training"),
        ({"size": PRICES["size"].mask(NORTH, 5000)}, "size is over 8 times its largest value in training in 8"),
        ({"age": 3.5}, "age has one value in every row"),
        ({"age": np.nan}, "age is missing in every row"),
        ({"region": PRICES.region.replace("north", "Nord")}, "region has values that training never saw in 8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unusual_inputs_without_a_regression_are_told_and_are_no_cause(changed, words):
    result = check(PRICES.assign(**changed), train=prices(seed=1))
    assert (result.causes, len(result.next_steps)) == ([], 1)
    assert words in result.next_steps[0]
    assert "Nord" not in result.next_steps[0]


def test_drift_over_time_and_new_ids_are_not_unusual():
    def dated(table, start, days):
        day = pd.Timestamp(start) + pd.to_timedelta(table.index % days, "D")
        return table.assign(day=day, year=day.year, order=start + table.index.astype(str))

    later = dated(PRICES, "2026-01-01", 30).eval("size = size * 1.5")
    assert check(later, train=dated(prices(seed=1), "2023-01-01", 1000)).next_steps == []


def test_a_training_table_that_cannot_be_read_changes_no_verdict():
    result = check(PRICES, train="absent.parquet")
    assert result.passed
    assert "not compared with the training table" in result.next_steps[0]


def test_a_leak_is_a_cause_and_no_opportunity():
    invoice = PRICES.target + np.random.default_rng(1).normal(0, 0.3, len(NEW))
    result = check(PRICES.assign(invoice=invoice, prediction=0.8 * invoice + 0.2 * NEW))
    assert (result.verdict, named(result)) == ("pass", [("leak", "invoice", None)])
    assert not any("invoice" in one.features for one in result.opportunities)


def test_the_example_in_the_docs():
    exec(
        re.search(r"(?s)```python\n(.*?)```", (ROOT / "docs/4-reference/causes.md").read_text(encoding="utf-8"))[1], {}
    )
