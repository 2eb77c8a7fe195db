"""What a search looks through: a sample's columns as features, and the columns that it must leave out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from gate.data.sample import Sample
from gate.slices.columns import features_of, searchable
from gate.slices.features import Feature
from gate.tasks.layout import Layout

MIN_ROWS = 10


@dataclass(frozen=True)
class SearchSpace:
    sample: Sample
    features: Sequence[Feature]
    left_out: Mapping[str, str]
    """Why, by column."""


def search_space(sample: Sample, layout: Layout, min_rows: int = MIN_ROWS) -> SearchSpace:
    """`min_rows` is the size of the smallest slice, in rows of the table."""
    names = searchable(sample, layout)
    features = features_of(sample, layout, names, max(round(min_rows * sample.rate), 2))
    used = {feature.name for feature in features}
    used |= {column for name in used & set(layout.embeddings) for column in layout.embeddings[name].columns}
    unused = set(names) - used - set(layout.task.searched_groups)  # short series have a search of their own
    left_out = dict.fromkeys(layout.unreadable, "nested or binary values")
    left_out |= dict.fromkeys(sorted(set(layout.features) - set(names)), "a model's output or the target")
    left_out |= {name: "no value is common" for name in sorted(unused) if sample.frame[name].n_unique() > 1}
    left_out |= {name: "no clusters" for name, one in layout.embeddings.items() if not one.guessed and name not in used}
    return SearchSpace(sample, features, left_out)
