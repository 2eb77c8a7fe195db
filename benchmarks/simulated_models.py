"""Seeded pairs of equally good models, and the faults that the simulation puts into the candidate."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy import optimize, special, stats

GROUP = 10
_SHOPS = np.array(list("abcdefghijklmnopqrst"))
_GRID = np.linspace(-7, 7, 2001)
_HEAVY = stats.t.ppf(stats.norm.cdf(_GRID), 3)
ERRORS = {  # each turns standard normal scores into errors with a mean of zero
    "normal": lambda z: z,
    "heavy-tailed": lambda z: np.interp(z, _GRID, _HEAVY),  # Student's t with 3 degrees of freedom
    "skewed": lambda z: np.exp(z) - np.exp(0.5),  # lognormal
    "grouped": lambda z: z,  # the ten rows of a group share half the variance, and the policy names the group
    "clustered": lambda z: z,  # they also share two features, and the policy says nothing
}
RARE = "rare events"  # a binary model of an event in 2% of the rows


@dataclass(frozen=True)
class Pair:
    features: dict
    target: np.ndarray
    prediction: np.ndarray
    baseline: np.ndarray
    policy: dict
    rng: np.random.Generator

    @property
    def table(self):
        return pl.DataFrame(
            self.features | {name: getattr(self, name) for name in ("target", "prediction", "baseline")}
        )


def _features(rows, rng):
    return {f"x{i}": rng.random(rows) for i in range(4)} | {"shop": _SHOPS[rng.integers(0, 20, rows)]}


def equal_models(rows, kind, seed):
    return classifiers(rows, 0.02, seed) if kind == RARE else regressions(rows, kind, seed)


def regressions(rows, errors, seed):
    """Their errors have a correlation of 0.9, as those of retrains do."""
    rng, group = np.random.default_rng([rows, seed, list(ERRORS).index(errors)]), np.arange(rows) // GROUP

    def scores():
        own = rng.standard_normal(rows)
        dependent = errors in ("grouped", "clustered")
        return (own + rng.standard_normal(rows // GROUP)[group]) / np.sqrt(2) if dependent else own

    shared = scores()
    new, old = (ERRORS[errors](np.sqrt(0.9) * shared + np.sqrt(0.1) * scores()) for _ in range(2))
    features, policy = _features(rows, rng), {"task": "regression"}
    if errors == "grouped":
        features, policy = features | {"group": group}, policy | {"columns": {"group": "group"}}
    if errors == "clustered":
        features |= {name: features[name][group] for name in ("x1", "shop")} | {"user": group}
    # The signal is so much wider than the errors that a prediction says nothing about its own error.
    target = 1000 * features["x0"]
    return Pair(features, target, target - new, target - old, policy, rng)


def classifiers(rows, rate, seed):
    """The true log odds have a standard deviation of 1.6. Each model adds noise of 0.2 to them."""
    rng = np.random.default_rng([rows, seed, round(1000 * rate)])
    features = _features(rows, rng)
    odds = 4 * features["x0"] + 4 * features["x1"]
    odds += optimize.brentq(lambda shift: special.expit(odds + shift).mean() - rate, -30, 30)
    new, old = special.expit(odds + 0.2 * rng.standard_normal((2, rows)))
    return Pair(features, (rng.random(rows) < special.expit(odds)).astype(int), new, old, {"task": "binary"}, rng)


def with_fault(pair, check, size):
    """A regression with the fault that this check is there for."""
    new, old, rng = pair.target - pair.prediction, pair.target - pair.baseline, pair.rng
    typical, rows = np.abs(old).mean(), len(new)
    errors = {
        "loss": lambda: new * (1 + size),
        "slices": lambda: new * np.where(pair.features["shop"] == "h", 1 + size, 0.95),
        "bias": lambda: new + size * typical,
        "tails": lambda: new + (rng.permutation(rows) < round(size * rows)) * 50 * typical,
        "worse_share": lambda: old * np.where(rng.random(rows) < 0.5, 1 + size, 0.2),
        "gini": lambda: old * np.where(rng.random(rows) < 0.5, 1 + size, 0.2),
        "normality": lambda: new * np.where(rng.random(rows) < 0.02, size, 1),
        "heteroscedasticity": lambda: new * (1 + size * pair.features["x0"] ** 2),
    }[check]()
    return replace(pair, prediction=pair.target - errors)


DAMAGES = {  # to the log odds, by a strength from 0 up
    "noise": lambda odds, strength, noise: odds + strength * noise,
    "shifted": lambda odds, strength, noise: odds + strength,
    "ranking lost": lambda odds, strength, noise: odds + strength * (odds.mean() - odds),
}


def with_broken_shop(pair, damage, rows=150, rise=0.6):
    """A classifier whose log loss in a further shop of these rows is exactly so much above the baseline's."""
    odds, noise = special.logit(pair.prediction[:rows]), pair.rng.standard_normal(rows)

    def loss(odds):
        return np.logaddexp(0, np.where(pair.target[:rows], -odds, odds)).mean()

    wanted = (1 + rise) * loss(special.logit(pair.baseline[:rows]))
    strength = optimize.brentq(lambda strength: loss(DAMAGES[damage](odds, strength, noise)) - wanted, 0, 50)
    prediction = np.r_[special.expit(DAMAGES[damage](odds, strength, noise)), pair.prediction[rows:]]
    shop = np.where(np.arange(len(prediction)) < rows, "broken", pair.features["shop"])
    return replace(pair, prediction=prediction, features=pair.features | {"shop": shop})
