"""The parts of the policy that belong to one task."""

from gate.policy.values import Section


class TaskColumns(Section):
    """Keys of `columns` that only some tasks have."""


class TaskOptions(Section):
    """Top-level keys that only some tasks have."""
