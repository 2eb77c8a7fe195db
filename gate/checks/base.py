"""What a check is: typed options, and a pure function from evidence to a measurement."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

from gate.core.objects import Array, Objects
from gate.policy.rule import Rule
from gate.stats.moments import Moments
from gate.stats.significance import Test

if TYPE_CHECKING:
    from gate.core.request import Request
    from gate.data.sample import Sample
    from gate.slices.confirm import Slice
    from gate.tasks.layout import Layout

R = TypeVar("R", bound=Rule)

NUMERIC = ("regression", "quantile")
CLASSIFIERS = ("probabilities", "labels")
KINDS = (*NUMERIC, *CLASSIFIERS, "ranking", "segmentation", "attention", "custom")
"""The kinds of model output. Each has a built-in default policy."""


class UndefinedError(Exception):
    """The check has no value on these objects. The text finishes the sentence "cannot be computed: ..."."""


@dataclass(frozen=True)
class Context:
    """Figures of the whole table, known before any check's terms are added up."""

    rows: int
    loss: float
    baseline_loss: float | None
    target: float
    """The mean target."""
    weight: float
    """The total weight."""
    typical_loss: float
    """The mean loss of the baseline, if there is one; but less where a few outliers make up most of it."""
    rise_rms: float
    """The root mean square of the change in per-object loss ..."""
    fall_rms: float
    """... and of its falls alone, which no fault of the candidate can inflate; again without dominant outliers."""


_NOT_ASKED_FOR: Any = None


@dataclass(frozen=True)
class Evidence:
    """What a check may look at, for one segment. It gets only the parts that its `Check` asks for."""

    context: Context
    layout: "Layout"
    request: "Request"
    moments: Moments = _NOT_ASKED_FOR
    objects: Objects = _NOT_ASKED_FOR
    sample: "Sample" = _NOT_ASKED_FOR
    slices: Sequence["Slice"] = ()


@dataclass(frozen=True)
class Measurement:
    value: float
    baseline: float | None = None
    covariance: Array | None = None
    """Of the value and, if there is one, the baseline's value."""
    units: float = float("inf")
    """The number of independent units behind the covariance."""
    test: Test | None = None
    """The textbook test. None gives the paired test of the two values."""
    noise: float = 0.0
    """How far chance alone lifts the value, for values such as distances that can only err upwards."""
    rivals: int = 1
    """How many values this one was picked from. P-values are multiplied by it."""
    within_limit: Test | None = None
    """The test of "it is really within the limit", from a check that knows better than its covariance."""
    remark: str = ""
    """A clause that ends the message."""
    details: dict[str, Any] = field(default_factory=dict)
    """Goes into result.json."""
    attachment: Any = None
    """Goes to the report only."""


@dataclass(frozen=True)
class Check(Generic[R]):
    name: str
    title: str
    """How a sentence names the value."""
    rule: type[R]
    measure: Callable[[Evidence, R], Measurement]
    kinds: Collection[str] = KINDS
    terms: Callable[[Objects, R, Context], Sequence[Array]] | None = None
    """Per-object terms. Their means over all rows arrive as `Evidence.moments`."""
    reads: Collection[str] = ()
    """The per-object arrays that an order statistic needs. They arrive as `Evidence.objects`."""
    features: bool = False
    """Whether it needs rows with their features. They arrive as `Evidence.sample`."""
    higher_is_better: bool = False
    percent: bool = False
    """Whether the value is shown as a percentage."""
    baseline: Literal["paired", "optional", "inside", "unused"] = "paired"
    """`paired`: the textbook test compares the two models. `optional`: only limits on the change do.
    `inside`: the value is itself a comparison. `unused`: the value has no counterpart for the baseline."""
    textbook: bool = True
    """Whether `min_p_value` has a meaning."""

    def compares(self, rule: Rule) -> bool:
        """Whether this rule cannot be judged without a baseline."""
        return self.baseline == "inside" or rule.limits_change or (self.baseline == "paired" and not rule.limits)

    def limits_only_gains(self, rule: Rule) -> bool:
        return set(rule.limits) == {"max_increase" if self.higher_is_better else "max_decrease"}
