"""What a check is: typed options, and a pure function from evidence to a measurement."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

from gate.core.context import Context
from gate.core.objects import Array, Objects
from gate.policy.rule import Rule
from gate.stats.moments import Moments
from gate.stats.significance import Test

if TYPE_CHECKING:  # a mistake in the policy is reported before the table libraries load
    from gate.data.sample import Sample
    from gate.slices.recount import Recount
    from gate.slices.retraining import RetrainingNoise
    from gate.slices.space import SearchSpace
    from gate.tasks.layout import Layout

R = TypeVar("R", bound=Rule)

NUMERIC = ("regression", "quantile")
CLASSIFIERS = ("probabilities", "labels")


class UndefinedError(Exception):
    """The check has no value on these objects. The text finishes the sentence "cannot be computed: ..."."""


_NOT_ASKED_FOR: Any = None


class NotApplicableError(UndefinedError):
    """The same, where the other rules judge the model well enough without this one. The rule is skipped."""


@dataclass(frozen=True)
class Evidence:
    """What a check may look at, for one segment. It gets only the parts that its `Check` asks for."""

    context: Context
    layout: "Layout"
    moments: Moments = _NOT_ASKED_FOR
    objects: Objects = _NOT_ASKED_FOR
    sample: "Sample" = _NOT_ASKED_FOR
    recount: "Recount" = _NOT_ASKED_FOR
    inputs: Mapping[str, Any] = _NOT_ASKED_FOR
    whole_table: bool = True
    search_space: "SearchSpace | None" = None
    """The whole table's features, where the engine has made them already."""
    noise: "RetrainingNoise | None" = None
    """Given only to rules that allow for it."""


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
    chance_lift: float = 0.0
    """How far chance alone lifts the value, for values such as distances that can only err upwards."""
    picked_from: int = 1
    """How many values this one is the worst of. P-values are multiplied by it."""
    within_limit: Test | None = None
    """The test of "it is really within the limit", from a check that knows better than its covariance."""
    retraining: float | None = None
    """The largest change that retraining alone may make, as far as the check can tell without reruns."""
    relative_to: float | None = None
    """What a relative limit is a share of, if not the baseline's value."""
    judged_by: Rule | None = None
    """For a rule with limits on several things: the same rule with just the limit that this value is about."""
    follows_from: Collection[str] = ()
    """Checks whose breach already tells this finding."""
    doubts: Mapping[str, str] = field(default_factory=dict)
    """Reasons why no pass could be trusted, by the word under the policy's `accept` that sets each aside."""
    sentence: str = ""
    """The finding in the user's own units, in place of "Title rose 3%, from ... to ...". The limit follows it."""
    unit: float | None = None
    """What turns a value into those units, so that the limit is shown in them too."""
    remark: str = ""
    """A clause that ends the message."""
    details: dict[str, Any] = field(default_factory=dict)
    """Goes into this rule's entry in result.json."""
    result_fields: dict[str, Any] = field(default_factory=dict)
    """Fields of the result that a measurement of the whole table fills in, such as `slices`."""
    attachment: Any = None
    """Goes to the report only."""


@dataclass(frozen=True)
class Check(Generic[R]):
    name: str
    title: str
    """How a sentence names the value."""
    rule: type[R]
    measure: Callable[[Evidence, R], Measurement]
    kinds: Collection[str] | None = None
    """The kinds of model that it serves. Default: all."""
    terms: Callable[[Objects, R, Context], Sequence[Array]] | None = None
    """Per-object terms. Their means over all rows arrive as `Evidence.moments`."""
    reads: Collection[str] = ()
    """The per-object arrays that an order statistic needs. They arrive as `Evidence.objects`."""
    features: bool = False
    """Whether it needs rows with their features. They arrive as `Evidence.sample`, with `Evidence.recount`."""
    inputs: Collection[str] = ()
    """What it needs of the user's request, such as `model` or `train`. They arrive as `Evidence.inputs`."""
    higher_is_better: bool = False
    percent: bool = False
    """Whether the value is shown as a percentage."""
    baseline: Literal["paired", "optional", "inside", "unused"] = "paired"
    """`paired`: the textbook test compares the two models. `optional`: only limits on the change do.
    `inside`: the value is itself a comparison. `unused`: the value has no counterpart for the baseline."""
    textbook: bool = True
    """Whether `min_p_value` has a meaning."""
    measures_reruns: bool = False
    """Whether it looks at the reruns itself. Otherwise the engine measures each in the candidate's place."""
    advice: str = ""
    """What to do about a breach."""
    for_report: Mapping[str, Any] | None = None
    """A rule by which it runs where the policy has none, only so that the report gets its `result_fields`."""
    for_rule: Callable[[R, str], "Check[R]"] | None = None
    """From a rule and the kind of model, the check to run where that depends on the options. May raise ValueError."""

    def serves(self, kind: str) -> bool:
        return self.kinds is None or kind in self.kinds

    def compares(self, rule: Rule) -> bool:
        """Whether this rule cannot be judged without a baseline."""
        return self.baseline == "inside" or rule.limits_change or (self.baseline == "paired" and not rule.limits)

    def limits_only_gains(self, rule: Rule) -> bool:
        return set(rule.limits) == {"max_increase" if self.higher_is_better else "max_decrease"}
