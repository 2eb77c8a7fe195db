"""The whole policy, as pydantic validates it."""

from collections.abc import Iterator, Mapping
from datetime import UTC, date, datetime
from functools import cache
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SerializeAsAny,
    ValidationInfo,
    WithJsonSchema,
    create_model,
    model_validator,
)

from gate.core import limits
from gate.core.wording import shorten, suggestion
from gate.policy.classifier_options import ClassifierOptions
from gate.policy.plugins import LOSSES
from gate.policy.rule import Rule
from gate.policy.task_options import TaskColumns, TaskOptions
from gate.policy.values import Label, Names, Probability, Section, listed
from gate.policy.where import Where, describe

TaskName = Literal[
    "regression",
    "binary",
    "multiclass",
    "ranking",
    "segmentation",
    "attention",
    "custom",
    "text",
    "multilabel",
    "forecast",
]
LossName = Literal[
    "absolute", "squared", "percentage", "pinball", "poisson", "tweedie", "log_loss", "brier", "zero_one"
]
BUILT_IN_LOSSES: tuple[str, ...] = get_args(LossName)
Doubt = Literal["weak_baseline", "perfect_model", "few_rows", "outliers"]
TASKS: tuple[str, ...] = get_args(TaskName)


Registry = Mapping[str, type[Rule]]
"""The options of each check, by its name."""


class Checks(Section):
    """The rules, by the name of their check."""


@cache
def checks_model(*rules: tuple[str, type[Rule]]) -> type[Checks]:
    """With a key for each of these checks."""
    fields: dict[str, Any] = {name: (_one_or_more(rule), None) for name, rule in rules}
    return create_model("Checks", __base__=Checks, **fields)


def _one_or_more(rule: Any) -> Any:
    def rules(value: Any) -> Any:
        return [{}] if value in (None, []) else listed(value)  # an empty rule is then refused for lack of a threshold

    return Annotated[list[rule], BeforeValidator(rules, json_schema_input_type=rule | list[rule])]


def _named_checks(given: Any, info: ValidationInfo) -> Any:
    """The context is the registry. Only the checks that are named get a key, since each takes time to build."""
    if not isinstance(given, dict):
        return given
    registry: Registry = info.context or {}
    return checks_model(*(entry for entry in registry.items() if entry[0] in given)).model_validate(given)


NamedChecks = Annotated[SerializeAsAny[Checks], BeforeValidator(_named_checks)]


def rules_of(checks: Checks | None) -> Iterator[tuple[str, int, Rule]]:
    """Each rule, with its check's name and its place in that check's list."""
    for name, rules in checks or ():
        for index, rule in enumerate(rules or ()):
            yield name, index, rule


class Columns(TaskColumns):
    target: Label | None = None
    """The true value or label."""
    prediction: Label | None = None
    """The candidate's column, or a pattern such as proba_* where * is the class or the quantile."""
    baseline: Label | None = None
    """The production model's column or pattern."""
    reruns: Names = Field(default_factory=list)
    """Other runs of the baseline's pipeline: columns, patterns or files."""
    confidence: Label | None = None
    """The probability of the label that the candidate predicts. Default: its column's name and `_confidence`."""
    baseline_confidence: Label | None = None
    """Likewise for the baseline."""
    id: Label | list[Label] | None = None
    """Joins a baseline file, and names debug samples. Several columns make one key, and each is still a feature."""
    group: Names | None = None
    """Rows that share a value of any of these columns are not independent. Default: the gate looks for one."""
    time: Label | None = None
    """Rows that are near in this date or number are not independent."""
    weight: Label | None = None
    """A weight of zero or more for each row. Rows of weight zero are left out, and counted."""
    features: Names | None = None
    """The columns to search and show. Default: all the others."""
    text: Names = Field(default_factory=list)
    """Columns to search by their words, length and script. Long text is found unasked."""
    embedding: Names = Field(default_factory=list)
    """Columns of lists, or patterns such as emb_*, to search by their clusters. Those too are found unasked."""
    exclude: Names = Field(default_factory=list)
    """Columns, or patterns such as pii_*, to keep out of every output, slice and log."""

    @property
    def key(self) -> list[str]:
        return list(listed(self.id or []))


class Predicts(Section):
    quantile: Annotated[
        list[Probability], BeforeValidator(listed, json_schema_input_type=Probability | list[Probability])
    ] = Field(min_length=1)


def _predicts(value: Any) -> Any:
    if isinstance(value, str) and value not in ("mean", "median"):
        raise ValueError("expected mean, median or {quantile: 0.9}")
    return {"mean": None, "median": {"quantile": 0.5}}[value] if isinstance(value, str) else value


class Segment(Section):
    name: Label | None = None
    """What the outputs call it. Default: its condition."""
    where: Where | None = None
    """The conditions that its rows meet, by column."""
    by: Names = Field(default_factory=list)
    """One segment for each value, or each combination of values."""
    min_rows: int = Field(default=30, ge=1, le=10**9)
    """`by` segments with fewer rows are listed as skipped."""
    checks: NamedChecks | None = None
    """Default: the rules of the whole table."""

    @model_validator(mode="after")
    def _selects_rows(self) -> Self:
        if not self.where and not self.by:
            raise ValueError("a segment needs 'where', 'by' or both")
        return self

    @property
    def title(self) -> str:
        """What the segment is called; each `by` segment adds its values."""
        return self.name or (describe(self.where) if self.where else "")


