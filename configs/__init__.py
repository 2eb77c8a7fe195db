"""Ready policies. The `default-*.yaml` files are the built-in defaults."""
