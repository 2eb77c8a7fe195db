"""Statistics as plain functions on arrays, each with its formula."""
