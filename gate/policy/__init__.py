"""The policy: its grammar, and loading it from YAML."""
