"""What is known of the whole table before any check runs."""

from dataclasses import dataclass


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
