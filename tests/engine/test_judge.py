from datetime import date, timedelta

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests
from tables import judge, measure, regression_table

import gate


def losses(table):
    return [(table.target - table[model]).abs() for model in ("prediction", "baseline")]


def test_with_only_limits_the_value_decides():
    table = regression_table(30)
    mae = losses(table)[0].mean()
    rules = [{"max": mae * 0.99}, {"max": mae}, {"min": mae * 1.01}, {"min": mae / 2, "max": mae * 2}]
    assert [check.status for check in judge(table, {"mae": rules}).checks] == ["fail", "pass", "fail", "pass"]


def test_with_both_the_p_value_is_of_being_within_the_limit():
    table = regression_table(500, scale=1.06)
    new, old = losses(table)
    found = measure(table, "loss", {"max_increase": "2%", "min_p_value": 0.05})
    assert found.p_value == pytest.approx(stats.ttest_1samp(new - 1.02 * old, 0, alternative="greater").pvalue)
    assert found.interval == pytest.approx(stats.ttest_1samp(new, 0).confidence_interval())
    assert found.change_interval == pytest.approx(stats.ttest_rel(new, old).confidence_interval())


def test_weak_evidence_is_inconclusive_and_can_be_made_to_block():
    table, rule = regression_table(100, scale=1.06), {"max_increase": "1%", "min_p_value": 0.001}
    result = judge(table, {"loss": rule})
    assert (result.passed, result.checks[0].status) == (True, "inconclusive")
    assert "rows would settle it" in result.checks[0].message
    assert judge(table, {"loss": rule}, inconclusive="fail").verdict == "fail"


def test_a_warning_does_not_block():
    result = judge(regression_table(100), {"mae": {"max": 0.01, "severity": "warn"}})
    assert (result.passed, result.checks[0].status) == (True, "warn")


def test_a_paired_test_is_two_sided_but_never_blocks_the_better_model():
    for scale, status in ((1.2, "fail"), (0.8, "pass")):
        table = regression_table(200, scale=scale)
        found = measure(table, "loss", {"min_p_value": 0.05})
        assert found.p_value == pytest.approx(stats.ttest_rel(*losses(table)).pvalue, rel=1e-6)
        assert (found.p_value < 0.05, found.status) == (True, status)


def test_a_floor_widens_a_relative_limit():
    table = regression_table(scale=1.2)
    assert [measure(table, "mae", {"max_increase": "5%", "floor": f}).status for f in (0.01, 0.5)] == ["fail", "pass"]


def test_together_with_needs_both_breaches():
    def status(other_limit):
        rules = {"mae": {"max": 0.1, "together_with": "rmse"}, "rmse": {"max": other_limit, "severity": "warn"}}
        return judge(regression_table(100), rules).checks[0].status

    assert (status(0.1), status(9)) == ("fail", "pass")


def test_a_rule_that_compares_needs_a_baseline_unless_that_is_allowed():
    table, rules = regression_table(100).drop(columns="baseline"), {"loss": {"max_increase": "2%"}, "mae": {"max": 5}}
    with pytest.raises(gate.GateError, match="--allow-no-baseline"):
        judge(table, rules)
    result = judge(table, rules, allow_no_baseline=True)
    assert (result.passed, [check.status for check in result.checks]) == (True, ["skipped", "pass"])


def test_nothing_judged_is_an_error():
    table = regression_table(100).drop(columns="baseline")
    result = judge(table, {"loss": {"max_increase": "2%"}}, allow_no_baseline=True)
    assert (result.exit_code, bool(result)) == (2, False)
    with pytest.raises(gate.GateError, match="nothing was judged"):
        result.raise_on_breach()


def test_a_blocking_rule_that_cannot_be_computed_is_an_error_but_a_breach_comes_first():
    table = regression_table(5)
    assert judge(table, {"normality": {"min_p_value": 0.05}, "mae": {"max": 9}}).exit_code == 2
    assert judge(table, {"normality": {"min_p_value": 0.05}, "mae": {"max": 0}}).exit_code == 1


def test_raise_on_breach_names_the_breach():
    judge(regression_table()).raise_on_breach()
    with pytest.raises(gate.BreachError, match=r"slices: Loss rose .* where region = north"):
        judge(regression_table(broken=3)).raise_on_breach()


def test_segments_are_corrected_by_holm():
    table = regression_table().assign(prediction=lambda t: t.prediction + 0.1)
    policy = {"segments": [{"by": "region", "checks": {"bias": {"min_p_value": 0.05}}}]}
    checks = judge(table, {}, **policy).checks
    raw = [stats.ttest_1samp(part.target - part.prediction, 0).pvalue for _, part in table.groupby("region")]
    reject, adjusted, *_ = multipletests(raw, method="holm")
    assert [check.p_value for check in checks] == pytest.approx(raw)
    assert [check.adjusted_p_value for check in checks] == pytest.approx(adjusted)
    assert [check.status == "fail" for check in checks] == list(reject)
    plain = judge(table, {}, **policy, correction="none").checks
    assert sum(check.status == "fail" for check in plain) == (np.array(raw) < 0.05).sum() > reject.sum()


def waiver(days=2, **more):
    return {"rule": "slices", "reason": "north is being retired", "expires": date.today() + timedelta(days), **more}


def test_a_waiver_lets_a_breach_through_until_it_expires(tmp_path):
    table = regression_table(scale=0.8, broken=2.2)
    result = judge(table, waivers=[waiver()], out="out")
    assert result.passed
    for name in ("result.json", "summary.md", "junit.xml"):
        assert "north is being retired" in (tmp_path / "out" / name).read_text()
    assert "north is being retired" in str(result)
    expired = judge(table, waivers=[waiver(-2)])
    assert (expired.verdict, "expired" in expired.notes[-1]) == ("fail", True)
    assert judge(table, waivers=[waiver(rule="loss")]).verdict == "fail"


def test_a_narrowed_waiver_covers_only_its_rows():
    table = regression_table(scale=0.8, broken=2.2)
    assert judge(table, waivers=[waiver(where={"region": "north"})]).passed
    table.loc[table.region == "a", "prediction"] += np.resize([2, -2], (table.region == "a").sum())
    result = judge(table, {"slices": {"max": "20%", "min_p_value": 0.01}}, waivers=[waiver(where={"region": "north"})])
    assert (result.verdict, "outside its rows" in result.notes[-1]) == ("fail", True)


def test_a_warning_alone_does_not_stand_in_for_blocking_rules_that_were_all_skipped():
    table, warning = regression_table(100, scale=3), {"mae": {"max": 9, "severity": "warn"}}
    assert judge(table, warning, segments=[{"by": "region", "checks": {"mae": {"max": 1}}}]).verdict == "error"
    assert judge(table[:5], {"slices": {"max": "15%"}}).verdict == "fail"


def test_a_limit_on_the_wrong_side_and_a_perfect_model_are_noted():
    table = regression_table(100)
    assert "direction" in judge(table, {"r2": {"max_increase": "1%"}}).notes[0]
    assert "seen the target" in judge(table.assign(prediction=table.target), {"mae": {"max": 1}}).notes[0]


def test_a_first_release_skips_every_rule_that_compares():
    rules = {"loss": {"max": 9}, "worse_share": {"max": "30%"}, "leak": {"max": "50%"}, "tails": {"max_increase": 0}}
    result = judge(regression_table(200).drop(columns="baseline"), rules, allow_no_baseline=True)
    assert (result.passed, [check.status for check in result.checks].count("skipped")) == (True, 3)
