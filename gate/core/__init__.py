"""What every other part shares: per-object errors, the request, the result, errors, limits and wording."""
