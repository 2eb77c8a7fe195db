"""The benchmark table: 14 numeric and 6 text features, and a candidate that is better overall but broken on a slice."""

from pathlib import Path

import numpy as np
import polars as pl

WORK = Path(__file__).parent / ".work"
_FILE_ROWS = 2_000_000


def add_work_option(parser):
    parser.add_argument("--work", type=lambda p: Path(p).absolute(), default=WORK, help="keeps the tables and rivals")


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


def file(rows, folder=WORK):
    path = Path(folder, f"t{rows}.parquet")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        frame(rows).write_parquet(path, use_pyarrow=True, compression="snappy")
    return path


def files(rows, folder=WORK):
    """A folder of Parquet files whose broken slice is only 0.05% of the rows."""
    path = Path(folder, f"parts{rows}")
    path.mkdir(parents=True, exist_ok=True)
    for start in range(0, rows, _FILE_ROWS):
        if not (part := path / f"{start:012}.parquet").exists():
            frame(min(_FILE_ROWS, rows - start), start, share=0.0005).write_parquet(part, compression="snappy")
    return path
