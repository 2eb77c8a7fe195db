import json
from pathlib import Path

import jsonschema
import pytest
import yaml
from conftest import ROOT
from tables import judge, measure, regression_table

import gate
from gate.core import limits


def problems(text, table=None):
    Path("gate.yaml").write_text(text, encoding="utf-8")
    with pytest.raises(gate.GateError) as caught:
        judge(regression_table(50) if table is None else table)
    return caught.value.problems


def test_all_problems_come_at_once_with_line_and_nearest_name():
    found = problems("task: regresion\nchecks:\n  bias: {min_pvalu: 0.05}\n  RMSE: {max: 1}\nsegment: []\n")
    assert found == (
        "gate.yaml, line 1: task: unknown value 'regresion'. Did you mean 'regression'?",
        "gate.yaml, line 3: checks.bias.min_pvalu: unknown key. Did you mean 'min_p_value'?",
        "gate.yaml, line 4: checks.RMSE: unknown key. Did you mean 'rmse'?",
        "gate.yaml, line 5: segment: unknown key. Did you mean 'segments'?",
    )


def test_all_unknown_columns_come_at_once():
    found = problems("columns:\n  target: targt\n  weight: sise\nsegments:\n  - by: regio\n")
    assert [problem.split(": ", 1)[0] for problem in found] == [f"gate.yaml, line {n}" for n in (2, 3, 5)]
    assert ["Did you mean" in problem for problem in found] == [True] * 3


def test_a_column_that_differs_in_case_or_outer_spaces_is_found():
    table = regression_table(50).rename(columns={"target": " Price "})
    assert judge(table, target="price").checks == judge(table, target=" Price ").checks


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("# only a comment\n", "is empty"),
        ("checks: {}", "nothing would be judged"),
        ("checks:\n", "nothing would be judged"),
        ("checks: {bias: {}}", "no threshold"),
        ("checks: {bias: }", "no threshold"),
        ("checks: {bias: []}", "no threshold"),
        ("checks: {bias: {severity: warn}}", "no threshold"),
        ("checks:\n  bias: {max: 1}\n  bias: {max: 2}", "line 3: 'bias' is given twice"),
        ("checks: {bias: {min_p_value: 5}}", "Did you mean 5%?"),
        ("checks: {bias: {min_p_value: 0}}", "above 0"),
        ("checks: {worse_share: {max: 30}}", "Did you mean 30%?"),
        ("checks: {mape: {max: 20}}", "Did you mean 20%?"),
        ("checks: {gini: {max_increase: 5}}", "Did you mean 5%?"),
        ("segments: [{where: {size: {max: 10%}}}]", "Write p10"),
        ("columns: {exclude: [gion]}", "Did you mean 'region'?"),
        ("checks: {loss: {max: .nan}}", "expected a number"),
        ("checks: {loss: {max: inf}}", "expected a number"),
        ("checks: {loss: {max: true}}", "expected a number"),
        ("checks:\n  loss:\n    max: 0,05", "expected a number"),
        ("checks: {loss: {min: 2, max: 1}}", "min is above max"),
        ("checks: {worse_share: {max_increase: 5%}}", "does not apply"),
        ("checks: {loss: {max: 1, together_with: gini}}", "another check"),
        ("checks: {roc_auc: {min: 0.5}}", "makes no sense for a regression model"),
        ("checks:\n  loss:\n    max: >0.05", "line 3: not valid YAML"),
        ("checks:\n\tloss: {max: 1}", "line 2: not valid YAML"),
        ("- loss", "expected keys"),
        ("loss: log_loss", "does not suit"),
        ("segments: [{name: x}]", "needs 'where', 'by' or both"),
        ("segments: [{where: {size: {under: 3}}}]", "unknown condition 'under'"),
        ("segments: [{where: {size: big}}]", "holds numbers"),
        ("segments: [{where: {region: {below: 3}}}]", "holds text"),
        ("segments: [{where: {size: {below: p200}}}]", "p0 to p100"),
        ("waivers: [{rule: loss, reason: x, expires: 2024-13-01}]", "expected a date"),
        ("waivers: [{rule: los, reason: x, expires: 2024-01-01}]", "Did you mean 'loss'?"),
    ],
)
def test_a_bad_policy_is_refused_with_its_cause(text, cause):
    assert cause in "\n".join(problems(text))


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("#" * limits.POLICY_BYTES + "\n", "1,000,000 bytes"),
        ("checks: " + "[" * 600, "20 levels"),
        ("checks: &a [*a]", "20 levels"),
        ("checks: &a {<<: *a}", "20 levels"),
        ("a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(12)), "100,000 values"),
    ],
    ids=["size", "depth", "loop", "merge loop", "aliases"],
)
def test_a_policy_past_a_limit_is_refused(text, limit):
    assert limit in problems(text)[0]


def test_values_stay_as_written_until_their_purpose_is_known():
    table = regression_table(200).assign(country=["NO", "DE"] * 100, zip=["010", "8", "10", "1.10"] * 50)
    Path("gate.yaml").write_text(
        "checks: &rules {bias: {min_p_value: 1e-3}}\nsegments:\n"
        "  - where: {country: NO}\n  - where: {zip: 010}\n  - {where: {zip: 1.10}, checks: {<<: *rules}}\n"
    )
    checks = judge(table).checks
    assert [check.rows for check in checks] == [200, 100, 50, 50]
    assert checks[0].limit == {"min_p_value": 0.001}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_policy_saved_on_windows_is_read(encoding):
    Path("gate.yaml").write_bytes("checks:\r\n  mae: {max: 9}  # größe\r\n".encode(encoding))
    assert [check.check for check in judge(regression_table(50)).checks] == ["mae"]


def test_the_output_says_which_policy_was_used_and_flags_override_it():
    table = regression_table(50).assign(other=1.0)
    assert judge(table).policy_source == "built-in default for regression"
    Path("gate.yaml").write_text("columns: {prediction: other}\nchecks: {mae: {max: 5}}")
    assert (judge(table).policy_source, judge(table).verdict) == ("gate.yaml", "fail")
    assert judge(table, prediction="prediction").passed


def test_a_copy_of_the_default_judges_as_the_default_does():
    table = regression_table(300, scale=1.1)
    copied = gate.check(table, policy=ROOT / "configs/default-regression.yaml", mlflow=False, out=None)
    assert [(c.message, c.status) for c in copied.checks] == [(c.message, c.status) for c in judge(table).checks]


def test_the_resolved_policy_can_be_used_again():
    table = regression_table(300)
    first = judge(table, segments=[{"where": {"size": {"below": "p50"}}}], predicts="median")
    assert judge(table, **first.policy).checks == first.checks


def test_a_relative_and_an_absolute_limit_are_told_apart():
    table = regression_table(4000, broken=2.6)
    absolute, relative = (measure(table, "gini", {"max_increase": limit}) for limit in (0.05, "5%"))
    assert 1.05 * absolute.baseline_value < absolute.value < absolute.baseline_value + 0.05
    assert (absolute.status, relative.status) == ("pass", "fail")
    assert "limit +0.05 absolute" in absolute.message
    assert "limit +5% relative" in relative.message


def test_the_schema_accepts_the_ready_policies_and_refuses_a_typo(command):
    validator = jsonschema.Draft202012Validator(json.loads(command("schema").out))
    for path in (ROOT / "configs").glob("*.yaml"):
        validator.validate(yaml.safe_load(path.read_text()))
    assert not validator.is_valid({"checks": {"bias": {"min_pvalu": 0.05}}})
    assert validator.schema["$defs"]["BiasRule"]["properties"]["max"]["description"].startswith("The value must be")
