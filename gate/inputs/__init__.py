"""Which column is what: brings tables, arrays, models and baseline files together."""
