"""Scores the default policy on updates of real models of four families, trained on public tables.

`make` trains the models and saves the cases in benchmarks/.work/updates. `score` judges them, and makes them first if
they are not there. `causes` scores the cause that the gate names first.
Choose limits on the development tables only, and publish figures from the held-out ones.
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd
import polars as pl
from update_corpus import STORIES, make
from update_tables import DEVELOPMENT, HELD_OUT

import gate
from gate.data.select import Selector

WORK = Path(__file__).parent / ".work" / "updates"
TABLES = {"development": DEVELOPMENT, "held-out": HELD_OUT}
SAME_GROUP = 0.7  # rows in both the broken group and the first slice, as a share of the rows in either


def judged(case, source, reruns, out=None):
    """The gate's result for one case, from a table that holds no other model and no column name that tells."""
    table = source[["row_id", "target", *case.features.split()]].copy()

    def add(name, model):
        if model in source:
            table[name] = source[model]
            return name
        for column in source.columns[source.columns.str.startswith(f"{model}.")]:
            table[f"{name}_{column.removeprefix(f'{model}.')}"] = source[column]
        return f"{name}_*"

    models = {"prediction": add("new", case.prediction), "baseline": add("old", case.baseline)}
    if reruns:
        models["reruns"] = [add(f"rerun{number}", run) for number, run in enumerate(case.reruns.split())]
    return gate.check(
        table, task=case.task, target="target", id="row_id", **models, out=out, report=bool(out), mlflow=False
    )


def overlap(result, source, broken_rows):
    first = next((found for found in result.slices if found.kind == "regressed"), None)
    if first is None:
        return 0.0
    named, broken = Selector(pl.from_pandas(source), {}).rows(first.where), source.eval(broken_rows).to_numpy()
    return (named & broken).sum() / (named | broken).sum()


def outcomes(folder, reruns, only, out=None):
    """Each case with what the gate made of it."""
    cases = pd.read_csv(folder / "cases.csv", keep_default_na=False)
    cases = cases.merge(pd.read_csv(folder / "tables.csv")[["file", "features"]])
    for file, of_file in cases[cases.file.str.contains(only, regex=False)].groupby("file"):
        source = pd.read_parquet(folder / file)
        for case in of_file.itertuples(index=False):
            result = judged(case, source, reruns, out)
            yield case._asdict() | {
                "blocked": not result.passed,
                "warned": result.passed and any(check.status in ("warn", "inconclusive") for check in result.checks),
                "named": bool(case.broken_rows) and overlap(result, source, case.broken_rows) >= SAME_GROUP,
                "first_cause": next((":".join(filter(None, (c.kind, c.feature))) for c in result.causes), ""),
                "failed_checks": " ".join(check.check for check in result.checks if check.status == "fail"),
            }


def markdown(scores):
    """How many cases were blocked, by kind of update and model family."""
    families = sorted(set(scores.family))

    def line(title, cases, outcome="blocked"):
        parts = [*(cases[cases.family == family] for family in families), cases]
        return [title, *(f"{part[outcome].sum()} of {len(part)}" if len(part) else "" for part in parts)]

    def block(title, cases):
        stories = [story for story, _ in STORIES.values() if story in set(cases.story)]
        return [line(f"**{title}**", cases), *(line(story, cases[cases.story == story]) for story in stories)]

    healthy, faulty = scores[scores.verdict == "pass"], scores[scores.verdict == "fail"]
    lines = [
        ["Update", *(family.capitalize() for family in families), "All"],
        ["---"] * (len(families) + 2),
        *block("Healthy updates blocked", healthy),
        line("**Healthy updates passed with a warning**", healthy, "warned"),
        *block("Faults blocked", faulty),
        line("**Broken groups named**", faulty[faulty.broken_rows != ""], "named"),
    ]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def cause_table(scores):
    """How often the first cause is the planted one, by kind of update."""
    lines = [["Update", "Cases", "Right cause", "Another cause", "None"], ["---"] * 5]
    kinds = scores.story.where(scores.verdict == "fail", "a healthy update")
    for title, cases in [*scores.groupby(kinds), ("**All with a planted cause**", scores[scores.cause != ""])]:
        none = cases.first_cause == ""
        right = ~none & (cases.first_cause == cases.cause)
        lines.append([title, *map(str, (len(cases), right.sum(), (~none & ~right).sum(), none.sum()))])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=["make", "score", "causes"])
    parser.add_argument("tables", choices=list(TABLES))
    parser.add_argument("--reruns", action="store_true", help="also give the gate the baseline's other runs")
    parser.add_argument("--only", default="", help="score just the files whose names hold this text")
    parser.add_argument("--verbose", action="store_true", help="list every wrong verdict and missed group")
    options = parser.parse_args()
    folder = WORK / options.tables
    if options.command == "make" or not (folder / "cases.csv").exists():
        make(TABLES[options.tables], folder)
    if options.command == "score":
        scores = pd.DataFrame(outcomes(folder, options.reruns, options.only))
        if options.verbose:
            wrong = (scores.blocked != (scores.verdict == "fail")) | ((scores.broken_rows != "") & ~scores.named)
            print(scores.loc[wrong, ["file", "prediction", "baseline", "blocked", "failed_checks"]].to_csv(index=False))
        print(markdown(scores))
    if options.command == "causes":
        with tempfile.TemporaryDirectory() as out:
            print(cause_table(pd.DataFrame(outcomes(folder, options.reruns, options.only, out))))


if __name__ == "__main__":
    main()
