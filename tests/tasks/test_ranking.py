import gzip
import itertools
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import average_precision_score, ndcg_score
from tables import measure

import gate
from gate import GateError
from gate.data.table import LocalTable, Table

ANY = {"ndcg": {"min": 0}}


def rankings(queries=400, items=20, seed=0, skill=1.0, broken=False):
    """Graded relevance, and two noisy scorers. A broken candidate ranks at random for the device `tv`."""
    rng = np.random.default_rng(seed)
    device = np.repeat(rng.choice(["tv", *"abcdefg"], queries), items)
    relevance = rng.choice(3, queries * items, p=[0.8, 0.15, 0.05])
    new = relevance * np.where(broken & (device == "tv"), 0, skill) + rng.normal(size=len(device))
    columns = {"query": np.repeat(np.arange(queries), items), "item": np.tile(np.arange(items), queries)}
    columns |= {"relevance": relevance, "prediction": new, "baseline": relevance + rng.normal(size=len(device))}
    return pd.DataFrame(columns | {"device": device, "price": rng.uniform(size=len(device))})


def judge(data, checks=None, **options):
    """Keywords that `gate.check` does not have are the policy's."""
    flags = {key: options.pop(key) for key in ("prediction", "baseline", "baseline_from", "qrels") if key in options}
    policy = {"task": "ranking", **options, **({"checks": checks} if checks else {})}
    return gate.check(data, policy=policy, out="out", mlflow=False, report=False, **flags)


def per_query(table, checks=ANY, **options):
    judge(table, checks, **options)
    return pd.read_csv("out/per-query.csv")


def write_trec(table):
    for name in ("prediction", "baseline"):
        rows = table.dropna(subset=name)
        lines = (f"{q} Q0 {d} 0 {s!r} tag\n" for q, d, s in zip(rows["query"], rows["item"], rows[name], strict=True))
        Path(f"{name}.run").write_text("".join(lines))
    table.assign(zero=0)[["query", "zero", "item", "relevance"]].to_csv("qrels", sep=" ", header=False, index=False)


def as_item_lists(table):
    def listed(name):
        return table.sort_values(name, ascending=False).groupby("query")["item"].agg(list)

    relevant = table[table.relevance > 0].groupby("query")["item"].agg(list)
    lists = pd.DataFrame({"prediction": listed("prediction"), "baseline": listed("baseline")})
    return lists.assign(relevant=[relevant.get(query, []) for query in lists.index]).reset_index()


def test_each_querys_values_are_scikit_learns():
    table = rankings(30)
    found = per_query(table, {"ndcg": {"k": 3, "min": 0}})
    for (_, rows), (_, values) in zip(table.groupby("query"), found.iterrows(), strict=True):
        order = rows.sort_values("prediction", ascending=False).relevance.to_numpy() > 0
        for column, k in (("ndcg", None), ("ndcg@3", 3), ("ndcg@10", 10)):
            assert values[column] == pytest.approx(ndcg_score([rows.relevance], [rows.prediction], k=k))
        assert values["baseline_ndcg"] == pytest.approx(ndcg_score([rows.relevance], [rows.baseline]))
        if order.any():
            assert values["map"] == pytest.approx(average_precision_score(rows.relevance > 0, rows.prediction))
            assert values["mrr"] == pytest.approx(1 / (order.argmax() + 1))
            assert values["precision@10"] == pytest.approx(order[:10].mean())
            assert values["recall@10"] == pytest.approx(order[:10].sum() / order.sum())


def test_the_conventions_of_trec_eval():
    """Ties go by id, descending; the ideal holds what the run missed; a negative grade gains nothing."""
    Path("run").write_text("q Q0 a 1 2 t\nq\tQ0  b 2 2 t and more\r\n\n  q Q0 c 3 1.0000000001 t\nq Q0 d 4 1 t\n")
    Path("qrels").write_text("q 0 a 2\nq 0 b -1\nq 0 d 1\nq 0 missed 1\n")
    (values,) = per_query("run", qrels="qrels", ranking={"ties": "item"}).to_dict("records")
    assert values["mrr"] == 1 / 2
    assert values["map"] == pytest.approx((1 / 2 + 2 / 4) / 3)
    assert values["precision@10"] == 0.2
    assert values["ndcg"] == pytest.approx((2 / np.log2(3) + 1 / np.log2(5)) / (2 + 1 / np.log2(3) + 1 / 2))


