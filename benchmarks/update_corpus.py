"""Makes the cases of the benchmark of real updates: retrains that should pass, and planted faults that should not.

Each label follows from how its case was made, and from plain mean losses. The gate is never asked.
"""

import itertools
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.metrics import roc_auc_score
from update_models import FAMILIES, train
from update_tables import load

RUNS = 5
LEAST_SKILL = 0.2  # the gate refuses a model that knows nothing, and is meant to
HEALTHY_RATIO = 1.01  # a retrain whose mean loss came out higher than this is not healthy beyond doubt
FAULTY_RATIO = 1.1  # what a fault of the whole table must do to the mean loss of every run
GROUP_RATIO, GROUP_STANDARD_ERRORS, GROUP_ROWS = 2, 4, 30  # the same for a fault of one group

STORIES = {  # a candidate's column: what was done, and the cause that the gate should name
    "run": ("another run of the same pipeline", ""),
    "refreshed": ("a tenth of the training rows replaced", ""),
    "larger": ("twice the training rows", ""),
    "draft": ("a tuned model replaces an underfit one", ""),
    "feature_lost": ("one feature arrives empty and is imputed", "feature"),
    "wrong_unit": ("one feature arrives in another unit", "feature"),
    "offset": ("an offset of 0.6 typical errors", "offset"),
    "absurd": ("4 rows in 1,000 get absurd predictions", "outliers"),
    "half_pay": ("better on average, 40% worse for half the rows", ""),
    "overconfident": ("same ranking, probabilities far too sure", "confidence"),
    "downsampled": ("the commonest class was downsampled", "prior"),
    "group_constant": ("one group falls back to a constant", "constant"),
    "group_shuffled": ("one group gets other rows' predictions", "shuffled"),
    "group_scale": ("one group's predictions are scaled", "scale"),
    "group_noisy": ("one group's loss just doubles", ""),
}


@dataclass(frozen=True)
class Judged:
    """The rows to judge, and what each run of the pipeline predicts for them."""

    features: pd.DataFrame
    target: np.ndarray  # numbers, or the positions of classes
    runs: list[np.ndarray]

    def loss(self, prediction):
        if prediction.ndim == 1:
            return np.abs(self.target - prediction)
        return -np.log(np.maximum(prediction[np.arange(len(self.target)), self.target], 1e-15))

    def skill(self, prediction):
        """The correlation with the target or, for classes, the mean of 2 ROC-AUC - 1."""
        if prediction.ndim == 1:
            return np.corrcoef(self.target, prediction)[0, 1]
        return np.mean([2 * roc_auc_score(self.target == k, prediction[:, k]) - 1 for k in np.unique(self.target)])

    def worst_run(self, inside=slice(None)):
        """The losses of the run that does worst on these rows."""
        return max((self.loss(run)[inside] for run in self.runs), key=np.sum)

    def harms_table(self, prediction):
        return self.loss(prediction).sum() >= FAULTY_RATIO * self.worst_run().sum()

    def harms_group(self, prediction, inside):
        before, after = self.worst_run(inside), self.loss(prediction)[inside]
        beyond_chance = (after - before).sum() >= GROUP_STANDARD_ERRORS * np.linalg.norm(after - before)
        return after.sum() >= GROUP_RATIO * before.sum() and beyond_chance


def table_faults(judged, model, rng):
    """Yields the name, predictions and faulty feature of each fault that touches the whole table."""
    features, good = judged.features, model(judged.features)
    for name, factor in (("feature_lost", np.nan), ("wrong_unit", 2.54)):
        for feature in rng.permutation(features.select_dtypes("number").columns):
            if judged.harms_table(prediction := model(features.assign(**{feature: features[feature] * factor}))):
                yield name, prediction, feature
                break
    if good.ndim == 1:
        error = judged.target - judged.runs[0]
        wild = (rng.permutation(len(good)) < 0.004 * len(good)) * rng.choice([-1, 1], len(good))
        # These two hardly raise the mean loss, or lower it: that is their point.
        yield "absurd", good + wild * 15 * np.sqrt(np.mean(error**2)), ""
        yield "half_pay", judged.target - error * rng.choice([1.4, 0.2], len(good)), ""
        made = {"offset": good + np.sign(np.median(good - judged.target)) * 0.6 * np.abs(error).mean()}
    else:
        commonest = np.arange(good.shape[1]) == np.bincount(judged.target).argmax()
        odds = {"overconfident": good**2.2, "downsampled": good * np.where(commonest, 0.15, 1)}
        made = {name: values / values.sum(axis=1, keepdims=True) for name, values in odds.items()}
    yield from ((name, prediction, "") for name, prediction in made.items() if judged.harms_table(prediction))


def some_groups(features, rng, conditions):
    """Yields random groups of 1% to 10% of the rows, each as a pandas expression and a mask."""
    for _ in range(100):
        parts = []
        for name in rng.choice(features.columns[features.notna().any()], conditions, replace=False):
            column, share = features[name].dropna(), 0.05 ** (1 / conditions)
            if not pd.api.types.is_numeric_dtype(column) or column.nunique() < 25:
                parts.append(f"`{name}` == {column.sample(random_state=rng).item()!r}")
            else:
                sign, level = ("<", share) if rng.random() < 0.5 else (">", 1 - share)
                parts.append(f"`{name}` {sign} {column.quantile(level):.6g}")
        inside = features.eval(rule := " and ".join(parts)).to_numpy()
        if 0.01 <= inside.mean() <= 0.1 and inside.sum() >= GROUP_ROWS:
            yield rule, inside


