"""Explanations of a verdict that cannot change it: the error model, next steps, plots and the report."""

from collections.abc import Mapping

import polars as pl

from gate.measuring import Measured
from gate.result import Result


def explain(
    result: Result, measured: Measured, samples: Mapping[str, pl.DataFrame], files: Mapping[str, bytes]
) -> tuple[Result, dict[str, bytes]]:
    """The result with its explanations, and further files by relative path. `files` are the task's own."""
    return result, {}
