"""Times full runs on the ways into the gate other than plain Parquet, and prints medians. It needs 7 GB of disk."""

import argparse
import sys
from pathlib import Path
from statistics import median

import numpy as np
import polars as pl
import pyarrow.parquet as pq
import tables
from timing import GATE, row, timed

MILLION = 1_000_000


def pieces(rows, size):
    return (tables.frame(size, start) for start in range(0, rows, size))


def csv(rows, path):
    with path.open("wb") as file:
        for place, piece in enumerate(pieces(rows, MILLION)):
            piece.write_csv(file, include_header=place == 0)


def parts(path):
    path.mkdir()
    for place, piece in enumerate(tables.frame(MILLION).iter_slices(MILLION // 500)):
        piece.write_csv(path / f"part-{place:03}.csv")


def long_text(path):
    rng = np.random.default_rng(0)
    words = np.array(["".join(rng.choice(list("abcdefghijklmnop"), 6)) for _ in range(5000)])
    texts = pl.Series([" ".join(rng.choice(words, 2850)) for _ in range(1000)])

    def with_text(piece):
        return piece.with_columns(
            review=pl.col("id").cast(pl.String) + " " + texts.gather(piece["id"] % 1000)
        ).to_arrow()

    with pq.ParquetWriter(path, with_text(tables.frame(1)).schema, compression="zstd") as writer:
        for piece in pieces(200_000, 10_000):
            writer.write_table(with_text(piece))


def wide(path):
    more = np.random.default_rng(0).random((20_000, 1976), np.float32)
    tables.frame(len(more)).hstack(pl.DataFrame(more)).write_parquet(path)


ROADS = {  # the file, and what writes it
    "CSV, 1,000,000 rows": ("1m.csv", lambda path: csv(MILLION, path)),
    "CSV, 10,000,000 rows": ("10m.csv", lambda path: csv(10 * MILLION, path)),
    "JSON Lines, 1,000,000 rows": ("1m.jsonl", lambda path: tables.frame(MILLION).write_ndjson(path)),
    "500 CSV parts, 1,000,000 rows": ("1m-parts", parts),
    "20 kB of text a row, 200,000 rows": ("text.parquet", long_text),
    "2,000 columns, 20,000 rows": ("wide.parquet", wide),
}


def made(road, work):
    name, write = ROADS[road]
    if not (path := work / name).exists():
        write(unfinished := work / f"unfinished-{name}")
        unfinished.rename(path)
    return path


def report(roads, work, repeats, plain):
    """One row for each road. Those of a million rows are set beside the one CSV file, and that beside the script."""
    work.mkdir(parents=True, exist_ok=True)
    one_file = next(iter(ROADS))
    for road in roads:
        command, beside = [GATE, "check", made(road, work), "--no-mlflow"], None
        if road == one_file:
            beside = "the plain script's time", [sys.executable, plain, made(road, work), "out"], (0, 3)
        elif road.endswith(" 1,000,000 rows"):
            beside = "the time of one CSV file", [GATE, "check", made(one_file, work), "--no-mlflow"], (1,)
        pairs = [(timed(command, (1,)), beside and timed(*beside[1:])) for _ in range(repeats)]
        ratio = (
            f"{median(ours.seconds / theirs.seconds for ours, theirs in pairs):.2f} of {beside[0]}" if beside else ""
        )
        seconds, megabytes = median(run.seconds for run, _ in pairs), max(run.megabytes for run, _ in pairs)
        row(road, f"{seconds:.1f} s", f"{megabytes:,} MB", ratio)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("roads", nargs="*", default=[""], help="parts of the names of those to run")
    parser.add_argument("--repeats", type=int, default=3)
    tables.add_work_option(parser)
    parser.add_argument("--plain", type=lambda p: Path(p).absolute(), default=Path(__file__).parent / "rivals/plain.py")
    options = parser.parse_args()
    chosen = [road for road in ROADS if any(part in road for part in options.roads)]
    report(chosen, options.work, options.repeats, options.plain.absolute())
