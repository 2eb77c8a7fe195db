"""Normality: how far are the residuals from a bell curve?"""

import math
from dataclasses import replace
from typing import Literal

import numpy as np

from gate.checks.base import NUMERIC, Check, Measurement, UndefinedError
from gate.checks.estimate import distance_variance
from gate.checks.together import OfSegment, Together, from_influences
from gate.core.objects import Array, Objects
from gate.policy.rule import ShareRule
from gate.stats.significance import Test
from gate.stats.stretches import Stretches

_FEWEST = 8
_STRIDE = 64


class NormalityRule(ShareRule):
    test: Literal["lilliefors", "ks", "shapiro", "anderson"] = "lilliefors"
    """`ks` is another name for `lilliefors`."""


def _distances(errors: Array, weight: Array | None, parts: Stretches) -> tuple[Array, Array]:
    """Each part's Kolmogorov-Smirnov distance from the normal with its mean and standard deviation; NaN if constant.

    Also each object's influence on it through those two, which is most of its variance where tails are heavy.
    """
    from scipy.special import ndtr

    ordered, last = parts.within(np.sort, errors), parts.starts + parts.sizes - 1
    ranked_weight = None if weight is None else weight[parts.argsort(errors)]
    share, up_to = parts.shares(ranked_weight)
    mean = parts.sums(ordered * share)
    variance = parts.sums((ordered - parts.repeated(mean)) ** 2 * share) / (1 - parts.sums(share**2))
    deviation = np.where(ordered[parts.starts] < ordered[last], np.sqrt(variance), np.nan)

    def gaps(at: Array) -> tuple[Array, Array, Stretches]:
        part = parts.of(at)
        fitted = ndtr((ordered[at] - mean[part]) / deviation[part])
        return fitted, np.maximum(up_to[at] - fitted, fitted - up_to[at] + share[at]), Stretches(np.bincount(part))

    # Both curves only rise, so a coarse grid bounds the gap between its points and few of them need a closer look.
    is_close = np.zeros(len(ordered), bool)
    is_close[::_STRIDE] = is_close[parts.starts] = is_close[last] = True
    grid = np.flatnonzero(is_close)
    fitted, coarse, of_grid = gaps(grid)
    bound = np.maximum(up_to[grid[1:]] - fitted[:-1], fitted[1:] - (up_to[grid] - share[grid])[:-1])
    is_close[:-1] |= np.repeat(bound >= of_grid.repeated(of_grid.maxima(coarse))[:-1], np.diff(grid))
    fitted, fine, of_close = gaps(close := np.flatnonzero(is_close))
    widest = of_close.argmax(fine)
    at = (ordered[close[widest]] - mean) / deviation
    slope = np.exp(-(at**2) / 2) / math.sqrt(2 * math.pi) * np.where(up_to[close[widest]] > fitted[widest], 1, -1)
    z = (errors - parts.repeated(mean)) / parts.repeated(deviation)
    return fine[widest], z * (parts.repeated(slope) + parts.repeated(slope * at / 2) * z)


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


def _distance(errors: Array) -> float:
    return _unless_constant(float(_distances(errors, None, Stretches.whole(len(errors)))[0][0]))


def _unless_constant(distance: float) -> float:
    if math.isnan(distance):
        raise UndefinedError("the residuals are constant")
    return distance


def _measure(objects: Objects, segments: Stretches, rule: NormalityRule) -> OfSegment:
    fits = from_influences(
        objects, segments, [_distances(m["error"], objects.weight, segments) for m in objects.models]
    )

    def of_segment(place: int) -> Measurement:
        fit, errors = fits[place], objects.take(segments.slices[place]).independent().candidate["error"]
        if len(errors) < _FEWEST:
            raise UndefinedError(f"it needs at least {_FEWEST} independent rows")
        _unless_constant(fit.value + (fit.baseline or 0.0))
        gap = fit.value if objects.group is None and objects.weight is None else _distance(errors)
        other = {"shapiro": _shapiro, "anderson": _anderson}.get(rule.test)
        test = None if rule.tests_limits else other(errors) if other else _lilliefors(gap, len(errors))
        assert fit.covariance is not None
        return replace(fit, covariance=fit.covariance + distance_variance(objects, fit.units, 0.55), test=test)

    return of_segment


CHECKS = [
    Check(
        "normality",
        "Distance from normal",
        NormalityRule,
        Together(_measure),
        NUMERIC,
        reads=["error"],
        baseline="optional",
    )
]
