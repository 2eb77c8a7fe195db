"""`gate.check`: the gate as a function."""

from typing import Any

from gate.request import Request
from gate.result import Result
from gate.runner import run


def check(data: Any = None, *, mlflow: bool = True, **options: Any) -> Result:
    return run(Request(data=data, **options))
