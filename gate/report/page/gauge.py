"""A rule's value and interval against its limit: as text, and as places along a bar."""

from dataclasses import dataclass

from gate.core.result import CheckResult
from gate.core.wording import figure, percent


@dataclass(frozen=True)
class Gauge:
    """Places along a bar, in percent."""

    allowed: tuple[float, float]
    interval: tuple[float, float] | None
    value: float
    baseline: float | None


def _interval(check: CheckResult) -> tuple[float, float] | None:
    """A limit on the change is judged by the paired interval, which is often much narrower than the value's own."""
    if check.change_interval and check.baseline_value is not None and {"max_increase", "max_decrease"} & {*check.limit}:
        low, high = (check.baseline_value + end for end in check.change_interval)
        return low if check.higher_is_better else max(low, min(check.value or 0.0, 0.0)), high
    return check.interval


def numbers(check: CheckResult) -> dict[str, str]:
    """The value, the baseline's, the interval and the allowed range, as text."""
    is_share = check.percent and not (check.check == "slices" and isinstance(check.limit.get("max_increase"), float))
    value, baseline, low, high, least, most = (
        "" if number is None else percent(number) if is_share else figure(number)
        for number in (check.value, check.baseline_value, *(_interval(check) or (None, None)), *check.allowed)
    )
    limits = [f"{sign} {bound}" for sign, bound in (("≥", least), ("≤", most)) if bound]
    if not limits and "min_p_value" in check.limit:
        limits = [f"p ≥ {check.limit['min_p_value']}"]
    return {"value": value, "baseline": baseline, "interval": low and f"{low} to {high}", "limit": ", ".join(limits)}


def gauge(check: CheckResult) -> Gauge | None:
    if check.value is None or check.allowed == (None, None):
        return None
    least, most = check.allowed
    outside = (least is not None and check.value < least) or (most is not None and check.value > most)
    if outside and check.status == "pass":  # its sentence says why it passed, which a dot in the red would belie
        return None
    interval = _interval(check)
    known = [n for n in (check.value, check.baseline_value, *(interval or ()), *check.allowed) if n is not None]
    low, span = min(known), max(known) - min(known)

    def place(number: float) -> float:
        return round(10 + 80 * (number - low) / span, 1) if span else 50.0

    return Gauge(
        (0 if least is None else place(least), 100 if most is None else place(most)),
        interval and (place(interval[0]), place(interval[1])),
        place(check.value),
        None if check.baseline_value is None else place(check.baseline_value),
    )
