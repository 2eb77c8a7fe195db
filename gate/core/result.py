"""The one result that feeds every output. As result.json it is a stored format: see docs/4-reference/outputs.md."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from gate.core import __version__
from gate.core.escape import safe_name
from gate.core.problems import GateError
from gate.core.wording import figure, percent

FORMAT_VERSION = 1
Status = Literal["pass", "fail", "warn", "inconclusive", "skipped", "error"]
Verdict = Literal["pass", "fail", "error"]
CauseKind = Literal["offset", "scale", "constant", "shuffled", "feature", "confidence", "prior", "outliers", "leak"]
URGENCY: tuple[Status, ...] = ("fail", "error", "inconclusive", "warn", "skipped", "pass")


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False)


class Words(Record):
    """What a task calls its objects, and the figure that its users know."""

    object: str = "row"
    """What one object is called."""
    objects: str = "rows"
    """Its plural."""
    score: str | None = None
    """Such as `NDCG@10`. It is `best` less the loss where higher is better, and otherwise `best` plus the loss."""
    best: float = 0.0
    """The score of a perfect object."""
    higher_is_better: bool = False
    """Of the score."""
    percent: bool = False
    """Whether the score reads best as a percentage."""

    def moved(self, before: float, after: float) -> str:
        """From two losses: `Pass rate fell from 73.8% to 61.6%`."""
        name, shown = self.score or "loss", percent if self.percent else figure
        old, new = (self.best - loss if self.higher_is_better else self.best + loss for loss in (before, after))
        change = f"{'rose' if new > old else 'fell'} from {shown(old)} to" if new != old else "is unchanged at"
        return f"{name[0].upper()}{name[1:]} {change} {shown(new)}"


class CheckResult(Record):
    check: str
    """Its name in the policy."""
    segment: str | None = None
    """Null for the whole table."""
    public_segment: str | None = None
    """What logs and pull requests call the segment, if its name could be one person's."""
    status: Status
    value: float | None = None
    """The candidate's."""
    baseline_value: float | None = None
    """The baseline's."""
    interval: tuple[float, float] | None = None
    """95%, of the value."""
    change_interval: tuple[float, float] | None = None
    """95%, of the value less the baseline's."""
    statistic: float | None = None
    """Of the test."""
    p_value: float | None = None
    """Of the textbook test; for a rule with limits and `min_p_value`, of the test against the limit."""
    adjusted_p_value: float | None = None
    """After the correction for testing many segments. Where there is one, it is what the rule was judged by."""
    method: str | None = None
    """The test's name."""
    limit: dict[str, float | str] = Field(default_factory=dict)
    """The rule's thresholds, as the policy has them."""
    allowed: tuple[float | None, float | None] = (None, None)
    """The lowest and the highest value that those thresholds allow."""
    options: dict[str, Any] = Field(default_factory=dict)
    """The check's own options that the rule sets, such as `k`."""
    message: str
    """The finding, in a sentence."""
    advice: str = ""
    """What to do about a breach."""
    percent: bool = False
    """Whether the value reads best as a percentage."""
    severity: Literal["fail", "warn"] = "fail"
    higher_is_better: bool = False
    """Of the value."""
    rows: int = 0
    """How many were judged."""
    sampled: bool = False
    """Whether the value comes from a sample of them."""
    line: int | None = None
    """The rule's line in the policy file."""
    waiver: str | None = None
    """The reason and the last day of the waiver that let a breach through."""
    retraining: float | None = None
    """The largest change that retraining alone may make, where the rule allows for that."""
    repeats: bool = False
    """Whether another breached rule already tells this finding."""
    details: dict[str, Any] = Field(default_factory=dict)
    """The check's own figures."""

    @property
    def label(self) -> str:
        """Safe for a log."""
        return f"{self.check} [{self.public_segment}]" if self.public_segment else self.full_label

    @property
    def full_label(self) -> str:
        return self.check if self.segment is None else f"{self.check} [{self.segment}]"


class SliceResult(Record):
    kind: Literal["regressed", "weak", "strong"]
    where: dict[str, Any]
    """Its rule, as a policy would write it."""
    description: str = ""
    """The rule in words, for logs and pull requests: without values that could be one person's."""
    rows: int
    """How many meet that rule."""
    loss: float
    """The candidate's mean loss there."""
    baseline_loss: float | None
    """The baseline's."""
    p_value: float
    """Corrected for the search."""
    within_noise: bool = False
    """Whether retraining alone may have made this regression."""
    shift: float | None = None
    """Where it is the predictions that moved: how much further off they lean, in the baseline's typical errors."""
    nearest: list[str] = Field(default_factory=list)
    """For a cluster, its nearest rows: each one's id and its text. No log or summary shows them."""