def group_faults(judged, good, rng):
    """Yields the name, predictions and rule of each fault that touches one group."""
    noise, strengths = rng.normal(size=good.shape), np.geomspace(0.2, 12, 40)
    versions = {  # of each fault, mildest first
        "group_constant": [np.broadcast_to(good.mean(axis=0), good.shape)],
        "group_shuffled": [rng.permutation(good)],
    }
    if good.ndim == 1:
        versions["group_scale"] = [good * factor for factor in (1.3, 1.6, 2.2)]
        versions["group_noisy"] = [good + noise * strength * judged.loss(good).mean() for strength in strengths]
    else:
        versions["group_noisy"] = [softmax(np.log(good + 1e-15) + noise * strength, axis=1) for strength in strengths]
    for name, damaged in versions.items():
        groups = some_groups(judged.features, rng, conditions=2 if name == "group_shuffled" else 1)
        tries = ((rule, inside, version) for rule, inside in groups for version in damaged)
        for rule, inside, version in tries:
            if judged.harms_group(version, inside):
                yield name, np.where(inside, version.T, good.T).T, rule
                break


def cases_of(table, family, flexible, rng):
    """The rows to judge with a column for each model, and the cases that pair those models."""
    task, (training, rows) = table.task, load(table, rng)
    names, classes = table.features.split(), sorted(set(training.target))
    x, y, target = training[names], training.target.to_numpy(), rows.target.to_numpy()
    if task != "regression":
        y, target = np.searchsorted(classes, y), np.searchsorted(classes, target)

    half = len(y) // 2

    def fit(seed, start=0, stop=half, underfit=False):
        return train(family, task, x[start:stop], y[start:stop], seed, underfit, flexible)

    models = {f"run_{seed}": fit(seed) for seed in range(RUNS)}
    models |= {f"draft_{seed}": fit(10 + seed, underfit=True) for seed in range(RUNS)}
    models |= {"refreshed": fit(20, half // 10, half + half // 10), "larger": fit(21, stop=len(y))}
    predictions = {name: model(rows[names]) for name, model in models.items()}
    runs = [f"run_{seed}" for seed in range(RUNS)]
    judged = Judged(rows[names], target, [predictions[run] for run in runs])

    def ratio(candidate, baseline):
        return judged.loss(predictions[candidate]).mean() / judged.loss(predictions[baseline]).mean()

    def case(kind, candidate, baseline, verdict, rule="", feature="", source=""):
        story, cause = STORIES[kind]
        others = [f"{baseline.split('_')[0]}_{seed}" for seed in range(RUNS)]
        return {
            "task": task,
            "prediction": candidate,
            "baseline": baseline,
            "verdict": verdict,
            "loss_change": round(ratio(candidate, baseline) - 1, 4),
            "broken_rows": rule,
            "cause": f"{cause}:{feature}" if feature else cause,
            "reruns": " ".join(run for run in others if run not in (candidate, baseline, source)),
            "family": family,
            "story": story,
        }

    pairs = itertools.pairwise([*runs, runs[0]])
    cases = [case("run", *(pair if ratio(*pair) <= HEALTHY_RATIO else pair[::-1]), "pass") for pair in pairs]
    retrains = {"refreshed": ("refreshed", "run_2"), "larger": ("larger", "run_3"), "draft": ("run_4", "draft_0")}
    cases += [case(kind, *pair, "pass") for kind, pair in retrains.items() if ratio(*pair) <= HEALTHY_RATIO]
    # A fault damages another run than the baseline, so that it comes on top of retraining noise.
    for name, prediction, feature in table_faults(judged, models["run_1"], rng):
        predictions[name] = prediction
        cases.append(case(name, name, "run_0", "fail", feature=feature, source="run_1"))
    for name, prediction, rule in group_faults(judged, predictions["run_1"], rng):
        predictions[name] = prediction
        cases.append(case(name, name, "run_0", "fail", rule=rule, source="run_1"))
    useful = {name for name in models if judged.skill(predictions[name]) >= LEAST_SKILL}
    cases = [one for one in cases if {one["baseline"], one["prediction"]} & set(models) <= useful]

    columns = {}
    for name, values in predictions.items():
        if task == "multiclass":
            columns |= {f"{name}.{label}": column for label, column in zip(classes, values.T, strict=True)}
        else:
            columns[name] = values[:, 1] if task == "binary" else values
    return pd.concat([rows, pd.DataFrame(columns)], axis=1).reset_index(names="row_id"), cases


def make(sources, folder):
    """Writes a Parquet file for each table and family, `tables.csv`, and last `cases.csv`."""
    folder.mkdir(parents=True, exist_ok=True)
    tables, cases = [], []
    for number, table in enumerate(sources):
        for turn, family in enumerate(FAMILIES):
            rows, made = cases_of(table, family, (number + turn) % 2, np.random.default_rng([number, turn]))
            rows.to_parquet(folder / (file := f"{table.name}-{family}.parquet"))
            cases += [{"file": file, **case} for case in made]
            tables.append(
                {
                    "file": file,
                    "source": "R package {}, data set {}".format(*table.source.split("/")),
                    "target": table.target,
                    "rows": len(rows),
                    "split": table.split,
                    "features": f"{table.features} {table.split.partition(':')[2]}".strip(),
                }
            )
    pd.DataFrame(tables).to_csv(folder / "tables.csv", index=False)
    pd.DataFrame(cases).to_csv(folder / "cases.csv", index=False)
