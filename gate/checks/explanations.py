"""Checks that fit or call a model."""

from typing import Any

from gate.checks.base import Check

CHECKS: list[Check[Any]] = []