def test_gain_and_least_relevance_are_options():
    table = rankings(20)
    found = per_query(table, ranking={"gain": "exponential", "min_relevance": 2, "k": 5})
    assert found["ndcg@5"].to_list() == pytest.approx(
        per_query(table.assign(relevance=2**table.relevance - 1), ranking={"k": 5})["ndcg@5"].to_list()
    )
    assert found["map"].to_list() == per_query(table.assign(relevance=table.relevance == 2))["map"].to_list()


def test_the_paired_test_is_scipys():
    table = rankings(100, skill=0.8)
    values = per_query(table)
    found = measure(table, "precision", {"k": 10, "min_p_value": 0.05}, task="ranking")
    expected = stats.ttest_rel(values["precision@10"], values["baseline_precision@10"]).pvalue
    assert found.p_value == pytest.approx(expected)


def test_an_equal_model_passes(command):
    rankings().to_parquet("rankings.parquet")
    assert command("check", "rankings.parquet", "--task", "ranking", "--no-report", "--no-mlflow").code == 0
    assert list(pd.read_csv("gate-report/samples/regressed.csv"))[:3] == ["query", "ranking", "baseline_ranking"]


def test_a_better_model_with_a_broken_group_is_blocked():
    result = judge(rankings(800, skill=1.5, broken=True))
    assert result.mean_loss < result.baseline_mean_loss
    assert result.verdict == "fail"
    assert result.slices[0].where == {"device": "tv"}


def test_a_broken_group_is_found_where_every_loss_is_near_its_ceiling():
    table = rankings(4000, items=2)[lambda rows: rows["item"] == 0]
    rng, tv = np.random.default_rng(0), table.device == "tv"
    hits = {"prediction": rng.random(len(tv)) < np.where(tv, 0, 0.1), "baseline": rng.random(len(tv)) < 0.08}
    lists = {name: [[int(hit)] for hit in column] for name, column in hits.items()}
    result = judge(table[["query", "device"]].assign(target=1, **lists))
    assert result.mean_loss < result.baseline_mean_loss
    assert (result.verdict, result.slices[0].where) == ("fail", {"device": "tv"})


def test_run_files_take_their_segments_from_a_table_of_queries(command):
    table = rankings(800, skill=1.5, broken=True)
    write_trec(table)
    table[["query", "device"]].drop_duplicates().to_csv("queries.csv", index=False)
    runs = ["--prediction", "prediction.run", "--baseline", "baseline.run"]
    outcome = command("check", "queries.csv", "--qrels", "qrels", *runs, "--no-report", "--no-mlflow")
    assert outcome.code == 1
    assert "device = tv" in outcome.out


@pytest.mark.slow
def test_every_shape_of_input_gives_the_same_values():
    table = rankings(40).assign(relevance=lambda t: t.relevance.clip(0, 1))
    write_trec(table)
    Path("run.gz").write_bytes(gzip.compress(Path("prediction.run").read_bytes()))
    as_item_lists(table).to_csv("lists.csv", index=False)
    table[["query", "item", "relevance"]].to_csv("qrels.csv", index=False)
    beir = table[["query", "item", "relevance"]].set_axis(["query-id", "corpus-id", "score"], axis=1)
    beir.to_csv("test.tsv", sep="\t", index=False), beir.to_csv("short.tsv", sep="\t", index=False, header=False)
    new, old = table.drop(columns="baseline"), table[["query", "item", "baseline"]][::-1]
    old.astype(float).to_csv("floats.csv", index=False)
    score_lists = table.groupby("query", as_index=False)[["relevance", "prediction", "baseline"]].agg(list)
    score_lists.to_csv("scores.csv", index=False)
    ranks = table.groupby("query")[["prediction", "baseline"]].rank(ascending=False).add_suffix("_rank")
    expected = per_query(table)
    for data, options in [
        (table.sample(frac=1, random_state=0), {}),
        (table.assign(prediction=table.prediction * 1e40 - 3), {}),
        (table.join(ranks), {"prediction": "prediction_rank", "baseline": "baseline_rank"}),
        (new, {"baseline_from": old}),
        (new.drop(columns="relevance"), {"baseline_from": old, "qrels": "qrels"}),
        ("run.gz", {"qrels": "qrels", "baseline_from": "baseline.run"}),
        ("run.gz", {"qrels": "qrels.csv", "baseline": "baseline.run"}),
        ("run.gz", {"qrels": "test.tsv", "baseline": "baseline.run"}),
        ("run.gz", {"qrels": "short.tsv", "baseline": "baseline.run"}),
        (new, {"baseline_from": "floats.csv"}),
        (as_item_lists(table), {}),
        (
            as_item_lists(table).drop(columns="baseline"),
            {"baseline_from": as_item_lists(table).drop(columns="prediction")},
        ),
        ("lists.csv", {}),
        (score_lists, {}),
        ("scores.csv", {}),
    ]:
        pd.testing.assert_frame_equal(per_query(data, **options).sort_values("query", ignore_index=True), expected)


