"""Running Python functions as jobs."""
