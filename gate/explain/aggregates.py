"""All that the report shows besides the result, as plain data. It is saved as aggregates.json."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from pydantic import TypeAdapter
from pydantic_core import to_json

from gate.explain.marks import Plot

FILE = "aggregates.json"


@dataclass(frozen=True)
class Driver:
    name: str
    importance: float
    """The mean absolute SHAP value."""
    direction: str
    shares: tuple[float, float]
    """Of the marked rows and of the others, how many have the values that `direction` names."""


@dataclass(frozen=True)
class Drivers:
    """The features by which a classifier tells some rows from the rest, or else why it could not be fitted."""

    obstacle: str = ""
    strength: Literal["clear", "faint", "none"] = "none"
    auc: float = 0.5
    held_out: int = 0
    features: Sequence[Driver] = ()


@dataclass(frozen=True)
class Trait:
    """A value that `rows` of the `of` most extreme rows have."""

    condition: str
    rows: int
    of: int
    usual_share: float


@dataclass(frozen=True)
class Bins:
    """A feature, cut into a few ranges or categories."""

    name: str
    labels: list[str]
    codes: str
    """One letter for each row: `A` for the first label, `B` for the second, and so on through Unicode."""
    ordered: bool


@dataclass(frozen=True)
class Explorer:
    """Rows from which a page works out means over any features. The first of them are also listed cell by cell."""

    complete: bool
    """Whether these are all the rows of the table. Otherwise means over them are estimates."""
    features: list[Bins]
    figures: dict[str, list[Any]]
    """For each row: `loss`, and where they apply `baseline_loss`, `error`, `baseline_error`, `group`, `weight`, and
    `stands_for`, the number of the table's rows that it represents."""
    error_label: str
    columns: list[str]
    cells: list[list[Any]]
    classes: list[int]
    """For a classifier: the place in `Result.classes` of each listed row's true class."""
    harm_column: str | None
    """That of the change in the loss or score or, without a baseline, of the loss."""
    output_column: str | None
    """That of the candidate's `ranking` or `difference`, for the tasks that write one."""
    lists: dict[str, list[int]]
    """Which of the listed rows are `worst`, `best`, `regressed`, or in `slice N`."""


@dataclass(frozen=True)
class Aggregates:
    plots: list[Plot]
    plotted_rows: int
    explorer: Explorer
    drivers: dict[str, Drivers] = field(default_factory=dict)
    """For `worst`, `regressed` and `shift`."""
    traits: dict[str, list[Trait]] = field(default_factory=dict)

    def to_json(self) -> bytes:
        return to_json(self, fallback=lambda array: array.tolist(), inf_nan_mode="null")

    @staticmethod
    def load(folder: str | Path) -> "Aggregates":
        return TypeAdapter(Aggregates).validate_json(Path(folder, FILE).read_bytes())
