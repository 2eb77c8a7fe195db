"""The kinds of value that a policy holds: numbers, percentages and lists of one."""

import math
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, WithJsonSchema

from gate.core.wording import shorten


class Section(BaseModel):
    """A part of the policy. It refuses keys that it does not know."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)


def number(value: object) -> float:
    """A finite number, where `30%` is 0.3."""
    text = str(value).strip()
    try:
        found = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        found = math.nan
    if not math.isfinite(found):
        raise ValueError(f"expected a number such as 0.05 or 5%, found '{shorten(text)}'")
    return found


def share(value: float) -> float:
    if not 0 <= value <= 1:
        hint = f". Did you mean {value:g}%?" if 1 < value <= 100 else ""
        raise ValueError(f"{value:g} is out of range: it must be between 0 and 1{hint}")
    return value


def _probability(value: float) -> float:
    if share(value) in (0, 1):
        raise ValueError(f"{value:g} is out of range: it must be above 0 and below 1, such as 0.01")
    return value


def _not_negative(value: float) -> float:
    if value < 0:
        raise ValueError(f"{value:g} is out of range: it must not be negative")
    return value


def _change(value: object) -> float | str:
    amount = number(value)
    return f"{amount * 100:.12g}%" if str(value).strip().endswith("%") else amount


def allowance(change: float | str) -> tuple[float, float]:
    """A change as (relative part, absolute part)."""
    return (number(change), 0.0) if isinstance(change, str) else (0.0, change)


def listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


_NUMBER_SCHEMA = WithJsonSchema({"type": ["number", "string"], "pattern": r"^\s*[-+0-9.eE]+\s*%?\s*$"})
Number = Annotated[float, BeforeValidator(number), _NUMBER_SCHEMA]
Size = Annotated[Number, AfterValidator(_not_negative)]
Share = Annotated[Number, AfterValidator(share)]
Probability = Annotated[Number, AfterValidator(_probability)]
Change = Annotated[float | str, BeforeValidator(_change), _NUMBER_SCHEMA]
Label = Annotated[str, WithJsonSchema({"type": ["string", "number", "boolean"]})]
Names = Annotated[list[Label], BeforeValidator(listed, json_schema_input_type=Label | list[Label])]
