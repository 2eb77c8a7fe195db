"""Outputs, all written from one result."""
