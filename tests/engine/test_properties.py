"""What must hold for any input. The examples are seeded."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from tables import classification_table, judge, regression_table

import gate
from gate.checks import CHECKS
from gate.core import limits
from gate.data import table as tables

SEEDED = settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
EVERYTHING = {
    "checks": {name: {"min_p_value": 0.05} for name in ("rmse", "gini", "normality", "heteroscedasticity", "slices")},
    "segments": [{"by": "region"}, {"where": {"size": {"below": "p20"}}}],
}


@pytest.mark.parametrize(
    ("table", "policy"),
    [
        (regression_table(broken=3), {}),
        (regression_table(broken=3).drop(columns="id"), EVERYTHING),
        (
            regression_table().assign(user=lambda t: t.id // 7),
            EVERYTHING | {"columns": {"group": "user", "weight": "size"}},
        ),
        (classification_table(classes=3), {"prediction": "new_*", "baseline": "old_*"}),
        (
            classification_table()[["target", "label_new", "label_old"]],
            {"prediction": "label_new", "baseline": "label_old"},
        ),
    ],
)
def test_row_order_batches_and_threads_change_nothing(table, policy, monkeypatch):
    expected = judge(table, **policy).model_dump()
    assert judge(table.sample(frac=1, random_state=1), **policy).model_dump() == expected
    monkeypatch.setattr(tables, "batch_rows", lambda _: 301)
    for workers in (1, 5):
        monkeypatch.setattr(tables, "WORKERS", workers)
        assert judge(table, **policy).model_dump() == expected


@pytest.mark.parametrize("factor", [1e-9, 1e12])
def test_the_unit_of_the_target_changes_no_judgement(factor):
    table = regression_table(broken=2.5)
    scaled = judge(table.assign(**{name: table[name] * factor for name in ("target", "prediction", "baseline")}))
    plain = judge(table)
    assert [(c.status, c.p_value) for c in scaled.checks] == [
        (c.status, pytest.approx(c.p_value, abs=1e-6)) for c in plain.checks
    ]
    assert [piece.where for piece in scaled.slices] == [piece.where for piece in plain.slices]


def test_beyond_the_exact_size_only_order_statistics_are_sampled(monkeypatch):
    table, rules = regression_table(20_000), {"mae": {"max": 9}, "gini": {"max": 1}}
    segments = [{"where": {"id": {"below": 300}}}]
    exact = judge(table, rules, segments=segments).checks
    monkeypatch.setattr(limits, "EXACT_OBJECTS", 4000)
    result = judge(table, rules, segments=segments)
    assert [check.sampled for check in result.checks] == [False, True, False, False]
    assert [result.checks[i] for i in (0, 2, 3)] == [exact[i] for i in (0, 2, 3)]
    assert result.checks[1].interval[0] < exact[1].value < result.checks[1].interval[1]
    assert "sample" in result.notes[0]


NAMES = sorted(
    {c.name for c in CHECKS if any(map(c.serves, ("regression", "quantile", "probabilities", "labels")))}
    - {"shift", "response"}
)
NUMBERS = st.sampled_from([0, 1, 2, 0.5, 0.25, 1.0, -1, 1e-300, 1e-9, 1e30, 3.5, 100])
SPOILERS = st.sampled_from([None, np.nan, np.inf, 1e200, "x", ""])
CELLS = st.one_of(st.none(), st.sampled_from(["a", "b", "", " ", "1", "NA", "<b>", "日本"]))
RULES = st.fixed_dictionaries(
    {"severity": st.sampled_from(["fail", "fail", "warn"])},
    optional={
        "max": st.sampled_from([0, 0.5, "30%"]),
        "max_increase": st.sampled_from([0, "5%", -0.1]),
        "min_p_value": st.sampled_from([0.05, 1e-9]),
    },
).map(lambda rule: rule if len(rule) > 1 else rule | {"max": 1})
CHECKS_OF = st.dictionaries(
    st.sampled_from(NAMES) | st.sampled_from(["loss", "bias", "gini", "tails"]), RULES, min_size=1, max_size=2
)
CONDITIONS = st.recursive(
    st.none() | NUMBERS | st.dictionaries(st.sampled_from(["min", "below"]), NUMBERS | st.just("p50"), min_size=1),
    lambda inner: st.lists(inner, min_size=1, max_size=2) | st.fixed_dictionaries({"not": inner}),
    max_leaves=3,
)
SEGMENTS = st.fixed_dictionaries({"where": st.fixed_dictionaries({"x": CONDITIONS})}) | st.fixed_dictionaries(
    {"by": st.sampled_from(["c", "x", "target"]), "min_rows": st.sampled_from([1, 3])}, optional={"checks": CHECKS_OF}
)
POLICIES = st.fixed_dictionaries(
    {"missing_target": st.sampled_from(["error", "drop"])},
    optional={
        "checks": CHECKS_OF,
        "segments": st.lists(SEGMENTS, max_size=1),
        "columns": st.fixed_dictionaries({}, optional={"group": st.just("c"), "weight": st.just("w")}),
    },
)


@st.composite
def awkward_cases(draw):
    rows, repeats = draw(st.integers(1, 8)), draw(st.sampled_from([1, 1, 12]))

    def column(cells):
        return draw(st.lists(cells, min_size=rows, max_size=rows)) * repeats

    labels, scores = st.sampled_from([0, 1, 2]), st.sampled_from([0.0, 1.0, 0.5, 0.1])
    task, target, output = draw(
        st.sampled_from(
            [
                ({"task": "regression"}, NUMBERS, NUMBERS),
                ({"task": "regression", "loss": "squared"}, NUMBERS, NUMBERS),
                ({"predicts": "median"}, NUMBERS, NUMBERS),
                ({"task": "binary"}, st.booleans(), scores),
                ({"task": "multiclass"}, labels, labels),
                ({}, labels, NUMBERS),
            ]
        )
    )
    table = {"target": column(target), "prediction": column(output), "baseline": column(output)}
    table |= {"x": column(NUMBERS | st.none()), "c": column(CELLS), "w": column(st.sampled_from([0, 1, 1e-9, 50]))}
    if draw(st.integers(0, 7)) == 7:
        table[draw(st.sampled_from(sorted(table)))][0] = draw(SPOILERS)
    return pd.DataFrame(table).drop(columns=["baseline"] * draw(st.sampled_from([0, 0, 1]))), draw(POLICIES) | task


def judged_or_refused(table, policy, report):
    shutil.rmtree("out", ignore_errors=True)
    try:
        result = gate.check(table, policy=policy, out="out", mlflow=False, report=report)
    except gate.GateError:
        assert gate.Result.load("out").verdict == "error"
        return
    json.loads(Path("out/result.json").read_text(encoding="utf-8"), parse_constant=pytest.fail)
    assert not any("crashed" in note for note in result.notes)
    judged = [check for check in result.checks if check.status not in ("skipped", "error")]
    assert all(check.value is not None and "nan" not in check.message for check in judged)
    if result.passed:
        assert judged
        unjudged = {c.check for c in result.checks if c not in judged and c.severity == "fail" and c.segment is None}
        assert unjudged <= ({"skill", "pr_auc"} if table.target.nunique() == 1 else set())  # these need two targets


@pytest.mark.slow
@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(SEEDED, max_examples=400)
@given(awkward_cases())
def test_any_table_and_policy_give_a_verdict_or_a_clear_error(case):
    judged_or_refused(*case, report=False)


@pytest.mark.slow
@settings(SEEDED, max_examples=30)
@given(awkward_cases())
def test_the_report_can_be_made_of_any_table(case):
    judged_or_refused(*case, report=True)
