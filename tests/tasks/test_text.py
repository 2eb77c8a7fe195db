from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import gate
from gate import GateError
from gate.data.table import LocalTable, Table

RATES = {name: {"max": 1} for name in ("wer", "cer", "exact_match", "runaway", "loss")}


def transcripts(rows=400, rate=0.1, seed=0):
    """Each model replaces, drops or doubles a word now and then. `rate` is the candidate's."""
    rng = np.random.default_rng(seed)
    vocabulary = ["".join(rng.choice(list("abcdefghijklmnop"), size)) for size in rng.integers(1, 8, 300)]
    said = [list(rng.choice(vocabulary, size)) for size in rng.integers(1, 20, rows)]

    def heard(words, chance):
        slips = [[word] if rng.random() > chance else [[], [word, word], ["uh"]][rng.integers(3)] for word in words]
        return " ".join(word for slip in slips for word in slip)

    models = {name: [heard(words, p) for words in said] for name, p in (("prediction", rate), ("baseline", 0.1))}
    return pd.DataFrame({"id": range(rows), "reference": map(" ".join, said), **models})


def judge(data, checks=None, baseline_from=None, **policy):
    policy |= {"task": "text", **({"checks": checks} if checks else {})}
    return gate.check(data, policy=policy, baseline_from=baseline_from, mlflow=False, report=False)


def values(data, **options):
    return {check.check: check.value for check in judge(data, RATES, **options).checks}


def distance(one, other):
    @cache
    def rest(i, j):
        if not i or not j:
            return i + j
        return min(rest(i - 1, j) + 1, rest(i, j - 1) + 1, rest(i - 1, j - 1) + (one[i - 1] != other[j - 1]))

    return rest(len(one), len(other))


def test_rates_are_of_the_corpus():
    table = transcripts(40)
    pairs = list(zip(table.reference, table.prediction, strict=True))
    wer = sum(distance(a.split(), b.split()) for a, b in pairs) / table.reference.str.split().str.len().sum()
    cer = sum(distance(a, b) for a, b in pairs) / table.reference.str.len().sum()
    exact = (table.reference == table.prediction).mean()
    assert values(table) == pytest.approx({"wer": wer, "loss": wer, "cer": cer, "exact_match": exact, "runaway": 0})


def test_the_paired_test_of_exact_matches_is_scipys():
    table = transcripts(200, rate=0.15)
    (found,) = judge(table, {"exact_match": {"min_p_value": 0.05}}).checks
    matches = [(table[name] == table.reference) * 1 for name in ("prediction", "baseline")]
    assert found.p_value == pytest.approx(stats.ttest_rel(*matches).pvalue, rel=0.1)


def test_empty_strings_are_answers_and_references():
    Path("t.csv").write_text("id,reference,prediction\n1,a b,\n2,,so\n3,,\n4,c  d , c d\n")
    found = values("t.csv")
    assert (found["wer"], found["exact_match"]) == (3 / 4, 1 / 2)


def test_cells_that_look_like_numbers_stay_text():
    Path("new.csv").write_text("id,reference,prediction\n1,1.50,1.5\n2,7,7\n3,2.25,2.25\n")
    Path("old.csv").write_text("id,prediction\n3,2.25\n2,7\n1,1.50\n")
    (found,) = judge("new.csv", {"exact_match": {"min": 0}}, baseline_from="old.csv").checks
    assert (found.value, found.baseline_value) == pytest.approx((2 / 3, 1))


def test_an_equal_model_passes_and_a_worse_one_is_blocked_and_shown():
    assert judge(transcripts()).verdict == "pass"
    assert judge(transcripts(rate=0.14)).verdict == "fail"
    judge(pd.DataFrame({"reference": ["the cat sat down"] * 2, "prediction": "the cap sat"}), RATES)
    assert pd.read_csv("gate-report/samples/worst.csv")["difference"][0] == "the [-cat-]{+cap+} sat [-down-]"


def test_a_few_runaway_outputs_block_a_better_model():
    table = transcripts(2000, rate=0.05)
    table.loc[:3, "prediction"] += " thank you" * 30
    result = judge(table)
    assert result.mean_loss < result.baseline_mean_loss
    assert "runaway" in [check.check for check in result.checks if check.status == "fail"]


def test_case_and_punctuation_hide_no_regression():
    table = transcripts(rate=0.14)
    expected = values(table)
    table = table.assign(reference=table.reference.str.upper(), baseline=table.baseline + ".")
    with pytest.raises(GateError, match="normalize: true"):
        judge(table)
    assert values(table, text={"normalize": True}) == expected
    assert values(table, text={"normalize": False})["exact_match"] == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(baseline=t.baseline[::-1].to_numpy()), "no closer to their references"),
        (lambda t: t.assign(baseline=""), "no closer to their references"),
        (lambda t: t.assign(prediction=t.prediction.str.split()), "one text for each row"),
        (lambda t: t.assign(reference="a" * 100_001)[:1], "limit of 100,000"),
        (lambda t: t.rename(columns={"baseline": "whisper"}), "Is 'whisper' the baseline"),
        (lambda t: t[:0], "no rows"),
    ],
)
def test_what_cannot_be_judged_is_refused(change, message):
    with pytest.raises(GateError, match=message):
        judge(change(transcripts(100)))


def test_without_a_baseline_unrelated_texts_are_blocked():
    table = transcripts().drop(columns="baseline")
    assert judge(table).verdict == "pass"
    assert judge(table.assign(prediction=table.prediction[::-1].to_numpy())).verdict == "fail"


class Cluster(Table):
    """Can only be scanned, as a table on Spark."""

    def __init__(self, frame):
        self.name, self.schema, self.local = "cluster", frame.schema, LocalTable.of("cluster", frame)

    def fold(self, columns, summarize, merge):
        return self.local.fold(columns, summarize, merge)

    by_group = joined = None


def test_a_table_that_is_only_scanned_gives_the_same_values():
    frame = pl.from_pandas(transcripts(50))
    assert values(Cluster(frame)) == values(frame)
