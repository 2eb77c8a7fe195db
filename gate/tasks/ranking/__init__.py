"""Ranking and recommendation."""
