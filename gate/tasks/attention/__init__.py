"""The attention of text-to-speech models."""
