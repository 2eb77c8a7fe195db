"""Regression: a model predicts the mean or quantiles of a number."""
