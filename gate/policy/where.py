"""The grammar of `where`: data that describes rows, never code."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, Field, WithJsonSchema

from gate.core.wording import shorten, suggestion
from gate.policy.values import listed, number

BOUNDS = {"min": ">=", "above": ">", "max": "<=", "below": "<"}
PARTS = {"words": (0, 10**9), "weekday": (1, 7), "hour": (0, 23), "month": (1, 12)}
"""The numbers that a text or a timestamp has, each with its lowest and its highest value."""
_NAMES = {"weekday": "Mon Tue Wed Thu Fri Sat Sun", "month": "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec"}
_ALPHABETS = (
    "latin greek cyrillic armenian georgian hebrew arabic ethiopic devanagari bengali gurmukhi gujarati tamil telugu "
    "kannada malayalam sinhala thai lao khmer myanmar tibetan han hiragana katakana hangul"
)
SCRIPTS = {name: rf"\p{{{name}}}" for name in _ALPHABETS.split()} | {
    "accented": r"[\p{latin}--\p{ascii}]",
    "emoji": r"\p{Emoji_Presentation}|\x{FE0F}",
}
"""Each with the pattern of its characters."""


def percentile(bound: object) -> float | None:
    """0.1 for `p10`; None for a bound that is no percentile."""
    text = str(bound)
    is_percentile = text.startswith("p") and text[1:].replace(".", "", 1).isdecimal()
    return float(text[1:]) / 100 if is_percentile else None


def _condition(condition: Any, part: str | None = None) -> Any:
    """`part` names the number that the condition is on, such as `hour`, where it is not on the column's own value."""
    if condition in ([], {}):
        raise ValueError("the condition is empty. Give a value, a list, null, or bounds such as {below: 5}")
    if isinstance(condition, list):
        for item in condition:
            _condition(item, part)
    elif isinstance(condition, dict):
        keys = [*BOUNDS, "not", *(() if part else (*PARTS, *_ITEMS))]
        for key, value in condition.items():
            if key not in keys:
                raise ValueError(f"unknown condition '{shorten(key)}'. {suggestion(key, keys)}")
            if key in BOUNDS:
                _bound(key, value, part)
            elif key in _ITEMS:
                for item in listed(value) or [None]:
                    _ITEMS[key](item)
            else:
                _condition(value, part if key == "not" else key)
    elif part and condition is not None:
        low, high = PARTS[part]
        if not (str(condition).isdecimal() and low <= int(condition) <= high):
            span = "" if part == "words" else f" from {low} to {high}" + ", where Monday is 1" * (part == "weekday")
            raise ValueError(f"'{part}' takes whole numbers{span}, and '{shorten(str(condition))}' is none")
    return condition


def _bound(key: str, bound: Any, part: str | None) -> None:
    if not isinstance(bound, str) or (percentile(bound) or 0) > 1:
        raise ValueError(f"'{key}' takes one number, one date, or a percentile from p0 to p100")
    if bound.endswith("%"):
        raise ValueError(
            f"'{shorten(bound)}' could be a percentile or a value. Write p10 for the one, 0.1 for the other"
        )
    if part and percentile(bound) is None:
        number(bound)


def _words(item: Any) -> None:
    if not isinstance(item, str):
        raise ValueError("'contains' takes a word, a phrase or a list of them. Write the word null in quotes")


def _script(item: Any) -> None:
    if not isinstance(item, str) or item not in SCRIPTS:
        raise ValueError(f"unknown script '{shorten(str(item))}'. {suggestion(str(item), SCRIPTS)}")


def _near(item: Any) -> None:
    keys = set(item) - {"name"} if isinstance(item, dict) else None
    if keys not in ({"vector", "similarity"}, {"vector", "distance"}) or not isinstance(item["vector"], list):
        raise ValueError("'near' takes a vector, which is a list of numbers, and either a similarity or a distance")
    vector, limit = [number(value) for value in item["vector"]], number(item.get("similarity", item.get("distance")))
    if not vector or ("similarity" in item and not (any(vector) and -1 <= limit <= 1)):
        raise ValueError("'near' needs a vector that is not empty or all zeros, and a similarity from -1 to 1")


_ITEMS = {"contains": _words, "script": _script, "near": _near}
"""The conditions that take one item or a list of them, each with the check of an item."""


def both(first: Any, second: Any) -> dict[str, Any]:
    """Two conditions on one column as one. They share no key but `not`."""
    one, other = (c if isinstance(c, dict) else {"not": {"not": c}} for c in (first, second))
    return one | other | ({"not": [one["not"], other["not"]]} if "not" in one and "not" in other else {})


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
    if len(condition) == 2 and condition.keys() <= BOUNDS.keys():
        low, high = sorted(condition, key=list(BOUNDS).index)
        if low in ("min", "above") and high in ("max", "below"):
            left = BOUNDS[low].replace(">", "<")
            return f"{_value(condition[low])} {left} {column} {BOUNDS[high]} {_value(condition[high])}"
    return " and ".join(_clause(column, key, value) for key, value in condition.items())


def _clause(column: str, key: str, value: Any) -> str:
    if key in BOUNDS:
        return f"{column} {BOUNDS[key]} {_value(value)}"
    if key == "not":
        return f"not ({_phrase(column, value)})"
    if key in PARTS:
        return _phrase(f"words in {column}" if key == "words" else f"{key} of {column}", _named(key, value))
    if key == "contains":
        return f"{column} contains " + " or ".join(f"'{_value(item)}'" for item in listed(value))
    if key == "script":
        return f"{column} has {' or '.join(listed(value))} characters"
    names = (f"'{_value(item['name'])}'" if "name" in item else "a given vector" for item in listed(value))
    return f"{column} is near " + " or ".join(names)


def _named(part: str, condition: Any) -> Any:
    """With days and months by name."""
    if isinstance(condition, list):
        return [_named(part, item) for item in condition]
    return _NAMES[part].split()[int(condition) - 1] if part in _NAMES and str(condition).isdecimal() else condition


def _value(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else shorten(str(value))


_SCHEMA = {"description": f"A value, a list, null, or a mapping of {', '.join(['not', *BOUNDS, *PARTS, *_ITEMS])}."}
Where = Annotated[dict[str, Annotated[Any, AfterValidator(_condition), WithJsonSchema(_SCHEMA)]], Field(min_length=1)]
