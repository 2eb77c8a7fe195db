"""What a saved result becomes in MLflow besides its files: metrics, tags and tables."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal
from pathlib import PurePosixPath

from gate.core.escape import safe_name
from gate.core.result import Result
from gate.core.wording import listing
from gate.integrations.history.digest import prominence

VERDICT = "gate.verdict"
TAGS = [f"gate.{name}" for name in ("breached", "waived", "task", "policy", "data", "model", "baseline_model")]
_MOST_RULES = 300
_TABLE_ROWS = 1000
_CELL_CHARACTERS = 1000
_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?(e-[12]?\d)?")  # leaves ids such as 007 and 1e5 as they are

Rows = list[list[str]]


def metrics(result: Result) -> dict[str, float]:
    """`gate.CHECK.value`, with the segment after the check. A check's second rule is `CHECK-2`."""
    found = {"rows": result.rows, "mean_loss": result.mean_loss, "baseline_mean_loss": result.baseline_mean_loss}
    found["breaches"] = sum(check.status == "fail" for check in result.checks)
    rules = sorted(zip(_names(result), result.checks, strict=True), key=lambda rule: prominence(rule[1]))
    for name, check in rules[:_MOST_RULES]:
        found |= {f"{name}.value": check.value, f"{name}.baseline": check.baseline_value}
        found[f"{name}.p_value"] = check.p_value
    return {f"gate.{name}": float(value) for name, value in found.items() if value is not None}


def _names(result: Result) -> Iterator[str]:
    seen: Counter[tuple[str, str | None]] = Counter()
    for check in result.checks:
        seen[check.check, check.segment] += 1
        place = seen[check.check, check.segment]
        rule = check.check if place == 1 else f"{check.check}-{place}"
        yield rule if check.segment is None else f"{rule}.{safe_name(check.segment)}"


def tags(result: Result) -> dict[str, str]:
    """For the run and for the model version. A parameter could not be replaced by a second gate."""
    breached = list(dict.fromkeys(check.label for check in result.checks if check.status == "fail"))
    waived = list(dict.fromkeys(f"{check.label}: {check.waiver}" for check in result.checks if check.waiver))
    judged = [result.task, result.policy_source, result.fingerprint, *map(result.models.get, ("candidate", "baseline"))]
    values = [listing(breached, 20), "; ".join(waived)[:4000], *judged]
    return {name: value for name, value in zip(TAGS, values, strict=True) if value}


def table_path(sample: str) -> str:
    return f"tables/{PurePosixPath(sample).stem}.json"


def rows_of(sample: bytes) -> Rows:
    """The header, then the first rows."""
    csv.field_size_limit(2**31 - 1)
    reader = csv.reader(io.StringIO(sample.decode(), newline=""))
    return [[cell[:_CELL_CHARACTERS] for cell in row] for row, _ in zip(reader, range(_TABLE_ROWS + 1), strict=False)]


def table(rows: Rows) -> bytes:
    """The form that `log_table` writes. That call itself appends on a second run, and rounds small numbers to zero."""
    columns = dict(pair for name, *cells in zip(*rows, strict=True) for pair in _sortable(name, cells))
    return json.dumps({"columns": list(columns), "data": list(zip(*columns.values(), strict=True))}).encode()


def _sortable(name: str, cells: Sequence[str]) -> Iterator[tuple[str, list[str | None]]]:
    """The UI sorts each run of digits as a whole number, and ignores a minus.

    So 5.2 is padded to 5.20, lest it come before 5.19; and signed numbers get a column for each sign.
    """
    if not all(_NUMBER.fullmatch(cell) for cell in cells if cell):
        yield name, [cell or None for cell in cells]
        return
    numbers = {cell: Decimal(cell) for cell in cells if cell}
    places = max([0, *(-int(number.as_tuple().exponent) for number in numbers.values())])
    signed = any(number < 0 for number in numbers.values())
    for title, sign in ({f"{name} (+)": 1, f"{name} (-)": -1} if signed else {name: 1}).items():
        sizes = {cell: number.copy_abs() if sign * number > 0 else 0 for cell, number in numbers.items()}
        yield title, [f"{sizes[cell]:.{places}f}" if cell else None for cell in cells]
