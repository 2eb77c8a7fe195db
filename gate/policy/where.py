"""The grammar of `where`: data that describes rows, never code."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, Field, WithJsonSchema

from gate.core.wording import shorten, suggestion

BOUNDS = {"min": ">=", "above": ">", "max": "<=", "below": "<"}


def percentile(bound: object) -> float | None:
    """0.1 for `p10`; None for a bound that is no percentile."""
    text = str(bound)
    is_percentile = text.startswith("p") and text[1:].replace(".", "", 1).isdecimal()
    return float(text[1:]) / 100 if is_percentile else None


def _condition(condition: Any) -> Any:
    if condition in ([], {}):
        raise ValueError("the condition is empty. Give a value, a list, null, or bounds such as {below: 5}")
    if isinstance(condition, list):
        for item in condition:
            _condition(item)
    elif isinstance(condition, dict):
        for key, bound in condition.items():
            if key == "not":
                _condition(bound)
            elif key not in BOUNDS:
                raise ValueError(f"unknown condition '{shorten(key)}'. {suggestion(key, [*BOUNDS, 'not'])}")
            elif not isinstance(bound, str) or (percentile(bound) or 0) > 1:
                raise ValueError(f"'{key}' takes one number, one date, or a percentile from p0 to p100")
            elif bound.endswith("%"):
                raise ValueError(
                    f"'{shorten(bound)}' could be a percentile or a value. Write p10 for the one, 0.1 for the other"
                )
    return condition


def describe(where: Mapping[str, Any]) -> str:
    """`day = Mon and 3 <= hour < 5`."""
    return " and ".join(_phrase(shorten(column), condition) for column, condition in where.items()) or "all rows"


def _phrase(column: str, condition: Any) -> str:
    if condition is None:
        return f"{column} is missing"
    if isinstance(condition, list):
        if any(isinstance(item, dict | list) for item in condition):
            return "(" + " or ".join(_phrase(column, item) for item in condition) + ")"
        return f"{column} in ({', '.join('missing' if item is None else _value(item) for item in condition)})"
    if not isinstance(condition, dict):
        return f"{column} = {_value(condition)}"
    if len(condition) == 2 and "not" not in condition:
        low, high = sorted(condition, key=list(BOUNDS).index)
        if low in ("min", "above") and high in ("max", "below"):
            left = BOUNDS[low].replace(">", "<")
            return f"{_value(condition[low])} {left} {column} {BOUNDS[high]} {_value(condition[high])}"
    return " and ".join(
        f"not ({_phrase(column, bound)})" if key == "not" else f"{column} {BOUNDS[key]} {_value(bound)}"
        for key, bound in condition.items()
    )


def _value(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else shorten(str(value))


_SCHEMA = {"description": "A value, a list, null, {not: ...}, or bounds from min, above, max and below."}
Where = Annotated[dict[str, Annotated[Any, AfterValidator(_condition), WithJsonSchema(_SCHEMA)]], Field(min_length=1)]
