"""Checks that fit or call a model."""

from typing import Any

from gate.checks import error_model, response, shift
from gate.checks.base import Check

CHECKS: list[Check[Any]] = [*error_model.CHECKS, *shift.CHECKS, *response.CHECKS]
