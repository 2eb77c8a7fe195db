from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from tables import regression_table

import gate
from gate.data.privacy import describe_publicly

MANY = range(300)


@pytest.mark.parametrize(
    ("name", "values", "condition", "public"),
    [
        ("region", ["north", "South Wales"], "South Wales", True),
        ("airport", [f"{a}{b}X" for a in "ABCDEFGHIJ" for b in "ABCDEFGHIJ"], ["AAX", None], True),
        ("age", list(MANY), {"min": 60}, True),
        ("contact", ["a@example.com", "b@example.com", "c@example.com"], "a@example.com", False),
        ("street", ["12 High Street", "3 Low Road"], "12 High Street", False),
        ("remark", ["my parcel never came to the door", "ok"], "my parcel never came to the door", False),
        ("handle", [f"blue{i}" for i in MANY], "blue7", False),
        ("number", list(MANY), 7, False),
        ("userId", list(MANY), {"min": 7, "below": 9}, False),
        ("patient", ["aa", "bb", "cc"], "aa", False),
        ("driver", ["Ada Berg", "Bo van Dam", "C. Øst", "Eng, Di", "Fay O'Hara"], "Ada Berg", False),
        ("cut", ["Fair", "Good", "Very Good", "Premium", "Ideal"], "Very Good", True),
        ("sales_region", [f"{side} Europe" for side in ("North", "East", "South", "West", "Mid")], "East Europe", True),
        ("date_of_birth", [date(1970, 1, day) for day in range(1, 9)], "1970-01-03", False),
        ("note", ["Refund it.", "I want a refund."], {"contains": "a refund"}, True),
        ("note", ["Call Quist today", "ask Quist"], {"contains": ["today", "quist"]}, False),
        ("note", ["write to kari.vik@example.com", "thanks @kari"], {"contains": "kari"}, False),
    ],
)
def test_only_values_that_many_share_are_shown(name, values, condition, public):
    shown = describe_publicly({name: condition}, pl.DataFrame({name: values}))
    assert ("see the report" not in shown, name in shown) == (public, True)


@pytest.mark.slow
def test_one_persons_slice_or_segment_is_named_only_in_the_output_folders_own_files(command):
    table = regression_table(4000).assign(contact=lambda t: [f"u{i // 40}@example.com" for i in t.id])
    table.assign(prediction=table.prediction + 30 * (np.arange(4000) // 40 == 7)).to_parquet("t.parquet")
    for policy in ("task: regression", "segments: [{by: contact}]"):
        Path("gate.yaml").write_text(policy)
        outcome = command("check", "t.parquet", "--no-mlflow")
        public = outcome.text + "".join(Path("gate-report", name).read_text() for name in ("summary.md", "junit.xml"))
        assert (outcome.code, "example.com" in public) == (1, False)
        assert outcome.result["slices"][0]["where"] == {"contact": "u7@example.com"}


@pytest.mark.parametrize("name", ["kari{}@example.com", "Kari Vik{}"])
def test_classes_and_segments_that_are_people_are_not_named(name):
    rng, people = np.random.default_rng(0), [name.format(letter) for letter in "abcdef"]
    target, guess = rng.choice(people, (2, 900))
    old = np.where(rng.random(900) < 0.8, target, guess)
    table = {"target": target, "baseline": old, "prediction": np.where(old == people[0], people[1], old), "to": guess}
    result = gate.check(table, policy={"task": "multiclass", "segments": [{"by": "to"}]}, mlflow=False)
    public = str(result) + "".join(Path("gate-report", file).read_text() for file in ("summary.md", "junit.xml"))
    assert (result.classes[0].label, "Recall of" in public, "kari" in public.lower()) == (people[0], True, False)
