"""Writes a sound model, and one with each classical fault, into classical-example/. Each fault gets a picture."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from PIL import Image
from scipy import stats

ROWS = 1000
FOLDER = Path("classical-example")

rng = np.random.default_rng(0)
prediction = rng.uniform(20, 100, ROWS)
sound = rng.normal(0, 4.5, ROWS)
baseline_error = sound + rng.normal(0, 2, ROWS)
ERRORS = {
    "sound": sound,
    "bias": 0.8 * sound + 2,
    "normality": 0.25 * sound + 3.2 * np.sign(sound),
    "heteroscedasticity": sound * prediction / 60,
    "gini": sound * np.where(rng.random(ROWS) < 0.15, 3.5, 0.5),
    "worse_share": 1.15 * baseline_error + rng.normal(0, 1, ROWS),
}


def histogram(axes, error):
    axes.hist(error, np.arange(-16, 17))
    axes.axvline(0, color="grey", linewidth=1)
    axes.axvline(error.mean(), color="crimson", label=f"mean {error.mean():.1f}")
    axes.set(xlabel="residual", ylabel="rows")
    axes.legend(frameon=False)


def quantiles(axes, error):
    normal = stats.norm.ppf((np.arange(ROWS) + 0.5) / ROWS, error.mean(), error.std())
    axes.plot(normal, normal, color="grey", linewidth=1)
    axes.plot(normal, np.sort(error), ".", markersize=3)
    axes.set(xlabel="if residuals were normal", ylabel="residual")


def spread(axes, error):
    axes.plot(prediction, error, ".", markersize=2)
    axes.axhline(0, color="grey", linewidth=1)
    axes.set(xlabel="prediction", ylabel="residual")


def lorenz(axes, error):
    for name, residual, colour in (("baseline", baseline_error, "grey"), ("candidate", error, "C0")):
        loss = np.sort(np.abs(residual))
        axes.plot(np.arange(1, ROWS + 1) / ROWS, loss.cumsum() / loss.sum(), color=colour, label=name)
    axes.set(xlabel="share of rows, lowest loss first", ylabel="share of loss")
    axes.legend(frameon=False)


def change(axes, error):
    rise = np.abs(error) - np.abs(baseline_error)
    labels = [f"better: {np.mean(rise < 0):.0%}", f"worse: {np.mean(rise > 0):.0%}"]
    axes.hist([rise[rise < 0], rise[rise > 0]], np.arange(-6, 6.1, 0.5), stacked=True, color=["C0", "C3"], label=labels)
    axes.set(xlabel="loss less the baseline's", ylabel="rows")
    axes.legend(frameon=False)


PLOTS = {"bias": histogram, "normality": quantiles, "heteroscedasticity": spread, "gini": lorenz, "worse_share": change}

FOLDER.mkdir(exist_ok=True)
for name, error in ERRORS.items():
    target = prediction + error
    table = pd.DataFrame({"target": target, "prediction": prediction, "baseline": target - baseline_error})
    table.round(3).to_csv(FOLDER / f"{name}.csv", index=False)

for name, plot in PLOTS.items():
    figure, pair = plt.subplots(1, 2, figsize=(7.6, 2.5), sharex=True, sharey=True, layout="constrained")
    for axes, title, error in zip(pair, ("sound", f"breaches {name}"), (sound, ERRORS[name]), strict=True):
        plot(axes, error)
        axes.set_title(title)
        axes.spines[["top", "right"]].set_visible(False)
        axes.label_outer()
    file = FOLDER / f"{name}.png"
    figure.savefig(file, dpi=110)
    plt.close(figure)
    Image.open(file).convert("RGB").quantize(64).save(file, optimize=True)  # a third of the size