class ClassResult(Record):
    model_config = ConfigDict(populate_by_name=True, serialize_by_alias=True)

    label: str = Field(alias="class")
    """The true label."""
    rows: int
    """How many have it."""
    recall: float
    """The candidate's."""
    baseline_recall: float | None
    """The baseline's."""
    loss: float
    """The candidate's mean loss on those rows."""
    baseline_loss: float | None
    """The baseline's."""
    mistaken_for: str | None
    """The class that the candidate most often gives in its place."""


class Noise(Record):
    """What the tests allowed for."""

    source: Literal["reruns", "table"] | None = None
    """Where retraining noise was measured. None if no rule allows for it."""
    reruns: int = 0
    """How many were used."""
    loss: float | None = None
    """The rise in the table's mean loss that retraining alone may make, as a share."""
    group_loss: float | None = None
    """The standard deviation of that rise among groups that hold 5% of the rows."""
    dependence: list[str] = Field(default_factory=list)
    """The columns whose rows move together."""
    dependence_found: bool = False
    """Whether the gate found them, and the policy did not state them."""
    independent_units: float | None = None
    """How many independent groups the rows amount to."""


class Cause(Record):
    kind: CauseKind
    feature: str | None = None
    """The one to blame, if any."""
    where: dict[str, Any] = Field(default_factory=dict)
    """That of a regressed slice. It is empty for the whole table."""
    explains: float
    """The share of the rise in loss there that goes away on held-out rows when the cause is undone."""
    message: str
    """The cause, in words."""


class Opportunity(Record):
    action: str
    """What was tried."""
    features: list[str] = Field(default_factory=list)
    """Those that it uses most."""
    gain: float
    """The share of the candidate's loss that it saves on held-out rows."""
    interval: tuple[float, float]
    """95%, of the gain."""
    message: str
    """The opportunity, in words."""


class ErrorModel(Record):
    auc: float
    """The held-out ROC-AUC."""
    importances: dict[str, float]
    """The leading features, each with its mean absolute SHAP value in log-odds."""
    directions: dict[str, str] = Field(default_factory=dict)
    """For each important feature, in words, which of its values mark the objects."""
    p_value: float | None = None
    """Of the test that the ROC-AUC is above 0.5."""


class Candidate(Record):
    name: str
    """Its column, file or model."""
    verdict: Verdict
    mean_loss: float
    """Over the whole table."""
    change: float | None = None
    """Its mean loss less the baseline's, as a share of the baseline's."""
    change_interval: tuple[float, float] | None = None
    """95%, for all the candidates at once."""
    harm: float | None = None
    """The rises in loss alone, without the falls, as a share of the baseline's loss."""
    blocked_by: list[str] = Field(default_factory=list)
    """The checks that it breached, or that could not be judged."""
    folder: str
    """Of its own result, relative to the output folder."""
    result: "Result | None" = Field(default=None, exclude=True, repr=False)


class Lead(Record):
    """Of the winner over the other passing candidate that comes closest to it."""

    over: str
    """That candidate's name."""
    size: float
    """That candidate's mean loss less the winner's. It is negative where the winner won by doing less harm."""
    interval: tuple[float, float] | None
    """95%, of the size."""
    p_value: float
    """Like the interval, it is corrected for the number of candidates."""


class Leaderboard(Record):
    """Also saved alone, as comparison.json."""

    winner: str | None
    """Its name, or null."""
    message: str
    """Why it won, and how sure that is."""
    lead: Lead | None = None
    """Over the other passing candidate that comes closest."""
    baseline_mean_loss: float | None = None
    """Null without a baseline."""
    candidates: list[Candidate]
    """The winner, then the others by their verdict and their mean loss."""


