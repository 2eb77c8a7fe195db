"""Which values may stand in a CI log or a pull request: a region or a product line, but nothing of one person's."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

import polars as pl

from gate.core.wording import shorten
from gate.data.values import TEXT, is_ordered, texts
from gate.policy.values import listed
from gate.policy.where import BOUNDS, describe

HIDDEN = "(see the report)"
_FEW_VALUES = 60
_ABOUT_PEOPLE = re.compile(
    r"(?i)(^|[\W_])(id|uid|uuid|key|user|customer|client|patient|person|employee|member|account|name|username|surname"
    r"|email|mail|phone|address|ip|dob|birth\w*|login|ssn|hash|ref|by)$|(?-i:[a-z]I[dD])$"
)
_ABOUT_THINGS = re.compile(
    r"(?i)(region|area|zone|city|state|country|county|district|market|store|station|product|line|category|type|class"
    r"|segment|brand|model|plan|tier|channel|department|group|status)$"
)
_PERSONAL = re.compile(r"\w@[\w-]+\.\w|\d{6}|\d\W\d+\W\d{3,}\W\d|(\d+\.){3}\d|^\d+ \w+ \w|(\S+\s+){5}\S")
"""An email address, a long number, a phone number, an IP address, a street address, or free text."""
_FULL_NAME = r"^(\p{Lu}[\p{L}'-]*\p{Ll}|\p{Lu}\.)(,? (\p{Ll}{2,3} )?(\p{Lu}[\p{L}'-]*\p{Ll}|\p{Lu}\.)){1,3}$"
_CODE = re.compile(r"[^\W\d]{1,3}")


def looks_personal(column: str, value: object, among: tuple[str | None, ...] = ()) -> bool:
    """For a column that the user chose to see by name. `among` has its different values."""
    if isinstance(value, str) and (_PERSONAL.search(value) or (_are_names(among) and not _ABOUT_THINGS.search(column))):
        return True
    return value is not None and bool(_ABOUT_PEOPLE.search(column))


@lru_cache(16)
def _are_names(values: tuple[str | None, ...]) -> bool:
    """`Ada Berg` is written like `New York`, but a list of places or grades also has many single words."""
    return len(values) >= 5 and pl.Series(values, dtype=pl.String).str.contains(_FULL_NAME).sum() >= 0.8 * len(values)


def class_name(classes: Sequence[str], code: int) -> str:
    """The classes of a model that tells speakers or faces apart are people."""
    return HIDDEN if looks_personal("", classes[code], tuple(classes[:100])) else shorten(classes[code])


def is_public(column: pl.Series, value: object) -> bool:
    """For a column that the gate chose, it takes positive evidence: few values, or a code of up to three letters."""
    if value is None or (column.n_unique() <= 2 and not isinstance(value, str)):
        return True
    if column.dtype.is_temporal():
        return not _ABOUT_PEOPLE.search(column.name)
    is_code = column.dtype in TEXT and bool(_CODE.fullmatch(str(value)))
    if not is_code and column.n_unique() > _FEW_VALUES:
        return False
    return not looks_personal(column.name, value, () if is_code else tuple(texts(column.unique())))


def describe_publicly(where: Mapping[str, Any], frame: pl.DataFrame) -> str:
    """A slice's rule in words, without the conditions whose values could be one person's."""
    shown = {name: name not in frame or all(_verdicts(frame[name], condition)) for name, condition in where.items()}
    return describe({name: condition if shown[name] else HIDDEN for name, condition in where.items()})


def _verdicts(column: pl.Series, condition: Any) -> Iterator[bool]:
    """Bounds and common words describe many people, unless they are of an id or a name. So do other derived values."""
    if isinstance(condition, list):
        yield from (verdict for item in condition for verdict in _verdicts(column, item))
    elif not isinstance(condition, dict):
        yield is_public(column, condition)
    else:
        yield from _verdicts(column, condition.get("not"))
        if condition.keys() & {*BOUNDS, "contains"}:
            yield (is_ordered(column.dtype) or "contains" in condition) and not _ABOUT_PEOPLE.search(column.name)
        for phrase in listed(condition.get("contains", [])):
            yield from (_is_plain_word(column, word) for word in re.findall(r"\w+", str(phrase)))


def _is_plain_word(column: pl.Series, word: str) -> bool:
    """A name always has a capital, and a handle or an address is joined to other signs."""
    alone = rf"(?:^|[^\w@.]){word}(?:$|[^\w@.]|\.\W|\.$)"
    return len(word) <= 2 or bool(texts(column).str.contains(alone).any())
