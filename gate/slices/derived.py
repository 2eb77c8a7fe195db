"""The features that texts and embeddings give: which columns are such, and what is made of them."""

import numpy as np
import polars as pl

from gate.data.embeddings import are_absent, is_absent, is_embedding, vectors
from gate.data.matrices import list_width
from gate.data.sample import Sample
from gate.data.table import LocalTable
from gate.data.values import TEXT
from gate.slices.clusters import cluster_features, has_clusters
from gate.slices.features import Feature
from gate.slices.text import is_free_text, text_features
from gate.tasks.layout import Layout


def derived_features(sample: Sample, layout: Layout) -> list[Feature]:
    frame, groups = sample.frame, sample.objects.group
    written = [frame[name] for name in sorted(layout.features) if frame[name].dtype in TEXT]
    widths = {name: embedding.width for name, embedding in layout.embeddings.items()}
    features: list[Feature] = []
    for column in written:
        if column.name in widths:
            continue
        if width := _written_width(column):
            widths[column.name] = width
        elif column.name in layout.texts or is_free_text(column):
            features += text_features(column, groups)
    words = next((feature for feature in features if feature.part == "contains"), None)
    for name, width in sorted(widths.items()):
        guessed = name in layout.embeddings and layout.embeddings[name].guessed
        if guessed and not has_clusters(vectors(frame[:1000], name, width)):
            continue
        points = vectors(frame, name, width)
        features += cluster_features(name, points, words)
        if is_embedding(frame, name) and are_absent(points).any():
            codes = (~is_absent(frame, name)).astype(np.uint16)
            features.append(Feature(name, codes, np.bincount(codes, minlength=2), ordered=False, labels=[]))
    return features


def _written_width(column: pl.Series) -> int | None:
    """A CSV file holds an embedding as text, such as `[0.2, 0.8]`."""
    first = column[:100].drop_nulls()
    if first.is_empty() or not first[0].startswith("["):
        return None
    return list_width(LocalTable.of("", column.to_frame()), column.name)
