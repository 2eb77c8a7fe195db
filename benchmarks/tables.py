"""The benchmark table: 14 numeric and 6 text features, and a candidate that is better overall but broken on a slice.

Each function that takes a path writes it in one form, or with further columns.
"""

import numpy as np
import polars as pl
import pyarrow.parquet as pq


def frame(rows, start=0, share=0.03):
    """The slice is c2 = c2_3 with f3 from 0.5 up; `share` is its part of the rows."""
    rng = np.random.default_rng([start, rows])
    shapes = (
        rng.standard_normal,
        lambda size: np.exp(rng.standard_normal(size) / 2),
        rng.standard_exponential,
        rng.random,
    )
    table = pl.DataFrame({f"f{i}": shapes[i % 4](rows) for i in range(14)})
    for i, values in enumerate((3, 5, 10, 20, 50, 200)):
        table = table.with_columns(
            pl.Series(f"c{i}", [f"c{i}_{v}" for v in range(values)])[rng.integers(0, values, rows)]
        )
    broken = ((table["c2"] == "c2_3") & table["f3"].is_between(0.5, 0.5 + 10 * share)).to_numpy()
    common = np.sqrt(0.9) * rng.standard_normal(rows)
    new, old = common + np.sqrt(0.1) * rng.standard_normal((2, rows))
    target = (50 + 3 * table["f0"] + table["f4"] * table["f7"]).to_numpy() + common
    head = {"y_true": target, "y_pred": target - new * np.where(broken, 2.55, 0.85), "y_baseline": target - old}
    return pl.DataFrame({"id": np.arange(start, start + rows), **head}).hstack(table)


def pieces(rows, size, **options):
    return (frame(min(size, rows - start), start, **options) for start in range(0, rows, size))


def parquet(rows, path):
    frame(rows).write_parquet(path, use_pyarrow=True, compression="snappy")


def parquet_parts(rows, path):
    """The broken slice is only 0.05% of the rows."""
    path.mkdir()
    for place, piece in enumerate(pieces(rows, 2_000_000, share=0.0005)):
        piece.write_parquet(path / f"part-{place:03}.parquet", compression="snappy")


def csv(rows, path):
    with path.open("wb") as file:
        for place, piece in enumerate(pieces(rows, 1_000_000)):
            piece.write_csv(file, include_header=place == 0)


def csv_parts(rows, path):
    path.mkdir()
    for place, piece in enumerate(frame(rows).iter_slices(rows // 500)):
        piece.write_csv(path / f"part-{place:03}.csv")


def json_lines(rows, path):
    frame(rows).write_ndjson(path)


def documents(rows, path):
    """With 20 kB of text in each row."""
    rng = np.random.default_rng(0)
    words = np.array(["".join(rng.choice(list("abcdefghijklmnop"), 6)) for _ in range(5000)])
    texts = pl.Series([" ".join(rng.choice(words, 2850)) for _ in range(1000)])

    def with_text(piece):
        review = pl.col("id").cast(pl.String) + " " + texts.gather(piece["id"] % 1000)
        return piece.with_columns(review=review).to_arrow()

    with pq.ParquetWriter(path, with_text(frame(1)).schema, compression="zstd") as writer:
        for piece in pieces(rows, 10_000):
            writer.write_table(with_text(piece))


def sentences(rows, path, vocabulary=30_000):
    """With a text of 4 to 20 words, whose frequencies follow Zipf's law."""
    rng, letters = np.random.default_rng(0), np.array(list("abcdefghijklmnopqrstuvwxyz"))
    words = pl.Series(["".join(rng.choice(letters, size)) for size in rng.integers(2, 9, vocabulary)])
    odds, sizes = 1 / np.arange(1, vocabulary + 1), rng.integers(4, 21, rows)
    drawn = words[rng.choice(vocabulary, sizes.sum(), p=odds / odds.sum())]
    tokens = pl.DataFrame({"row": np.repeat(np.arange(rows), sizes), "text": drawn})
    texts = tokens.group_by("row", maintain_order=True).agg(pl.col("text").str.join(" "))
    frame(rows).with_columns(texts["text"]).write_parquet(path)


def embeddings(rows, path, width=384, topics=40):
    rng = np.random.default_rng(0)
    centres = rng.standard_normal((topics, width), np.float32)[rng.integers(0, topics, rows)]
    points = pl.Series("embedding", centres / 2 + rng.standard_normal((rows, width), np.float32))
    frame(rows).with_columns(points.cast(pl.List(pl.Float32))).write_parquet(path)


def wide(rows, path):
    """With 2,000 columns in all."""
    more = np.random.default_rng(0).random((rows, 1976), np.float32)
    frame(rows).hstack(pl.DataFrame(more)).write_parquet(path)


def codes(rows, path, values):
    drawn = np.random.default_rng(0).integers(0, values, rows)
    frame(rows).with_columns(code="k" + pl.Series(drawn).cast(pl.String)).write_parquet(path)


def models(rows, path, count):
    """With the columns m0, m1 and so on, which differ a little from the baseline."""
    table, rng = frame(rows), np.random.default_rng(0)
    others = {f"m{i}": table["y_baseline"] + pl.Series(0.1 * rng.standard_normal(rows)) for i in range(count)}
    table.with_columns(**others).write_parquet(path, compression="snappy")


def two_files(rows, path):
    """The baseline is in a file of its own, in another order."""
    path.mkdir()
    table = frame(rows)
    table.drop("y_baseline").write_parquet(path / "new.parquet")
    table.select("id", y_pred="y_baseline").sample(fraction=1, shuffle=True, seed=0).write_parquet(path / "old.parquet")