def test_the_order_of_a_runs_lines_does_not_matter():
    table = rankings(12)
    write_trec(table)
    in_order = per_query("prediction.run", qrels="qrels")
    write_trec(table.sample(frac=1, random_state=0))
    pd.testing.assert_frame_equal(per_query("prediction.run", qrels="qrels"), in_order)


@pytest.mark.slow
def test_reruns_may_be_columns_tables_or_run_files():
    table = rankings(30).assign(seed_1=rankings(30, skill=1.1).prediction, seed_2=rankings(30, skill=0.9).prediction)
    expected = per_query(table, columns={"reruns": ["seed_*"]})
    assert expected["rerun 2_ndcg"].to_list() == per_query(table, prediction="seed_2")["ndcg"].to_list()
    for name in ("seed_1", "seed_2"):
        table[["query", "item"]].assign(prediction=table[name]).to_csv(f"{name}.csv", index=False)
        write_trec(table.assign(prediction=table[name]))
        Path("prediction.run").rename(f"{name}.run")
    write_trec(table)
    found = per_query(table, columns={"reruns": ["seed_1.csv", "seed_2.csv"]})
    pd.testing.assert_frame_equal(found.sort_values("query", ignore_index=True), expected)
    found = per_query("prediction.run", qrels="qrels", baseline="baseline.run", columns={"reruns": ["seed_*.run"]})
    pd.testing.assert_frame_equal(found.sort_values("query", ignore_index=True), expected)


def test_lists_need_no_id_and_may_have_one_true_item():
    table = pl.DataFrame({"target": ["b", "z"], "prediction": [["a", "b"], []]})
    assert per_query(table)["mrr"].to_list() == [0.5, 0]


def test_spaces_around_a_list_in_a_csv_file_do_not_matter():
    Path("lists.csv").write_text("id,target,prediction\n1, [7], [8 7]\n")
    assert per_query("lists.csv")["mrr"].to_list() == [0.5]


def test_tied_scores_give_the_mean_over_all_their_orders():
    scores, grades = np.array([3, 2, 2, 2, 2, 1, 1]), np.array([[0, 0, 1, 2, 0, 0, 1], [1, 1, 0, 1, 1, 0, 0]])
    orders = np.array([[0, *a, *b] for a in itertools.permutations(range(1, 5)) for b in ([5, 6], [6, 5])])
    checks = {name: {"k": 3, "min": 0} for name in ("ndcg", "map", "mrr", "precision", "recall", "seen")}
    for grade in grades:
        items = pd.DataFrame({"relevance": grade, "seen": np.arange(7) == 2})
        tied = per_query(items.assign(query=0, prediction=scores), checks)
        each = pd.concat(items.assign(query=q, prediction=scores - order / 100) for q, order in enumerate(orders))
        assert tied.iloc[0, 1:].to_dict() == pytest.approx(per_query(each, checks).mean()[1:].to_dict())
        assert tied["ndcg@3"][0] == pytest.approx(ndcg_score([grade], [scores], k=3))


def test_ties_favour_neither_model():
    table = rankings(200).assign(item=lambda t: t["item"] + 100 * (1 + t.relevance), prediction=0.0)
    write_trec(table)
    assert judge(table).verdict == "fail"
    assert judge("prediction.run", qrels="qrels", baseline="baseline.run").verdict == "fail"
    assert judge(table, ranking={"ties": "item"}).verdict == "pass"
    coarse = table.assign(item=-table["item"] % 1000, baseline=(table.baseline > 0) * 1.0)
    assert judge(coarse.assign(prediction=rankings(200, skill=0.25).prediction)).verdict == "fail"


