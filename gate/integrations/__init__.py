"""MLflow, GitHub and the history of runs. They work from a saved result."""
