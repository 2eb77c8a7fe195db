"""Adversarial validation, which the error_model and shift checks share."""