class Result(Record):
    format_version: int = FORMAT_VERSION
    """Of this file's layout."""
    gate_version: str = __version__
    """The release that wrote it."""
    verdict: Verdict
    problems: list[str] = Field(default_factory=list)
    """Why the model could not be judged."""
    private: list[str] = Field(default_factory=list)
    """The ids and other values that those problems are about. No log or summary shows them."""
    title: str = ""
    """The model and the data, such as `demand/3 on march.parquet`."""
    task: str | None = None
    """As stated or inferred."""
    loss: str | None = None
    """Its name."""
    words: Words = Field(default_factory=Words)
    """What the task calls its objects and its score."""
    columns: dict[str, str] = Field(default_factory=dict)
    """What was read as the `target`, the `prediction` and the `baseline`."""
    rows: int = 0
    """How many objects were judged."""
    dropped_rows: int = 0
    """How many were left out."""
    mean_loss: float | None = None
    """The candidate's."""
    baseline_mean_loss: float | None = None
    """The baseline's."""
    fingerprint: str | None = None
    """A hash of the ids (else the features) and targets, in any order. The part before the dash names the hash."""
    models: dict[str, str] = Field(default_factory=dict)
    """The registered `candidate` and `baseline` as models:/NAME/VERSION, and the `baseline_alias` asked for."""
    policy_source: str | None = None
    """Where the policy came from."""
    policy: dict[str, Any] = Field(default_factory=dict)
    """The resolved policy, without the names of its excluded columns."""
    checks: list[CheckResult] = Field(default_factory=list)
    """One entry for each rule and segment."""
    slices: list[SliceResult] = Field(default_factory=list)
    """Regressed, then weak, then strong; the strongest first."""
    not_searched: dict[str, str] = Field(default_factory=dict)
    """The columns that the search for slices left out, each with the reason."""
    classes: list[ClassResult] = Field(default_factory=list)
    """The worst change first."""
    noise: Noise | None = None
    """What the tests allowed for."""
    error_model: ErrorModel | None = None
    """What tells the worst objects from the others."""
    regression_model: ErrorModel | None = None
    """The error model of the most regressed objects."""
    causes: list[Cause] = Field(default_factory=list)
    """The likeliest first."""
    opportunities: list[Opportunity] = Field(default_factory=list)
    """The largest gain first."""
    leaderboard: Leaderboard | None = None
    """Where several candidates were judged. This is then the result of its first."""
    next_steps: list[str] = Field(default_factory=list)
    """Advice, in sentences."""
    notes: list[str] = Field(default_factory=list)
    """What the gate decided or left out, in sentences."""
    samples: dict[str, str] = Field(default_factory=dict)
    """The file of each debug sample: `worst`, `best`, `regressed`, and `segment NAME`."""
    files: list[str] = Field(default_factory=list)
    """All that this run wrote, relative to the output folder."""

    out: Path | None = Field(default=None, exclude=True)
    run_id: str | None = Field(default=None, exclude=True)
    published: list[str] = Field(default_factory=list, exclude=True)
    """What was logged and promoted, in lines for the terminal."""
    publish_error: str | None = Field(default=None, exclude=True)

    @property
    def passed(self) -> bool:
        return self.verdict == "pass"

    @property
    def exit_code(self) -> int:
        return {"fail": 1, "error": 2, "pass": 3 if self.publish_error else 0}[self.verdict]

    @property
    def by_urgency(self) -> list[CheckResult]:
        return sorted(self.checks, key=lambda check: URGENCY.index(check.status))

    def __bool__(self) -> bool:
        """So that `assert gate.check(...)` fails closed."""
        return self.passed

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        """Opens the result that an earlier run saved."""
        path = Path(folder, "result.json")
        try:
            result = cls.model_validate_json(path.read_bytes())
        except (OSError, ValidationError) as error:
            cause = error.strerror if isinstance(error, OSError) else "it is not a result of this gate"
            raise GateError(f"Cannot read {path}: {cause}. Run `gate check` first.") from None
        if result.format_version > FORMAT_VERSION:
            raise GateError(f"{path} was written by residual-gate {result.gate_version}. Upgrade to open it.")
        return result.model_copy(update={"out": Path(folder)})


def candidate_folder(name: str) -> str:
    return f"candidates/{safe_name(name)}"


def rounded(value: Any) -> Any:
    """To ten digits, which hides the order of summation. What is not finite becomes None."""
    if isinstance(value, float):
        return float(f"{value:.10g}") + 0.0 if abs(value) < 1e308 else None
    if isinstance(value, dict):
        return {key: rounded(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [rounded(item) for item in value]
    return value