class Samples(Section):
    worst: int = Field(default=100, ge=0, le=100_000)
    """How many of the rows with the highest loss are saved."""
    best: int = Field(default=100, ge=0, le=100_000)
    """How many of the rows with the lowest loss are saved."""
    regressed: int = Field(default=100, ge=0, le=100_000)
    """How many of the rows whose loss rose most are saved. Each regressed slice gets ten times as many."""


def _day(value: Any) -> date:
    try:
        return date.fromisoformat(str(value))
    except ValueError:
        raise ValueError("expected a date such as 2027-03-31") from None


class Waiver(Section):
    rule: str
    """The check whose breach is let through."""
    segment: Label | None = None
    """The segment's name as the output shows it. Default: the whole table."""
    where: Where | None = None
    """Narrows the waiver to these rows: the rule must hold on all the others."""
    reason: str = Field(min_length=1)
    """Why the breach is accepted. Every output shows it."""
    expires: Annotated[date, BeforeValidator(_day)]
    """The last day (UTC) on which the waiver works."""

    @property
    def has_expired(self) -> bool:
        return datetime.now(UTC).date() > self.expires


def _known_loss(name: str) -> str:
    if name not in (known := [*BUILT_IN_LOSSES, *LOSSES]):
        own = "A loss of your own needs @gate.loss, and its module under `plugins`"
        raise ValueError(f"unknown value '{shorten(name)}'. {suggestion(name, known)} {own}")
    return name


_LOSS_SCHEMA = {"anyOf": [{"enum": list(BUILT_IN_LOSSES)}, {"type": "string"}]}
_PREDICTS_SCHEMA = {"anyOf": [{"enum": ["mean", "median"]}, {"type": "object", "required": ["quantile"]}]}


class Policy(TaskOptions, ClassifierOptions):
    task: TaskName | None = None
    """The kind of problem. Default: inferred, where the inputs leave no doubt."""
    predicts: Annotated[Predicts | None, BeforeValidator(_predicts), WithJsonSchema(_PREDICTS_SCHEMA)] = None
    """`mean`, `median`, `{quantile: 0.9}` or a list of quantiles. Default: the mean, or what the columns' names say."""
    loss: Annotated[str, AfterValidator(_known_loss), WithJsonSchema(_LOSS_SCHEMA)] | None = None
    """A built-in loss, or one that a plugin registers."""
    columns: Columns = Field(default_factory=Columns)
    """Which column is what."""
    missing_target: Literal["error", "drop"] = "error"
    """`drop` leaves out the rows that have no target, and counts them in every output."""
    join: Literal["id", "position"] = "id"
    """How the rows of a baseline file are matched."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark of a CSV file whose numbers all look like 1.234 or 1,234."""
    checks: NamedChecks | None = None
    """The rules, by check: one rule or a list. Exactly these run. Default: the built-in default policy's."""
    segments: list[Segment] = Field(default_factory=list, max_length=limits.SEGMENTS)
    """Parts of the table that are judged on their own."""
    correction: Literal["holm", "none"] = "holm"
    """How p-values are corrected for testing many segments."""
    inconclusive: Literal["warn", "fail"] = "warn"
    """Whether a value that is past its limit on weak evidence only warns, or blocks."""
    plugins: Names = Field(default_factory=list)
    """Python modules to import, which register losses and checks of your own. This runs their code."""
    accept: Annotated[list[Doubt], BeforeValidator(listed, json_schema_input_type=Doubt | list[Doubt])] = Field(
        default_factory=list
    )
    """What would otherwise stop the gate from passing a model, because it looks like a mistake in the inputs."""
    waivers: list[Waiver] = Field(default_factory=list)
    """Known breaches to let through."""
    samples: Samples = Field(default_factory=Samples)
    """The sizes of the debug samples."""

    @model_validator(mode="before")
    @classmethod
    def _no_silent_default(cls, data: Any) -> Any:
        """A `checks:` key with nothing under it is an empty list of checks, not a wish for the default."""
        return data | {"checks": {}} if isinstance(data, dict) and data.get("checks", {}) is None else data


def all_rules(policy: Policy) -> Iterator[tuple[str, Rule]]:
    """The rules of the whole table and of every segment, each with its check's name."""
    for checks in (policy.checks, *(segment.checks for segment in policy.segments)):
        for name, _, rule in rules_of(checks):
            yield name, rule


def named_columns(policy: Policy) -> Iterator[tuple[tuple[str | int, ...], str]]:
    """The columns that the policy names besides the target and the predictions, each with its place."""
    columns = policy.columns
    yield from ((("columns", "id"), name) for name in columns.key)
    yield from ((("columns", role), name) for role in ("time", "weight") if (name := getattr(columns, role)))
    yield from ((("columns", "group"), name) for name in columns.group or ())
    yield from ((("columns", "features"), name) for name in columns.features or ())
    for index, segment in enumerate(policy.segments):
        yield from ((("segments", index, "by"), name) for name in segment.by if name != "target")
        names = (name for name in segment.where or () if name != "target" and "*" not in name)
        yield from ((("segments", index, "where", name), name) for name in names)
