"""Normality: how far are the residuals from a bell curve?"""

import math
from dataclasses import replace
from typing import Literal

import numpy as np

from gate.checks.base import NUMERIC, Check, Evidence, Measurement, UndefinedError
from gate.checks.estimate import distance_variance, from_influence
from gate.core.objects import Array
from gate.policy.rule import ShareRule
from gate.stats.significance import Test

_FEWEST = 8
_STRIDE = 64


class NormalityRule(ShareRule):
    test: Literal["lilliefors", "ks", "shapiro", "anderson"] = "lilliefors"
    """`ks` is another name for `lilliefors`."""


def _distance(errors: Array, weight: Array | None = None) -> tuple[float, Array]:
    """The Kolmogorov-Smirnov distance from the normal with the same mean and standard deviation.

    Also each object's influence on it through those two, which is most of its variance where tails are heavy.
    """
    from scipy.special import ndtr

    if weight is None:
        ordered, steps = np.sort(errors), np.linspace(0, 1, len(errors) + 1)
        mean, variance = ordered.mean(), ordered.var(ddof=1)
    else:
        order = np.argsort(errors)
        ordered, steps = errors[order], np.append(0, np.cumsum(weight[order])) / weight.sum()
        mean, variance = np.average(errors, weights=weight), np.cov(errors, aweights=weight)
    if ordered[0] == ordered[-1]:
        raise UndefinedError("the residuals are constant")

    def gaps(at: Array) -> tuple[Array, Array]:
        fitted = ndtr((ordered[at] - mean) / math.sqrt(variance))
        return fitted, np.maximum(steps[at + 1] - fitted, fitted - steps[at])

    # Both curves only rise, so a coarse grid bounds the gap between its points and few stretches need a closer look.
    grid = np.append(np.arange(0, len(ordered) - 1, _STRIDE), len(ordered) - 1)
    fitted, coarse = gaps(grid)
    bound = np.maximum(steps[grid[1:] + 1] - fitted[:-1], fitted[1:] - steps[grid[:-1]])
    close = (grid[:-1][bound >= coarse.max(), None] + np.arange(_STRIDE + 1)).ravel()
    close = np.minimum(np.append(close, grid), len(ordered) - 1)
    fitted, fine = gaps(close)
    widest, deviation = close[fine.argmax()], math.sqrt(variance)
    at = (ordered[widest] - mean) / deviation
    slope = math.exp(-(at**2) / 2) / math.sqrt(2 * math.pi) * (1 if steps[widest + 1] > fitted[fine.argmax()] else -1)
    z = (errors - mean) / deviation
    return float(fine.max()), z * (slope + slope * at / 2 * z)


def _lilliefors(gap: float, n: int) -> Test:
    """Dallal and Wilkinson's (1986) p-value up to 0.1; above it, polynomials in Stephens' (1974) statistic."""
    d, m = (gap, n) if n <= 100 else (gap * (n / 100) ** 0.49, 100)
    exponent = -7.01256 * d**2 * (m + 2.78019) + 2.99587 * d * math.sqrt(m + 2.78019)
    p = math.exp(exponent - 0.122119 + 0.974598 / math.sqrt(m) + 1.67997 / m)
    if p > 0.1:
        modified = gap * (math.sqrt(n) - 0.01 + 0.85 / math.sqrt(n))
        pieces = {
            0.302: [1.0],
            0.5: [81.218052, -138.55152, 80.709644, -19.828315, 2.76773],
            0.9: [-32.355711, 94.029866, -97.490286, 40.662806, -4.901232],
            math.inf: [2.423045, -12.234627, 23.186922, -19.558097, 6.198765],
        }
        p = float(np.polyval(next(piece for end, piece in pieces.items() if modified <= end), modified))
    return Test("Lilliefors", gap, min(max(p, 0.0), 1.0))


def _anderson(errors: Array) -> Test:
    """The p-value is from D'Agostino and Stephens (1986), table 4.9."""
    from scipy.special import log_ndtr

    n = len(errors)
    z = (np.sort(errors) - errors.mean()) / errors.std(ddof=1)
    statistic = float(-n - np.arange(1, 2 * n, 2) @ (log_ndtr(z) + log_ndtr(-z[::-1])) / n)
    a = statistic * (1 + 0.75 / n + 2.25 / n**2)
    if a < 0.2:
        p = 1 - math.exp(-13.436 + 101.14 * a - 223.73 * a**2)
    elif a < 0.34:
        p = 1 - math.exp(-8.318 + 42.796 * a - 59.938 * a**2)
    elif a < 0.6:
        p = math.exp(0.9177 - 4.279 * a - 1.38 * a**2)
    else:
        p = math.exp(1.2937 - 5.709 * a + 0.0186 * a**2) if a <= 13 else 0.0
    return Test("Anderson-Darling", statistic, p)


def _shapiro(errors: Array) -> Test:
    import warnings

    from scipy.stats import shapiro

    with warnings.catch_warnings(action="ignore"):  # that the p-value is rough above 5,000 rows; the docs say so
        found = shapiro(errors)
    return Test("Shapiro-Wilk", float(found.statistic), float(found.pvalue))


def _measure(evidence: Evidence, rule: NormalityRule) -> Measurement:
    objects = evidence.objects
    errors = objects.independent().candidate["error"]
    if len(errors) < _FEWEST:
        raise UndefinedError(f"it needs at least {_FEWEST} independent rows")
    fit = from_influence(objects, lambda model: _distance(model["error"], objects.weight))
    gap = fit.value if objects.group is None and objects.weight is None else _distance(errors)[0]
    other = {"shapiro": _shapiro, "anderson": _anderson}.get(rule.test)
    test = other(errors) if other else _lilliefors(gap, len(errors))
    assert fit.covariance is not None
    return replace(fit, covariance=fit.covariance + distance_variance(objects, fit.units, 0.55), test=test)


CHECKS = [
    Check("normality", "Distance from normal", NormalityRule, _measure, NUMERIC, reads=["error"], baseline="optional")
]
