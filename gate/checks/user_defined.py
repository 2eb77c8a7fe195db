"""`@gate.loss` and `@gate.metric`: a user's function of a target and a prediction becomes a loss or a check."""

import inspect
from collections.abc import Callable, Collection, Sequence
from typing import Any, Literal, Self, TypeVar, overload

from pydantic import model_validator

from gate.checks import RULES, register
from gate.checks.base import Check, Evidence, Measurement
from gate.checks.estimate import from_means, plain_mean, ratio_of_means
from gate.core.context import Context
from gate.core.objects import Array, Objects
from gate.core.problems import GateError
from gate.policy.model import BUILT_IN_LOSSES, Checks
from gate.policy.plugins import LOSSES, METRICS, UserFunction
from gate.policy.rule import Rule

F = TypeVar("F", bound=Callable[..., Any])


@overload
def loss(function: F, /, *, name: str | None = None, per_row: bool = False) -> F: ...
@overload
def loss(*, name: str | None = None, per_row: bool = False) -> Callable[[F], F]: ...
def loss(function: Any = None, /, *, name: str | None = None, per_row: bool = False) -> Any:
    """Registers `function(target, prediction, ...)` as a loss, which a policy picks with `loss: NAME`.

    The function gets arrays, and returns a number for each row: never negative, and lower is better. Further
    parameters get the columns of their names.

    Args:
        name: What the policy calls it. Default: the function's name.
        per_row: Call it once for each row, with plain Python values.
    """

    def add(function: F) -> F:
        made = _described("loss", function, name, BUILT_IN_LOSSES, per_row=per_row)
        LOSSES[made.name] = made
        return function

    return add if function is None else add(function)


@overload
def metric(
    function: F,
    /,
    *,
    name: str | None = None,
    higher_is_better: bool | None = None,
    per_row: bool = False,
    ratio: bool = False,
) -> F: ...
@overload
def metric(
    *, name: str | None = None, higher_is_better: bool | None = None, per_row: bool = False, ratio: bool = False
) -> Callable[[F], F]: ...
def metric(
    function: Any = None,
    /,
    *,
    name: str | None = None,
    higher_is_better: bool | None = None,
    per_row: bool = False,
    ratio: bool = False,
) -> Any:
    """Registers `function(target, prediction, ...)` as a check, which a policy limits under `checks: {NAME: ...}`.

    The function is called as a loss is. The check's value is the mean of its numbers, which may be negative.

    Args:
        name: What the policy calls it. Default: the function's name.
        higher_is_better: Needed for a rule that has only `min_p_value`.
        per_row: Call it once for each row, with plain Python values.
        ratio: It returns a numerator and a denominator, and the value is the sum of one over the sum of the other.
    """

    def add(function: F) -> F:
        taken = (RULES.keys() - METRICS.keys()) | set(dir(Checks))
        made = _described("metric", function, name, taken, per_row=per_row, ratio=ratio)
        METRICS[made.name] = made
        register(_check(made.name, higher_is_better, ratio=ratio))
        return function

    return add if function is None else add(function)


def _described(
    role: Literal["loss", "metric"], function: Any, name: str | None, taken: Collection[str], **how: bool
) -> UserFunction:
    if not callable(function):
        raise GateError(f"@gate.{role} goes above a function. To name it, write @gate.{role}(name=...).")
    name = name or str(getattr(function, "__name__", ""))
    if not name.isidentifier() or name.startswith("_"):
        raise GateError(f"'{name}' cannot name a {role}. Give name= a word of letters, digits and inner underscores.")
    if name in taken:
        raise GateError(f"The gate has its own '{name}'. Give your {role} another name.")
    signature = inspect.signature(function)
    named = [p for p in signature.parameters.values() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    columns = tuple(parameter.name for parameter in named[2:] if parameter.default is parameter.empty)
    try:
        signature.bind("target", "prediction", **dict.fromkeys(columns))
    except TypeError:
        raise GateError(f"The {role} '{name}' must take the target and the prediction, in that order.") from None
    return UserFunction(role, name, function, columns, **how)


class _UndirectedRule(Rule):
    """A test alone asks whether the candidate is worse, which has no answer without a direction."""

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        if not self.limits:
            raise ValueError("is higher or lower better? Add a limit, or give @gate.metric higher_is_better=")
        return self


def _check(name: str, higher_is_better: bool | None, *, ratio: bool) -> Check[Rule]:
    def terms(objects: Objects, _: Rule, __: Context) -> Sequence[Array]:
        return [term for model in objects.models for term in model[f"metric {name}"].T]

    def measure(evidence: Evidence, _: Rule) -> Measurement:
        formula = ratio_of_means("its denominator is zero") if ratio else plain_mean
        return from_means(evidence.moments, evidence.layout.models, formula)

    rule = _UndirectedRule if higher_is_better is None else Rule
    return Check(name, name, rule, measure, terms=terms, higher_is_better=bool(higher_is_better))
