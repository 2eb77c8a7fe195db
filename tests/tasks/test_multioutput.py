import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.metrics import f1_score, log_loss, mean_absolute_error

import gate
from gate import GateError

PATTERNS = {"target": "y_*", "prediction": "new_*", "baseline": "old_*"}
OUTPUTS = ["mass", "width", "depth"]


def wide(parts, names):
    return pd.DataFrame(
        {f"{role}_{name}": values[:, i] for role, values in parts.items() for i, name in enumerate(names)}
    )


def parcels(factors=(1, 1, 1), rows=1500):
    """The mass is in far larger units. `factors` multiply the candidate's errors."""
    rng, units = np.random.default_rng(0), np.array([1000, 1, 0.01])
    true, shared, new, old = rng.normal(size=(4, rows, 3)) * units
    errors = {"new": (shared + new / 3) * factors, "old": shared + old / 3}
    table = wide({"y": true, **{role: true + error / 10 for role, error in errors.items()}}, OUTPUTS)
    return table.assign(carrier=rng.choice(list("abcdefgh"), rows))


def tags(rows=1500, labels=6):
    rng = np.random.default_rng(0)
    signal = rng.normal(-1, 2.5, (rows, labels))
    models = {role: expit(signal + rng.normal(0, 0.2, signal.shape)) for role in ("new", "old")}
    return wide({"y": (rng.random(signal.shape) < expit(signal)) * 1, **models}, [f"tag{i}" for i in range(labels)])


def judge(table, roles=PATTERNS, **policy):
    return gate.check(table, policy=policy or None, **roles, mlflow=False, report=False)


def failed(result):
    return {check.segment for check in result.checks if check.status == "fail" and check.segment}


def test_the_output_that_broke_is_named_whatever_its_units():
    assert judge(parcels((0.7, 1, 1))).verdict == "pass"
    assert failed(judge(parcels((0.7, 1, 1.15)))) == {"output=depth"}


def test_each_output_is_judged_in_its_own_units():
    table = parcels((1, 1.05, 1))
    found = judge(table, checks={"loss": {"min_p_value": 0.05}, "mae": {"max": 1}}).checks
    assert len(found) == 6
    for check in found:
        name = check.segment.removeprefix("output=")
        assert check.value == pytest.approx(mean_absolute_error(table[f"y_{name}"], table[f"new_{name}"]))
        assert (check.status == "fail") == (name == ("mass" if check.check == "mae" else "width"))
        if check.check == "loss":
            losses = [(table[f"{role}_{name}"] - table[f"y_{name}"]).abs() for role in ("new", "old")]
            assert check.p_value == pytest.approx(stats.ttest_rel(*losses).pvalue, rel=0.05)


def test_one_output_that_broke_in_one_group_is_found():
    table = parcels((0.8, 0.8, 0.8), rows=3000)
    table["new_depth"] += (table.carrier == "c") * 1.2 * (table.new_depth - table.y_depth)
    result = judge(table)
    assert (result.verdict, result.slices[0].where) == ("fail", {"carrier": "c", "output": "depth"})


def test_a_segment_does_not_pool_the_outputs():
    checks = {"loss": {"max_increase": "20%"}}
    result = judge(parcels((0.7, 1, 2)), checks={}, segments=[{"where": {"carrier": "a"}, "checks": checks}])
    (segment,) = failed(result)
    assert "depth" in segment


def test_without_a_baseline_one_useless_output_is_blocked():
    table, roles = parcels().filter(regex="^(y|new)_"), {"target": "y_*", "prediction": "new_*"}
    assert judge(table, roles).verdict == "pass"
    with pytest.raises(GateError, match=r"Is 'old_\*' the baseline"):
        judge(parcels(), roles)
    assert failed(judge(table.assign(new_depth=table.new_depth[::-1].to_numpy()), roles)) == {"output=depth"}


def test_matrices_and_a_baseline_file_give_the_same_values():
    table, checks = parcels(rows=200).assign(id=range(200)), {"mae": {"max_increase": "50%"}}
    matrices = {role: table.filter(regex=pattern[:-1]).to_numpy() for role, pattern in PATTERNS.items()}
    apart = {
        "target": "y_*",
        "prediction": "new_*",
        "baseline": "old_*",
        "baseline_from": table.filter(regex="old|id$")[::-1],
    }
    results = [
        judge(table, checks=checks),
        judge(None, matrices, checks=checks, classes=OUTPUTS),
        judge(table.filter(regex="^(y|new|id)"), apart, checks=checks),
    ]
    first, *others = ([(check.segment, check.value, check.baseline_value) for check in r.checks] for r in results)
    assert others == [first, first]


@pytest.mark.slow
def test_the_label_that_broke_is_named():
    table = tags()
    assert (judge(table).verdict, judge(table).task) == ("pass", "multilabel")
    assert failed(judge(table.assign(new_tag4=table.new_tag4.mean()), task="multilabel")) == {"output=tag4"}


def test_knowing_only_which_labels_are_common_is_no_skill():
    rates = np.array([0.9, 0.5, 0.05])
    true = np.random.default_rng(0).random((500, 3)) < rates
    table = wide({"y": true, "new": np.tile(rates, (500, 1))}, "abc")
    assert judge(table, {"target": "y_*", "prediction": "new_*"}).verdict == "fail"


def test_a_baseline_that_is_useless_on_one_output_excuses_nothing():
    assert judge(parcels((1, 1, 3)).assign(old_depth=0.0)).verdict == "error"


def test_labels_are_judged_together_and_one_by_one():
    table = tags(300)
    true, new = (table.filter(like=role).to_numpy() for role in ("y_", "new_"))
    found = {(c.check, c.segment): c.value for c in judge(table, checks={"f1": {"min": 0}, "loss": {"max": 9}}).checks}
    assert found["f1", None] == pytest.approx(f1_score(true, new > 0.5, average="micro"))
    assert found["loss", "output=tag2"] == pytest.approx(log_loss(true[:, 2], new[:, 2]))


def test_copies_of_a_label_add_no_evidence():
    table, checks = tags(300, labels=1), {"loss": {"min_p_value": 0.05, "in_segments": False}}
    copies = pd.concat([table.add_suffix(str(copy)) for copy in range(5)], axis=1)
    alone = judge(table, {role: pattern.replace("*", "tag0") for role, pattern in PATTERNS.items()}, checks=checks)
    assert judge(copies, checks=checks).checks[0].p_value == pytest.approx(alone.checks[0].p_value, rel=0.05)


@pytest.mark.parametrize(
    ("change", "policy", "message"),
    [
        (lambda t: t.drop(columns="new_depth"), {}, "no column for depth"),
        (lambda t: t.drop(columns="y_depth"), {}, "new_depth, which has no target"),
        (lambda t: t.assign(new_width=t.new_width.mask(t.index == 4)), {}, "empty or NaN in 1 row: row 5"),
        (lambda t: t, {"task": "multilabel"}, "other values than 0 and 1"),
        (lambda t: t, {"task": "multiclass"}, "one true class"),
        (lambda t: t[:0], {"task": "regression"}, "no rows"),
    ],
)
def test_what_cannot_be_judged_is_refused(change, policy, message):
    with pytest.raises(GateError, match=message):
        judge(change(parcels(rows=50)), **policy)
