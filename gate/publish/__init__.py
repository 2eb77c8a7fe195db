"""Publishing a saved result to MLflow."""
