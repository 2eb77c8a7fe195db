"""How each check moved, and decay that no single run breached."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

from gate.integrations.history.digest import Digest, Point

FEWEST_PASSES = 3
_LEVEL = 0.01
_UNRULED_SLACK = [(0.05, 0.0)]


@dataclass(frozen=True)
class Decay:
    start: int
    end: int
    """The places of the two passing runs that were compared."""
    same_data: bool


@dataclass(frozen=True)
class Trend:
    label: str
    points: dict[int, Point]
    """By the run's place."""
    decay: Decay | None

    @property
    def still(self) -> bool:
        """Whether several runs all passed with one value."""
        seen = {(point.value, point.status) for point in self.points.values()}
        return len(self.points) > 1 and len(seen) == 1 and seen.pop()[1] in ("pass", "skipped")


def same_data(left: Digest, right: Digest) -> bool | None:
    """None if their fingerprints were made by different hashes, and nothing else tells them apart."""
    if not left.fingerprint or not right.fingerprint:
        return None
    if left.fingerprint.partition("-")[0] == right.fingerprint.partition("-")[0]:
        return left.fingerprint == right.fingerprint
    return None if left.rows == right.rows else False


def trends(runs: Sequence[Digest]) -> list[Trend]:
    """For the checks of the latest run, over the runs that used the same loss and options."""
    latest = next((run for run in reversed(runs) if run.points), runs[-1])
    found = []
    for label, now in latest.points.items():
        points = {i: run.points[label] for i, run in enumerate(runs) if label in run.points and run.loss == latest.loss}
        points = {place: point for place, point in points.items() if point.options == now.options}
        passed = {place: point for place, point in points.items() if runs[place].verdict == "pass"}
        # A check without a figure for the baseline, such as `slices`, already is a change from each run's own.
        is_change = now.baseline is None and any(point.baseline is not None for point in latest.points.values())
        decay = None if is_change else _decay(passed, runs, len(latest.points), label == "loss")
        found.append(Trend(label, points, decay))
    return found


def _decay(passed: dict[int, Point], runs: Sequence[Digest], series: int, is_loss: bool) -> Decay | None:
    """The latest passing run is worse than an earlier one by more than one run may be, and beyond noise.

    Every earlier run of every series is tried, so the level is divided among them (Bonferroni).
    """
    places = list(passed)
    if len(places) < FEWEST_PASSES:
        return None
    starts, end, now = places[:-2], places[-1], passed[places[-1]]
    z = NormalDist().inv_cdf(1 - _LEVEL / (len(starts) * series))
    sign = -1 if now.higher_is_better else 1
    alike = {place: bool(same_data(runs[place], runs[end])) for place in starts}
    for start in sorted(starts, key=lambda place: (not alike[place], sign * passed[place].value)):
        then, same = passed[start], alike[start]
        noise = _noise(then, now, same)
        if noise is None and not (same and (now.slack or is_loss)):
            continue
        allowed = min(max(share * abs(then.value), least) for share, least in now.slack or _UNRULED_SLACK)
        if sign * (now.value - then.value) > max(allowed, z * (noise or 0.0)):
            return Decay(start, end, same)
    return None


def _noise(then: Point, now: Point, same: bool) -> float | None:
    """The standard error of the difference. On the same rows it is that of a paired comparison."""
    if same and (paired := [point.change_error for point in (then, now) if point.change_error]):
        return max(paired)
    return None if then.error is None or now.error is None else math.hypot(then.error, now.error)
