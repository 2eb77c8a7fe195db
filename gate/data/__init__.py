"""Tables: reading them, naming their columns, and selecting their rows."""