@pytest.mark.parametrize("shape", [lambda table: table, as_item_lists])
def test_an_unnamed_baseline_is_not_passed_over(shape):
    table = shape(rankings(100, skill=0.7))
    with pytest.raises(GateError, match="Is 'last_week' the baseline"):
        judge(table.rename(columns={"baseline": "last_week"}))
    assert judge(table.drop(columns="baseline")).verdict == "pass"


def test_a_random_ranker_is_blocked_beside_a_random_baseline():
    table = rankings(skill=0).assign(baseline=rankings(seed=1).prediction)
    lift = next(check for check in judge(table).checks if check.check == "lift")
    grades = table.relevance.to_numpy().reshape(-1, 20)
    ndcg, shuffled = (ndcg_score(grades, np.reshape(s, (-1, 20)), k=10) for s in (table.prediction, 0 * grades))
    assert (lift.status, lift.value) == ("fail", pytest.approx(ndcg / shuffled - 1))


def test_distances_are_not_read_as_scores():
    table = rankings(100, skill=0.3).assign(prediction=lambda t: -t.prediction, baseline=lambda t: -t.baseline)
    with pytest.raises(GateError, match="order: ascending"):
        judge(table)
    assert judge(table, ranking={"order": "ascending"}).verdict == "fail"


@pytest.mark.parametrize("lost", [lambda t: t["query"] >= 60, lambda t: t.index % 2 == 0])
def test_gaps_in_the_baseline_give_no_head_start(lost):
    table = rankings(100, skill=0.7)
    table = table.assign(baseline=table.baseline.mask(lost(table)))
    with pytest.raises(GateError, match="head start"):
        judge(table)
    assert judge(table, ranking={"unanswered": "zero"}).verdict == "pass"


def test_queries_that_failed_to_join_are_refused_and_named_in_private():
    write_trec(rankings(40).assign(query=lambda t: "q" + t["query"].astype(str)))
    Path("qrels").write_text(Path("qrels").read_text().replace("q1", "Q1"))
    with pytest.raises(GateError, match="no model answers 11 of the 40") as refusal:
        judge("prediction.run", qrels="qrels", baseline="baseline.run")
    assert "q17" in refusal.value.private[0]
    assert "q17" not in str(refusal.value).lower()


def test_an_unanswered_query_counts_against_the_model():
    table = rankings(200)
    table.loc[table["query"] < 60, "prediction"] = np.nan
    write_trec(table)
    apart = table.dropna().drop(columns="baseline"), {"baseline_from": table.drop(columns="prediction")}
    for data, options in [(table, {}), ("prediction.run", {"qrels": "qrels", "baseline_from": "baseline.run"}), apart]:
        result = judge(data, **options)
        assert (result.verdict, result.rows) == ("fail", 200)
        assert any("candidate did not answer 60 queries" in note for note in result.notes)


def test_an_item_without_a_score_is_not_returned_and_a_note_says_so():
    result = judge(pd.DataFrame({"query": 1, "relevance": [1, 1], "prediction": [0.5, np.nan]}), {"recall": {"min": 1}})
    assert result.checks[0].value == 0.5
    assert any("candidate has no score in 1 row" in note for note in result.notes)


def test_a_baseline_that_run_files_cannot_use_is_not_passed_over():
    write_trec(rankings(5))
    with pytest.raises(GateError, match="`baseline` cannot be used"):
        judge("prediction.run", qrels="qrels", baseline=np.zeros(100))


def test_recommending_what_was_seen_is_blocked():
    table = rankings(200)
    seen = (table["item"] < 5) & (table.relevance == 0)
    table = table.assign(seen=seen, baseline=table.baseline.mask(seen, -np.inf))
    (long,) = (check for check in judge(table).checks if check.check == "seen")
    lists = as_item_lists(table).assign(history=table[seen].groupby("query")["item"].agg(list))
    segments = [{"where": {"history_length": {"below": 4}}}]
    whole, short = judge(lists, {"seen": {"max": "5%"}}, segments=segments).checks
    assert (long.status, long.baseline_value) == ("fail", 0)
    assert whole.value == long.value
    assert short.rows == (lists.history.str.len() < 4).sum()


def test_a_worse_model_is_blocked_on_few_queries_and_without_a_baseline():
    assert judge(rankings(25, skill=-0.5)).verdict == "fail"
    assert judge(rankings(50, items=80, skill=-20).drop(columns="baseline")).verdict == "fail"


