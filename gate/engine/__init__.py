"""Fits the policy to the table, runs the passes over it, and judges each rule."""
