"""The variance of a slice in a table of stores, brands and weeks, against simulation."""

import numpy as np
import pytest

from gate.core.objects import Objects
from gate.slices.crossed import added_by_groupings
from gate.slices.odd_series import chance_of_the_worst
from gate.stats.moments import add_up

STORE, BRAND, WEEK = np.indices((20, 10, 24)).reshape(3, -1)
SERIES = STORE * 10 + BRAND
OBJECTS = Objects({}, None, {"group": SERIES.astype(np.uint64), "crossed": WEEK.astype(np.uint64)[:, None]})


@pytest.mark.parametrize(
    ("shocked", "inside"),
    [(SERIES, SERIES == 3), (WEEK, WEEK < 2), (BRAND * 24 + WEEK, (BRAND == 3) & (WEEK < 3))],
    ids=["one series", "two weeks", "one brand in three weeks"],
)
def test_a_few_groups_borrow_about_their_true_variance(shocked, inside):
    rng, means, variances = np.random.default_rng(0), [], []
    for _ in range(100):
        values = rng.normal(size=shocked.max() + 1)[shocked] + rng.normal(size=len(shocked))
        own, rest = (add_up([values[rows]], OBJECTS.take(rows)) for rows in (inside, ~inside))
        added = added_by_groupings(own, rest, np.ones(1), 1.0)
        means.append(values[inside].mean())
        variances.append((own.of_independent_rows().covariance + added).item())
    assert 0.7 < np.mean(variances) / np.var(means) < 1.6


@pytest.mark.parametrize("draw", ["normal", "laplace"])
def test_the_worst_of_many_series_keeps_its_level_and_a_broken_one_stands_out(draw):
    ratios = getattr(np.random.default_rng(0), draw)(size=(2000, 400))
    chances = np.array([chance_of_the_worst(np.array([one.max(), 25]), -one) for one in ratios])
    false_alarms, power = (chances < 0.01).mean(axis=0)
    assert (false_alarms < 0.015, power > 0.95) == (True, True)
