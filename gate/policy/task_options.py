"""The parts of the policy that belong to one task."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from gate.policy.values import Label, Names, Number, Probability, Section, listed


class TaskColumns(Section):
    """Keys of `columns` that only some tasks have."""

    series: Names | None = None
    """Forecast: the columns that together name a series. Default: unique_id."""
    cutoff: Label | None = None
    """Forecast: the last time that the model had seen. Default: cutoff."""
    item: Label | None = None
    """Ranking: the document or product."""
    seen: Label | None = None
    """Ranking: whether the user has already seen or bought the item, or a list of such items."""
    image: Label | None = None
    """Segmentation: the photos."""
    input_length: Label | None = None
    """Attention: the number of input tokens of a padded matrix."""
    output_length: Label | None = None
    """Attention: the number of output steps of a padded matrix."""
    baseline_output_length: Label | None = None
    """Attention: the same for the baseline. Default: `output_length`."""


class RankingOptions(Section):
    k: int = Field(default=10, ge=1, le=10**9)
    """The loss is 1 - NDCG of the top k items."""
    gain: Literal["linear", "exponential"] = "linear"
    """What an item adds to NDCG: its relevance, or 2^relevance - 1."""
    min_relevance: Number | None = Field(default=None, gt=0)
    """The relevance from which an item counts for MAP, MRR, precision and recall. Default: any above 0."""
    order: Literal["descending", "ascending"] | None = None
    """Whether the highest or the lowest score is first. Default: ascending for `rank` and `position` only."""
    ties: Literal["average", "item"] | None = None
    """Tied scores count as the mean over their orders, or are ordered by item id, descending, as in trec_eval."""
    unanswered: Literal["zero"] | None = None
    """Confirms that the queries and items which the baseline left out count against it."""


class SegmentationOptions(Section):
    masks: Literal["binary", "classes"] | None = None
    """Default: told from the masks' values."""
    ignore: Annotated[list[int], BeforeValidator(listed, json_schema_input_type=int | list[int])] | None = None
    """True labels whose pixels do not count. Default: 255, in masks of classes."""
    classes: Names = Field(default_factory=list)
    """The names of the labels 0, 1, 2 and so on."""
    threshold: Probability = 0.5
    """A predicted pixel of a binary mask is foreground above this share of the full scale."""
    target_threshold: int = Field(default=128, ge=0, le=254)
    """A true pixel of a grey mask is foreground above this level of 255."""
    rescale: bool = False
    """Whether each predicted map is first stretched from its own minimum to its own maximum."""
    boundary_width: int = Field(default=2, ge=1, le=100)
    """How many pixels on each side of a true boundary are near it."""


class AttentionOptions(Section):
    rows: Literal["output", "input"] | None = None
    """What the rows of a matrix are. Default: told from the axis along which the weights add up to one."""
    width: Number = Field(default=0.2, gt=0)
    """The g of the guided-attention loss: how far from the diagonal attention may stray."""
    padded: Literal[False] | None = None
    """Confirms that matrices of one length hold no padding."""


class TextOptions(Section):
    normalize: bool | None = None
    """Whether case and punctuation are ignored. Default: they count, unless they cause much of the baseline's error."""


class TaskOptions(Section):
    """Top-level keys that only some tasks have."""

    direction: Literal["lower_is_better", "higher_is_better"] | None = None
    """Custom: whether the columns hold a loss or a score."""
    best_score: Number | None = None
    """Custom: the value of a perfect object. The loss is the distance from it."""
    season: int | None = Field(default=None, ge=1, le=10**9)
    """Forecast: the steps in a season, such as 24. A series' scale is its mean change over a season. Default: 1."""
    interval: Probability | None = None
    """Forecast: the share of targets that bounds such as yhat_lower and yhat_upper are meant to cover."""
    tweedie_power: Number = Field(default=1.5, gt=1, lt=2)
    """Of the `tweedie` loss: near 1 it is like Poisson's, and near 2 like the gamma's."""
    ranking: RankingOptions = Field(default_factory=RankingOptions)
    """Options of the ranking task."""
    segmentation: SegmentationOptions = Field(default_factory=SegmentationOptions)
    """Options of the segmentation task."""
    attention: AttentionOptions = Field(default_factory=AttentionOptions)
    """Options of the attention task."""
    text: TextOptions = Field(default_factory=TextOptions)
    """Options of the text task."""
