"""Calls a user's function on a batch of rows, and refuses an answer that is not a number for each row."""

import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gate.core.objects import Array
from gate.core.problems import GateError
from gate.core.wording import counted, shorten
from gate.policy.plugins import UserFunction

Argument = pl.Series | Mapping[Any, pl.Series]
"""A column, or several by their class, quantile or name."""

_REPEATED_ROWS = 50


def evaluate(function: UserFunction, arguments: Mapping[str, Argument]) -> Array:
    """One column, or two for a ratio. The first two arguments are the target and the prediction."""
    target, prediction, *_ = arguments.values()
    rows, given = len(target), [target, prediction, *(arguments[name] for name in function.columns)]
    if rows == 0:
        return np.zeros((0, 1 + function.ratio))
    hint = "" if function.per_row else " It is given arrays of many rows. For one row at a time, add per_row=True."

    def call(target: Any, prediction: Any, *further: Any) -> Any:
        return function.call(target, prediction, **dict(zip(function.columns, further, strict=True)))

    values = [(_as_rows if function.per_row else _as_arrays)(argument) for argument in given]
    try:
        with np.errstate(all="ignore"):
            returned = list(map(call, *values)) if function.per_row else call(*values)
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)[2:]
        own = [frame for frame in frames if frame.filename == frames[0].filename]
        where = f" in {Path(own[-1].filename).name}, line {own[-1].lineno}" if own else ""
        said = shorten(str(error), 1000)  # private, since it often quotes a row
        problem = f"{function.title} raised {type(error).__name__}{where}.{hint}"
        raise GateError(problem, private=[said] if said else []) from error

    wanted = f"{function.title} must return {'a numerator and a denominator' if function.ratio else 'one number'}"
    try:
        found = np.asarray(returned, float)
    except (TypeError, ValueError):
        raise GateError(f"{wanted} for each row, but returned something else.") from None
    if found.shape != ((rows,) if not function.ratio else (rows, 2) if function.per_row else (2, rows)):
        shape = f"values of shape {found.shape}" if found.ndim else "a single value"
        raise GateError(f"{wanted} for each row, but returned {shape} for {counted(rows, 'row')}.{hint}")
    return found.reshape(rows, -1) if function.per_row else found.reshape(-1, rows).T


def refuse_unless_by_row(function: UserFunction, arguments: Mapping[str, Argument], values: Array) -> None:
    """A function that looks at other rows, or at chance, would give a verdict that depends on how a file is stored."""
    few = min((len(values) + 1) // 2, _REPEATED_ROWS)
    last = {
        name: given.tail(few) if isinstance(given, pl.Series) else {key: part.tail(few) for key, part in given.items()}
        for name, given in arguments.items()
    }
    before = values[len(values) - few :]
    scale = np.abs(before[np.isfinite(before)]).max(initial=0)
    if not np.allclose(evaluate(function, last), before, rtol=0, atol=1e-5 * scale, equal_nan=True):
        raise GateError(
            f"{function.title} gave the same rows other values when it was called again on fewer of them. A row's "
            "value must follow from that row alone: no random numbers, and no mean, maximum or rank of the arrays."
        )


def _as_rows(argument: Argument) -> list[Any]:
    if isinstance(argument, pl.Series):
        return argument.to_list()
    return [dict(zip(argument, row, strict=True)) for row in zip(*map(_as_rows, argument.values()), strict=True)]


def _as_arrays(argument: Argument) -> Any:
    """Copies, which the function may change. Small and unsigned whole numbers would wrap around in a difference."""
    if isinstance(argument, pl.Series):
        return (argument.cast(pl.Int64, strict=False) if argument.dtype.is_integer() else argument).to_numpy().copy()
    return {key: _as_arrays(part) for key, part in argument.items()}