def test_segments_weights_and_groups_are_of_queries():
    table = rankings(120).assign(visits=lambda t: 1 + t["query"] % 4, shop=lambda t: t["query"] // 10)
    values, queries = per_query(table)["ndcg"], table.groupby("query").first()
    columns = {"weight": "visits", "group": "shop", "features": []}
    whole, tv = judge(table, ANY, columns=columns, segments=[{"where": {"device": "tv"}}]).checks
    assert whole.value == pytest.approx(np.average(values, weights=queries.visits))
    assert tv.value == pytest.approx(np.average(values, weights=queries.visits * (queries.device == "tv")))
    assert whole.interval != judge(table, ANY, columns={"weight": "visits"}).checks[0].interval


class Cluster(Table):
    """Hands out its groups in parts, through pickle, and refuses to bring its rows to one place."""

    def __init__(self, frame):
        self.name, self.schema, self.frame = "cluster", frame.schema, frame

    def fold(self, columns, summarize, merge):
        return LocalTable.of(self.name, self.frame).fold(columns, summarize, merge)

    def by_group(self, key, columns, reduce):
        rows, reduce = self.frame.select(columns), pickle.loads(pickle.dumps(reduce))
        parts = [rows.clear(), *(rows.filter(pl.col(key) % 3 == part) for part in range(3))]
        return Cluster(pl.concat(map(reduce, parts)))

    def joined(self, *_):
        raise AssertionError

    collect = joined


@pytest.mark.parametrize("shape", [lambda table: table, as_item_lists])
def test_queries_may_be_reduced_in_any_parts(shape):
    frame = pl.from_pandas(shape(rankings(60)))
    assert judge(Cluster(frame)).checks == judge(frame).checks
    with pytest.raises(GateError, match="needs one table"):
        judge(Cluster(frame), baseline_from=frame)


@pytest.mark.parametrize(
    ("change", "policy", "message"),
    [
        (lambda t: pd.concat([t, t[45:46]]), {}, "lists an item twice for 1 query"),
        (lambda t: t.assign(relevance=t.relevance.mask(t.index == 21)), {}, "'relevance' is empty or NaN for 1 query"),
        (lambda t: t.assign(prediction="high"), {}, "'prediction' is not a number for 5 queries"),
        (lambda t: t.assign(prediction=np.inf), {}, "'prediction' is infinite"),
        (lambda t: t.assign(query=t["query"].mask(t.index == 3)), {}, "'query' is empty in 1 of its rows"),
        (lambda t: t.assign(relevance=0), {}, "no ranking holds a single relevant item"),
        (lambda t: t.assign(baseline=np.nan), {}, "the baseline answers no query"),
        (lambda t: t.drop(columns="query"), {}, "Which column holds the query"),
        (lambda t: t, {"columns": {"weight": "price"}}, "'price' has several values"),
        (lambda t: t, {"checks": {"seen": {"max": 0.1}}}, "'seen' needs"),
        (lambda t: t, {"checks": {"recall": {"class": "a", "min": 0.1}}}, "a ranking has none"),
        (lambda t: t, {"baseline_from": rankings(5, seed=1)}, "other relevances"),
        (lambda t: t.assign(query=t.index), {}, "any order would be perfect"),
        (lambda t: t[:0], {}, "no rows"),
    ],
)
def test_a_table_that_cannot_be_judged_is_refused(change, policy, message):
    with pytest.raises(GateError, match=message):
        judge(change(rankings(5)), **policy)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("prediction.run", "0 Q0 1 1 0.5 t\n0 Q0 2 1\n", "prediction.run, line 2"),
        ("prediction.run", "0 Q0 1 1 nan t\n", "prediction.run, line 1"),
        ("prediction.run", "0 Q0 1 1 2 t\n0 Q0 1 2 1 t\n", "prediction.run lists an item twice"),
        ("qrels", "other 0 1 1\n", "without judgements in qrels"),
        ("baseline.run", "0 Q0 other 1 2 t\n", "the baseline has no relevant item"),
        ("baseline.run", "", "baseline.run is empty"),
        ("qrels", "0 Q0 1 1 0.5 t\n", "qrels, line 1"),
        ("qrels", "0 0 1 1\n0 0 1 0\n", "qrels lists an item twice"),
    ],
)
def test_a_bad_trec_file_is_named(command, name, text, message):
    write_trec(rankings(5))
    Path(name).write_text(text)
    outcome = command("check", "prediction.run", "--qrels", "qrels", "--baseline-from", "baseline.run", "--no-mlflow")
    assert outcome.code == 2
    assert message in outcome.err
