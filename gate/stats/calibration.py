"""Corrections of probabilities, rows x classes. Their goal is the outcomes as 0 and 1, or other probabilities."""

import numpy as np

from gate.core.objects import Array

_TINY = 1e-300
_STEPS = 30


def reweighted(probabilities: Array, factors: Array) -> Array:
    """After a change of the class prior (Saerens, Latinne and Decaestecker, 2002)."""
    scaled = probabilities * factors
    found: Array = scaled / _row_sums(scaled)
    return found


def prior_factors(probabilities: Array, goal: Array, weight: Array) -> Array:
    """The factors that give each class the goal's mean probability, by iterative scaling.

    Each class is given one more row's worth, so that one that the goal never has keeps a probability.
    """
    factors, prior = np.ones(goal.shape[1]), weight.mean() / goal.shape[1]
    wanted = weight @ goal + prior
    for _ in range(10 * _STEPS):
        step = wanted / (factors * ((weight / (probabilities @ factors)) @ probabilities) + prior)
        factors *= step
        if np.abs(step - 1).max() < 1e-3:
            break
    return factors


def sharpened(probabilities: Array, power: float) -> Array:
    """Temperature scaling (Guo et al., 2017): the log-odds are multiplied by `power`."""
    return softmax(power * np.log(probabilities + _TINY))


def best_power(probabilities: Array, goal: Array, weight: Array) -> float:
    """The power with the least cross-entropy to the goal, by Newton's method. Exact zeros say nothing of it."""
    known = ((probabilities > 0) | (goal == 0)).all(axis=1)
    logs, weight = np.log(probabilities[known] + _TINY), weight[known]
    wanted, power = _row_sums(goal[known] * logs)[:, 0], 1.0
    for _ in range(_STEPS):
        fitted = softmax(power * logs)
        mean = _row_sums(fitted * logs)
        curvature = weight @ _row_sums(fitted * (logs - mean) ** 2)[:, 0]
        step = weight @ (wanted - mean[:, 0]) / (curvature + _TINY)
        power *= float(np.clip(1 + step / power, 0.5, 2))
        if abs(step) < 1e-3 * power:
            break
    return power


def softmax(logits: Array) -> Array:
    odds = np.exp(logits - np.asfortranarray(logits).max(axis=1, keepdims=True))
    found: Array = odds / _row_sums(odds)
    return found


def _row_sums(matrix: Array) -> Array:
    """Ten times as fast as `sum` along short rows."""
    return matrix @ np.ones((matrix.shape[1], 1))
