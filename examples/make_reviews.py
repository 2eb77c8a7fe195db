"""Makes reviews.parquet: a real sentiment model's logits, and those of a version that truncates its input.

    pip install torch transformers polars
    pip download --no-deps --no-binary :all: vaderSentiment==3.3.2
    python examples/make_reviews.py vaderSentiment-3.3.2.tar.gz

It takes about three CPU minutes. The sentences are from product reviews that Minqing Hu and Bing Liu collected (2004).
Their ratings are by the raters of C.J. Hutto and Eric Gilbert, "VADER: A Parsimonious Rule-based Model for Sentiment
Analysis of Social Media Text" (ICWSM 2014), and come with that package under the MIT licence.
"""

import sys
import tarfile
from functools import cache
from pathlib import Path

import polars as pl
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
TRUNCATED_TOKENS = 24

with (
    tarfile.open(sys.argv[1]) as package,
    tarfile.open(
        fileobj=package.extractfile("vaderSentiment-3.3.2/additional_resources/hutto_ICWSM_2014.tar.gz")
    ) as data,
):
    ratings = data.extractfile("hutto_ICWSM_2014/amazonReviewSnippets_GroundTruth.txt").read()
rated = pl.read_csv(ratings, has_header=False, separator="\t", quote_char=None, new_columns=["id", "rating", "review"])
rated = rated.filter(pl.col("rating").abs() >= 0.5)  # the scale is from -4 to 4, and the model has no neutral class

tokenizer, model = AutoTokenizer.from_pretrained(MODEL), AutoModelForSequenceClassification.from_pretrained(MODEL)


@cache  # a short text has the same tokens in both versions
@torch.inference_mode()
def logits(tokens):
    return model(torch.tensor([tokens])).logits[0].tolist()


def scored(most_tokens):
    texts = tokenizer(rated["review"].to_list(), truncation=True, max_length=most_tokens).input_ids
    return pl.Series([logits(tuple(tokens)) for tokens in texts], dtype=pl.List(pl.Float32))


rated.select(
    "id",
    "review",
    label=pl.when(pl.col("rating") > 0).then(pl.lit("POSITIVE")).otherwise(pl.lit("NEGATIVE")),
    candidate=scored(TRUNCATED_TOKENS),
    baseline=scored(tokenizer.model_max_length),
).write_parquet(Path(__file__).with_name("reviews.parquet"))
