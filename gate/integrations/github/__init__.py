"""Showing a saved result on a GitHub pull request."""
