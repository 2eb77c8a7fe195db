"""Explanations of a verdict, which cannot change it. `evidence.py` gathers them all, as plain data."""
