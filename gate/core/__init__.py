"""What every other part shares: per-object errors, the request, the result, errors, limits and wording."""

__version__ = "0.1.0"
