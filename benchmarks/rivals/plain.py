"""A residual analysis as one would write it with pandas, SciPy, LightGBM and matplotlib.

usage: plain.py TABLE OUT [--checks-only]
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

source, out = sys.argv[1], Path(sys.argv[2])
table = pd.read_csv(source, engine="pyarrow") if source.endswith(".csv") else pd.read_parquet(source)
out.mkdir(exist_ok=True)
features = table.filter(regex=r"^[fc]\d")
texts = list(features.filter(like="c"))
residual = table["y_true"] - table["y_pred"]
new, old = residual.abs(), (table["y_true"] - table["y_baseline"]).abs()


def gini(losses):
    lorenz = np.cumsum(np.sort(losses))
    return 1 + (1 - 2 * lorenz.sum() / lorenz[-1]) / len(lorenz)


fifths = [part.to_numpy() for _, part in residual.groupby(pd.qcut(table["y_pred"], 5, labels=False))]
found = {test: getattr(stats, test)(*fifths).pvalue for test in ("levene", "bartlett", "fligner")}
found["bias"] = stats.ttest_1samp(residual, 0).pvalue
found["normality"] = stats.kstest(stats.zscore(residual.to_numpy(), ddof=1), "norm").pvalue
found["gini_change"], found["worse_share"] = gini(new) - gini(old), (new > old).mean()
found["worst_category"] = max(new.groupby(table[name]).mean().max() for name in texts) / new.mean()
table.loc[new.nlargest(100).index].to_csv(out / "worst.csv")

if "--checks-only" not in sys.argv:
    import lightgbm
    from matplotlib import pyplot

    features, worst = features.astype(dict.fromkeys(texts, "category")), new >= new.quantile(0.9)
    held = table["id"] % 4 == 0
    booster = lightgbm.train({"objective": "binary", "verbose": -1}, lightgbm.Dataset(features[~held], worst[~held]))
    scores, marked = booster.predict(features[held]), worst[held].to_numpy()
    found["auc"] = stats.mannwhitneyu(scores[marked], scores[~marked]).statistic / marked.sum() / (~marked).sum()
    shown = residual.sample(min(len(table), 20_000), random_state=0)
    figure, (scatter, histogram, quantiles, gains) = pyplot.subplots(1, 4, figsize=(20, 4.5), layout="constrained")
    scatter.scatter(table["y_pred"][shown.index], shown, s=2)
    histogram.hist(residual, 100)
    stats.probplot(shown, plot=quantiles)
    pd.Series(booster.feature_importance("gain"), features.columns).nlargest(10).plot.barh(ax=gains)
    figure.savefig(out / "plots.png")
(out / "found.json").write_text(json.dumps(found))
