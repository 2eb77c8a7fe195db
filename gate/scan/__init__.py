"""Passes over a table. Each batch becomes a summary, and summaries merge."""
