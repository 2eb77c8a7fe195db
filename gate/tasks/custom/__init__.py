"""The user's own loss or score."""
