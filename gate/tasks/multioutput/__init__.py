"""Several outputs of a regression, or several labels, for each row."""
