"""Metrics of ranking, segmentation, attention and custom scores."""

from typing import Any

from gate.checks.base import Check

CHECKS: list[Check[Any]] = []
