"""Words, scripts, clusters and calendars, from the table to the rule that names them."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import yaml
from conftest import ROOT
from tables import judge, regression_table

import gate
from gate.core import limits
from gate.slices import columns, text
from gate.slices.clusters import cluster_features
from gate.slices.search import Search

ROWS = 3000
WORDS = np.array([first + second for first in "bcdfghjklm" for second in ("a", "e", "io", "ou", "y", "ee")])
TOPICS = np.array(["tea", "dog", "bike", "lamp", "soup", "rain", "film", "shoe", "bank", "song", "boat", "milk"])


def reviews(rng, rows=ROWS):
    return pd.Series([" ".join(rng.choice(WORDS, size)) for size in rng.integers(3, 30, rows)])


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(1)
    table = regression_table(ROWS, scale=0.9)[["id", "target", "prediction", "baseline"]]
    topic = rng.integers(0, len(TOPICS), ROWS)
    points = (rng.normal(size=(len(TOPICS), 24))[topic] + rng.normal(3, 0.6, (ROWS, 24))).astype(np.float32)
    return table.assign(
        review=reviews(rng) + " " + TOPICS[topic],
        time=pd.Timestamp("2022-01-01") + pd.to_timedelta(rng.integers(0, 2 * 365 * 24, ROWS), "h"),
        embedding=list(points),
        topic=topic,
    )


def damaged(table, rows, *kept):
    prediction = table.target - (table.target - table.prediction) * np.where(rows, 4, 1)
    return table[["id", "target", "baseline", *kept]].assign(prediction=prediction)


def named(table, **policy):
    """The first regressed slice. Its rule, pasted into a policy as YAML, must select the same rows."""
    top = next(piece for piece in judge(table, **policy).slices if piece.kind == "regressed")
    segments = [{"where": yaml.safe_load(yaml.safe_dump(top.where)), "checks": {"loss": {"min": 0}}}]
    (pasted,) = judge(table, {}, segments=segments, **policy).checks
    assert (pasted.rows, pasted.value) == (top.rows, pytest.approx(top.loss))
    return top


def is_about(top, rows):
    return abs(top.rows - rows.sum()) < 0.15 * rows.sum() and top.loss > 3 * top.baseline_loss


@pytest.mark.parametrize(
    ("added", "condition"),
    [
        (["NOT!"], {"contains": "not"}),
        (["never", "hardly"], {"contains": ["never", "hardly"]}),
        (["ba ce"], {"contains": "ba ce"}),
        (["слово", "другое", "третье", "ещё", "снова", "опять", "тоже", "нет"], {"script": "cyrillic"}),
    ],
)
def test_a_word_a_phrase_or_a_script_is_named(table, added, condition):
    rows = table.id % 20 == 0
    review = table.review.where(~rows, table.review + " " + np.resize(np.repeat(added, 20), ROWS))
    where = named(damaged(table.assign(review=review), rows, "review")).where
    assert {key: sorted(np.ravel(value)) for key, value in where["review"].items()} == {
        key: sorted(np.ravel(value)) for key, value in condition.items()
    }


@pytest.mark.parametrize(
    ("column", "rows", "condition"),
    [
        ("review", lambda t: t.review.str.count(" ") >= 27, {"words": {"min": 28}}),
        (
            "review",
            lambda t: (t.topic == 0) & (t.review.str.count(" ") < 14),
            {"contains": "tea", "words": {"below": 15}},
        ),
        ("time", lambda t: t.time.dt.day_of_week >= 5, {"weekday": [6, 7]}),
        ("time", lambda t: t.time.dt.hour.isin([23, 0]), {"hour": [0, 23]}),
        ("time", lambda t: t.time.dt.month == 2, {"month": 2}),
        ("time", lambda t: (t.time.dt.day_of_week == 0) & (t.time.dt.hour < 12), {"weekday": 1, "hour": {"below": 12}}),
    ],
)
def test_lengths_and_calendars_are_named(table, column, rows, condition):
    assert named(damaged(table, rows(table), column)).where == {column: condition}


@pytest.mark.parametrize("form", ["list", "columns", "stated columns", "csv", "two numbers"])
def test_a_cluster_is_named_however_the_embedding_is_saved(table, form, tmp_path):
    rows, points = table.topic == 3, np.stack(table.embedding)
    broken, policy, key = damaged(table, rows, "embedding"), {}, "embedding"
    if "columns" in form:
        broken, key = broken.drop(columns="embedding").join(pd.DataFrame(points).add_prefix("v")), "v*"
        policy = {"columns": {"embedding": "v*"}} if "stated" in form else {}
    elif form == "csv":
        broken.assign(embedding=[str(row) for row in points.round(3).tolist()]).to_csv(
            broken := tmp_path / "t.csv", index=False
        )
    elif form == "two numbers":
        broken["embedding"] = list(np.column_stack(np.divmod(table.topic, 4)) + points[:, :2] / 20 + 50)
    top = named(broken, **policy)
    assert list(top.where) == [key]
    assert is_about(top, rows)


@pytest.mark.parametrize("failed", [None, np.zeros(24, np.float32)])
def test_rows_without_an_embedding_are_a_slice(table, failed):
    rows = table.id % 20 == 0
    embedding = [failed if row else point for row, point in zip(rows, table.embedding, strict=True)]
    top = named(damaged(table.assign(embedding=embedding), rows, "embedding"))
    assert (top.where, top.rows) == ({"embedding": None}, rows.sum())


@pytest.mark.slow
def test_a_cluster_is_named_by_its_words_and_shown_by_its_rows_in_private(table, command):
    half = table.review.where(table.id % 2 == 0, table.review.str.rpartition(" ")[0])
    wide = list(np.tile(np.stack(table.embedding), 30))
    damaged(table.assign(review=half, embedding=wide), table.topic == 0, "review", "embedding").to_parquet("t.parquet")
    outcome = command("check", "t.parquet", "--no-mlflow", "--out", "out")
    top = gate.Result.load("out").slices[0]
    assert top.description == "embedding is near 'tea'"
    assert len(top.nearest) == 5
    assert set(top.nearest) <= {f"id {i}: {half[i]}" for i in table.id[table.topic == 0]}
    public = outcome.out + Path("out/summary.md").read_text()
    assert top.description in public
    assert not any(text in public for text in (*top.nearest, "vector"))


@pytest.mark.slow
def test_a_sample_finds_the_rule_and_all_rows_measure_it(table, monkeypatch):
    monkeypatch.setattr(limits, "SEARCH_OBJECTS", 5000)
    monkeypatch.setattr(text, "_MOST_BYTES", 200_000)
    large = pd.concat([table] * 4, ignore_index=True).assign(id=lambda t: t.index)
    large = large.assign(review=large.review + " x" + large.id.astype(str))
    large = large.assign(**regression_table(len(large), scale=0.9)[["target", "prediction", "baseline"]])
    rows = large.topic == 1
    top = named(damaged(large, rows, "review"))
    assert (top.where, top.rows) == ({"review": {"contains": "dog"}}, rows.sum())
    wide = damaged(large, rows).join(pd.DataFrame(np.stack(large.embedding)).add_prefix("v"))
    assert is_about(named(wide), rows)


def test_row_order_changes_nothing_even_without_an_id(table):
    labels = pd.DataFrame(
        {"target": "a", "baseline": np.where(table.id % 9 == 0, "b", "a"), "embedding": table.embedding}
    )
    labels = labels.assign(prediction=labels.baseline.where(table.topic != 2, "b"))
    labels.loc[::2, ["target", "prediction", "baseline"]] = labels[::2][["target", "prediction", "baseline"]].replace(
        {"a": "b", "b": "a"}
    )
    first, second = (judge(rows).slices for rows in (labels, labels.sample(frac=1, random_state=0)))
    assert first
    assert first == second


@pytest.mark.parametrize("case", ["rare", "copies", "one customer", "number"])
def test_what_could_be_one_persons_is_in_no_public_output(table, case, command):
    secret, rows = "5551234567" if case == "number" else "zelmira", table.id < (20 if case == "rare" else 90)
    written = f"{secret} wrote this very note" if case == "copies" else table.review + f" {secret}"
    broken = damaged(table.assign(review=table.review.where(~rows, written)), rows, "review")
    broken.assign(customer=np.where(rows, -1, table.id)).to_parquet("t.parquet")
    Path("p.yaml").write_text(
        "columns: {group: customer}" if case == "one customer" else "columns: {exclude: customer}"
    )
    outcome = command("check", "t.parquet", "--policy", "p.yaml", "--no-mlflow", "--out", "out")
    public = [outcome.out, outcome.err, *(Path("out", name).read_text() for name in ("summary.md", "junit.xml"))]
    assert outcome.code in (0, 1)
    assert secret not in "".join(public)


def test_short_text_is_searched_when_the_policy_says_so(table):
    rows = table.id % 20 == 0
    broken = damaged(table.assign(url=np.where(rows, "shop/", "blog/") + table.id.astype(str)), rows, "url")
    assert named(broken, columns={"text": "url"}).where == {"url": {"contains": "shop"}}


@pytest.mark.parametrize(
    ("stated", "message"),
    [({"text": "topic"}, "not text"), ({"embedding": "topic"}, "holds no lists"), ({"embedding": "v*"}, "no column")],
)
def test_a_column_that_is_not_what_the_policy_says_is_refused(table, stated, message):
    with pytest.raises(gate.GateError, match=message):
        judge(table, columns=stated)


def test_the_error_model_names_a_word_and_the_features_are_made_once(table, tmp_path, monkeypatch):
    calls, derive = [], columns.derived_features
    monkeypatch.setattr(columns, "derived_features", lambda *given: calls.append(1) or derive(*given))
    result = gate.check(damaged(table, table.topic == 1, "review"), out=tmp_path / "out", mlflow=False)
    assert result.regression_model.directions["review"] == "review contains 'dog'"
    assert calls == [1]


def test_the_example_in_the_docs_names_the_long_texts(command):
    page = (ROOT / "docs/4-reference/features.md").read_text(encoding="utf-8")
    shutil.copytree(ROOT / "examples", "examples")
    outcome = command(*re.search(r"```sh\ngate (.*)", page)[1].split(), "--no-mlflow", "--no-report")
    assert outcome.code == 1
    assert re.search(r"Loss rose [\d.]+% where words in review >= \d+: \d+ rows", page)[0] in outcome.out


def test_copies_of_one_embedding_count_as_one_unit(table):
    rng, copy = np.random.default_rng(0), table.id % 100
    noisy = {name: table[name] + rng.normal(size=100)[copy] for name in ("prediction", "baseline")}
    result = judge(table[["target"]].assign(**noisy, embedding=table.embedding[copy].tolist()))
    assert (result.noise.dependence, result.passed) == (["embedding"], True)


def test_the_correction_counts_every_word_and_cluster(table):
    """With no effect anywhere, a rule's corrected p-value is below 0.05 in at most about 5% of searches."""
    features = list(text.text_features(pl.Series("review", table.review.tolist()), None))
    features += cluster_features("embedding", np.stack(table.embedding), None)
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(60):
        found = next(Search(features, rng.normal(size=ROWS)).distinct(1, every_pair=False), None)
        alarms += found is not None and found.score > 1.0  # exp(-1) / sqrt(2 pi z^2) is about 0.05 or less here
    assert alarms <= 3


@pytest.mark.parametrize(
    "saved",
    [lambda t: t.astype("int64") // 1000, lambda t: t.astype("int64"), lambda t: t.strftime("%Y%m%d").astype(int)],
)
def test_a_time_that_was_saved_as_a_number_has_its_calendar(saved):
    table, times = regression_table(3000), pd.date_range("2024-01-01", periods=3000, freq="101min", unit="ms")
    error = np.where(times.day_of_week == 6, 2.2, 0.85) * (table.prediction - table.target)
    result = judge(table.assign(prediction=table.target + error, created=saved(times)))
    assert (result.verdict, list(result.slices[0].where["created"])) == ("fail", ["weekday"])
