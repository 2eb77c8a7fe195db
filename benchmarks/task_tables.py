"""The benchmark's inputs for tasks other than regression. Each function writes a file or a folder."""

import numpy as np
import pandas as pd
import polars as pl
from PIL import Image, ImageDraw
from tables import frame

_FEATURES = r"^[fc]\d+$"


def classes(rows, path, count=1000):
    """Both models give the probability of each class."""
    rng = np.random.default_rng(0)
    target, table = rng.integers(0, count, rows), frame(rows).select(_FEATURES)
    for name in ("new", "old"):
        odds = rng.random((count, rows), np.float32)
        odds[target, np.arange(rows)] += rng.exponential(count / 4, rows)
        table = table.hstack(pl.DataFrame({f"{name}_{i}": column for i, column in enumerate(odds / odds.sum(axis=0))}))
    table.with_columns(target=target).write_parquet(path)


def labels(rows, path, count=1000):
    rng = np.random.default_rng(0)
    target = rng.integers(0, count, rows)
    new, old = (np.where(rng.random(rows) < 0.8, target, rng.integers(0, count, rows)) for _ in range(2))
    named = pl.DataFrame({"target": target, "new": new, "old": old}).cast(pl.String)
    frame(rows).select(_FEATURES).hstack(named).write_parquet(path)


def binary(rows, path):
    table = frame(rows).with_columns(pl.col("^y_.*$") - 50)
    table.with_columns(pl.col("y_true") > 0, ((-pl.col("y_pred", "y_baseline")).exp() + 1) ** -1).write_parquet(path)


def quantiles(rows, path):
    levels = {
        f"{model}_{level}": pl.col(column) + z
        for model, column in (("new", "y_pred"), ("old", "y_baseline"))
        for level, z in ((10, -1.3), (50, 0), (90, 1.3))
    }
    frame(rows).with_columns(**levels).drop("y_pred", "y_baseline").write_parquet(path)


def forecasts(count, path, steps=28, cutoffs=3, days_before=112):
    """A backtest of daily series with a weekly season, and their history."""
    rng, days = np.random.default_rng(0), days_before + steps * cutoffs
    series, day = np.indices((count, days)).reshape(2, -1)
    mean = rng.lognormal(2, 1, count)[series] * (1 + 0.3 * np.sin(day * 2 * np.pi / 7))
    names, dates = pd.Index([f"item_{one:05}" for one in range(count)]), pd.date_range("2025-01-01", periods=days)
    history = pd.DataFrame({"unique_id": names[series], "ds": dates[day], "y": rng.poisson(mean).astype(float)})
    late = day >= days_before
    cutoff = day[late] - (day[late] - days_before) % steps - 1
    new, old = mean[late] * rng.lognormal(0, 0.1, (2, late.sum()))
    path.mkdir()
    history.to_parquet(path / "history.parquet", index=False)
    history[late].assign(cutoff=dates[cutoff], new=new, old=old).to_parquet(path / "backtest.parquet", index=False)


def rankings(queries, path, items=100):
    """Two equally good TREC runs, in the order of their ranks. One item in ten is judged relevant."""
    rng = np.random.default_rng(0)
    query = np.repeat(np.arange(queries), items)
    item = rng.integers(0, 10_000, len(query)) * items + np.tile(np.arange(items), queries)
    relevance = rng.choice(3, len(query), p=[0.9, 0.07, 0.03])
    rows = pl.DataFrame({"query": query, "item": item, "relevance": relevance})
    rows = rows.with_columns(item="d" + pl.col("item").cast(pl.String), zero=0, q0=pl.lit("Q0"), tag=pl.lit("run"))
    judged = rows.filter(pl.col("relevance") > 0).select("query", "zero", "item", "relevance")
    path.mkdir()
    judged.write_csv(path / "qrels", separator=" ", include_header=False)
    for name in ("new.run", "old.run"):
        run = rows.with_columns(score=relevance + rng.normal(size=len(query))).sort("query", -pl.col("score"))
        run = run.select("query", "q0", "item", pl.int_range(pl.len()) % items + 1, "score", "tag")
        run.write_csv(path / name, separator=" ", include_header=False, float_precision=6)


def masks(images, path, side=512):
    """A few ellipses on each image, which two equally good models find roughly."""
    rng = np.random.default_rng(0)
    for index in range(images):
        corners = rng.uniform(0, side * 0.7, (rng.integers(1, 5), 2))
        boxes = np.hstack([corners, corners + rng.uniform(50, side * 0.3, corners.shape)])
        for name, spread in (("truth", 0), ("new", 4), ("old", 4)):
            image = Image.new("L", (side, side))
            for box in boxes + rng.normal(0, spread, boxes.shape):
                ImageDraw.Draw(image).ellipse(box.tolist(), 255)
            (path / name).mkdir(parents=True, exist_ok=True)
            image.save(path / name / f"{index:05}.png")
