"""How errors moved over the gated runs of an MLflow experiment."""
